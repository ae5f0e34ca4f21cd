"""The one way to run other programs, and to run steps side by side."""

import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tfwheel.console import log
from tfwheel.errors import DiskFullError, TfwheelError

T = TypeVar("T")
Argv = Sequence[str | Path]

_running: set[subprocess.Popen[str]] = set()
_stopping = threading.Event()


class Cancelled(BaseException):
    """Another step failed, or the user pressed Ctrl-C."""


@dataclass(frozen=True)
class Finished:
    """A program's exit status, and its stdout and stderr together."""

    status: int
    output: str

    @property
    def ok(self) -> bool:
        return self.status == 0

    def tail(self, lines: int = 15) -> str:
        """The last lines of the output, indented for an error message."""
        return "\n".join(f"  {line}" for line in self.output.strip().splitlines()[-lines:])


def check_cancelled() -> None:
    """Raises Cancelled once the run is stopping. Long loops call it."""
    if _stopping.is_set():
        raise Cancelled


def run(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    on_line: Callable[[str], None] | None = None,
) -> Finished:
    """Run a program to its end. Credentials go in `env`, which is never logged."""
    check_cancelled()
    log.info("$ %s", shlex.join(map(str, argv)))
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise TfwheelError(f"{argv[0]} is not installed.", "Install it and try again.") from None
    lines = []
    _running.add(child)
    with child:
        try:
            assert child.stdout is not None
            for line in child.stdout:
                log.info("  %s", line.rstrip())
                lines.append(line)
                if on_line is not None:
                    on_line(line.rstrip())
        except BaseException:
            child.kill()
            raise
        finally:
            _running.discard(child)
    check_cancelled()
    finished = Finished(child.returncode, "".join(lines))
    if not finished.ok and "no space left on device" in finished.output.lower():
        raise DiskFullError
    return finished


def run_attached(argv: Argv, env: Mapping[str, str]) -> int:
    """Run a user's program on our own terminal. Returns its exit status as a shell would."""
    with subprocess.Popen(argv, env=env) as child:
        # The terminal sends Ctrl-C to the child too, and it may want to handle that.
        on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        on_terminate = signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        try:
            status = child.wait()
        finally:
            signal.signal(signal.SIGINT, on_interrupt)
            signal.signal(signal.SIGTERM, on_terminate)
    return 128 - status if status < 0 else status


def read_secretly(argv: Argv) -> str:
    """The output of a quick settings query, which may hold passwords and so is not logged."""
    return subprocess.run(argv, capture_output=True, text=True, check=False).stdout


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0))


def in_parallel(steps: Sequence[Callable[[], T]], workers: int | None = None) -> list[T]:
    """Run steps on threads. The first failure, or Ctrl-C, stops the rest. Does not nest."""
    try:
        with ThreadPoolExecutor(workers or len(steps) or 1) as pool:
            try:
                futures = [pool.submit(step) for step in steps]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
                return [future.result() for future in futures]
            except BaseException:
                _stopping.set()
                for child in list(_running):
                    child.kill()
                pool.shutdown(cancel_futures=True)
                raise
    except Exception:
        # Not after Ctrl-C, which can land before the pool knows of a thread that it has started.
        _stopping.clear()
        raise
