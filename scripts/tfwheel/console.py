"""What the user sees: timed steps and progress on stderr, results on stdout."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

log = logging.getLogger("tfwheel")
# Without markup, so that brackets in a path or a message stay text.
_stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_labels: list[str] = []

ReportProgress = Callable[[int, int], None]


def note(message: str, style: str = "") -> None:
    """Shows `message` on stderr as plain text, and logs it."""
    message = "".join(_labels) + message
    log.info(message)
    _stderr.print(message, style=style)


@contextmanager
def labelled(label: str) -> Iterator[None]:
    """For a process that shares the terminal with others."""
    _labels.append(f"[{label}] ")
    try:
        yield
    finally:
        _labels.pop()


def megabytes(size: int) -> str:
    """A size as it is shown to users, such as "1.9 MB"."""
    return f"{size / 1e6:.1f} MB"


def table(lines: list[list[str]]) -> str:
    """Plain text that is also Markdown. The first line is the heading."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Announces a piece of work, and gives its time if it ends well."""
    note(f"... {title}", style="dim")
    started = time.monotonic()
    yield
    note(f"ok  {title} ({time.monotonic() - started:.1f} s)", style="green")


@contextmanager
def download_progress() -> Iterator[ReportProgress]:
    """A bar on a terminal; elsewhere a line for each quarter of a large file."""
    if _stderr.is_terminal and not _labels:
        columns = ("   ", BarColumn(), DownloadColumn(), TransferSpeedColumn())
        with Progress(*columns, console=_stderr, transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total or None)
        return

    quarters_shown = 0

    def report(done: int, total: int) -> None:
        nonlocal quarters_shown
        if total > 20e6 and done * 4 // total > quarters_shown:
            quarters_shown = done * 4 // total
            note(f"    {megabytes(done)} of {megabytes(total)}")

    yield report
