"""`--all`: one command for every build, going on past a failed one."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import click

from tfwheel import console
from tfwheel.errors import TfwheelError, from_os_error
from tfwheel.matrix import Target

# Returns a few words for the summary.
Action = Callable[[Target], str]


class _Ending(NamedTuple):
    summary: str
    seconds: float
    exit_code: int = 0


def for_each_build(targets: Sequence[Target], action: Action, workers: int = 1) -> None:
    """Prints a table of the results, and then raises if any failed."""
    if workers > 1:
        # Processes, because a failed step stops all the others in its process.
        with multiprocessing.get_context("fork").Pool(workers, _adopt, [targets, action]) as pool:
            endings = pool.map(_attempt_in_worker, range(len(targets)), chunksize=1)
    else:
        endings = [_attempt(target, action) for target in targets]
    lines = [["Stack", "Build", "Python", "Time", "Result"]]
    for target, ending in zip(targets, endings, strict=True):
        when = f"{ending.seconds:.0f} s"
        lines.append([target.stack.name, target.variables, target.python, when, ending.summary])
    click.echo(f"\n{console.table(lines)}")
    pairs = zip(targets, endings, strict=True)
    if failed := [(target.id, ending.exit_code) for target, ending in pairs if ending.exit_code]:
        summary = TfwheelError(f"{', '.join(name for name, _ in failed)} failed; see above.")
        summary.exit_code = failed[0][1]
        raise summary


def _attempt(target: Target, action: Action) -> _Ending:
    started = time.monotonic()
    try:
        return _Ending(action(target), time.monotonic() - started)
    except (TfwheelError, OSError) as error:
        failure = from_os_error(error) if isinstance(error, OSError) else error
        console.note(f"{target.id} failed: {failure}", style="red")
        summary = f"FAILED: {failure.problem.splitlines()[0][:80]}"
        return _Ending(summary, time.monotonic() - started, failure.exit_code)


# A worker inherits its work through the fork, so that nothing need be pickled.
_work: list[tuple[Target, Action]] = []


def _adopt(targets: Sequence[Target], action: Action) -> None:
    _work[:] = [(target, action) for target in targets]
    # The parent hears Ctrl-C and ends the workers, which stop their compilers on the way out.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, _stop)


def _stop(*_: object) -> None:
    raise SystemExit(1)


def _attempt_in_worker(index: int) -> _Ending:
    target, action = _work[index]
    with console.labelled(target.variables):
        return _attempt(target, action)
