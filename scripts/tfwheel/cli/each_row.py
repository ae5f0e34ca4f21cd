"""`--all`: one command for every row, going on past a failed one."""

import time
from collections.abc import Callable

import click

from tfwheel import console
from tfwheel.errors import TfwheelError, from_os_error
from tfwheel.matrix import Matrix, Target


def for_each_row(matrix: Matrix, action: Callable[[Target], str]) -> None:
    """`action` returns a few words for the summary."""
    lines, failures = [["Stack", "TensorFlow", "Python", "Time", "Result"]], []
    for row in matrix.rows:
        started = time.monotonic()
        try:
            result = action(Target(matrix=matrix, row=row, python=row.python))
        except (TfwheelError, OSError) as error:
            failure = from_os_error(error) if isinstance(error, OSError) else error
            console.note(f"{row.stack} failed: {failure}", style="red")
            failures.append((row.stack, failure))
            result = f"FAILED: {failure.problem.splitlines()[0][:80]}"
        seconds = f"{time.monotonic() - started:.0f} s"
        lines.append([row.stack, row.tensorflow, row.python, seconds, result])
    click.echo(f"\n{console.table(lines)}")
    if failures:
        summary = TfwheelError(f"{', '.join(stack for stack, _ in failures)} failed; see above.")
        summary.exit_code = failures[0][1].exit_code
        raise summary
