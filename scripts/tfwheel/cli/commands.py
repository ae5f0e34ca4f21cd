"""The subcommands, gathered, and the one place that reports their errors."""

import logging
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.cache_space import mark_in_use
from tfwheel.cli import INTERRUPTED
from tfwheel.cli.build import build_command
from tfwheel.cli.clean import clean_command
from tfwheel.cli.index import index_command
from tfwheel.cli.inspect import inspect_command
from tfwheel.cli.matrix import matrix_command
from tfwheel.cli.patches import patches_command
from tfwheel.cli.promote import promote_command
from tfwheel.cli.publish import publish_command
from tfwheel.cli.serve import serve_command
from tfwheel.cli.simulate import simulate_command
from tfwheel.cli.verify import verify_command
from tfwheel.cli.yank import yank_command
from tfwheel.errors import DiskFullError, TfwheelError, UsageError, from_os_error

USING_THE_CACHE = ("build", "verify", "simulate", "publish", "promote", "index", "serve")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.pass_context
def tfwheel(context: click.Context) -> None:
    """Build, test and publish TensorFlow GPU wheels with working cuDNN RNNs."""
    if context.invoked_subcommand in USING_THE_CACHE:
        context.with_resource(mark_in_use(Cache.for_user()))


for command in (
    build_command,
    verify_command,
    simulate_command,
    publish_command,
    promote_command,
    yank_command,
    index_command,
    serve_command,
    matrix_command,
    patches_command,
    inspect_command,
    clean_command,
):
    tfwheel.add_command(command)


def _start_log() -> Path | None:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    path = Cache.for_user().root / "logs" / name
    # A log that cannot be written must not hide the error that the user needs to see.
    logging.raiseExceptions = False
    console.log.setLevel(logging.INFO)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        console.log.addHandler(logging.FileHandler(path, encoding="utf-8"))
    except OSError:
        return None
    return path


def run() -> None:
    """Runs one subcommand and exits with its status. Its log is kept only if it fails."""
    log_file = _start_log()
    try:
        status = tfwheel.main(prog_name="tfwheel", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        console.note("Interrupted. Finished steps are kept; run the command again to go on.")
        status = INTERRUPTED
    except (TfwheelError, OSError) as error:
        failure = from_os_error(error) if isinstance(error, OSError) else error
        console.note(f"error: {failure}", style="red")
        status = failure.exit_code
        if log_file and not isinstance(failure, UsageError | DiskFullError):
            console.note(f"Log: {log_file}", style="dim")
            log_file = None
    if log_file:
        with suppress(OSError):
            log_file.unlink()
    sys.exit(status)
