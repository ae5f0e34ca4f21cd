"""The `tfwheel` command. Each subcommand has a module, and commands.py gathers them."""

import os
import signal

INTERRUPTED = 130


def _stop_at_once(*_: object) -> None:
    os.write(2, b"Interrupted.\n")
    os._exit(INTERRUPTED)


def main() -> None:
    """Runs the command line, and exits. Ctrl-C gives status 130 at any moment."""
    # The imports take most of a second, and a KeyboardInterrupt inside one can come out as any
    # other error. Nothing has been written yet, so there is nothing to clean up.
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, _stop_at_once)
    from tfwheel.cli.commands import run

    try:
        signal.signal(signal.SIGINT, usual)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        run()
    except KeyboardInterrupt:
        _stop_at_once()
