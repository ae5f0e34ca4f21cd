"""Timing, and a table of ratios against their targets."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table


@dataclass(frozen=True)
class Figure:
    name: str
    measured: str
    result: str
    target: str
    met: bool


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def at_most(name: str, ours: float, baseline: float, limit: float) -> Figure:
    ratio = ours / baseline
    measured = f"{ours:.3g} s / {baseline:.3g} s"
    return Figure(name, measured, f"{ratio:.3f}", f"at most {limit}", ratio <= limit)


def count_at_most(name: str, ours: int, baseline: int) -> Figure:
    return Figure(
        name, f"{ours} / {baseline}", f"{ours / baseline:.3f}", "at most 1", ours <= baseline
    )


def show(figures: Sequence[Figure]) -> None:
    """A missed target is shown, not raised: timings on a shared machine are not a test."""
    table = Table("", "Measured", "Result", "Target", "")
    for figure in figures:
        verdict = "met" if figure.met else "MISSED"
        table.add_row(figure.name, figure.measured, figure.result, figure.target, verdict)
    Console(width=120, markup=False).print(table)
