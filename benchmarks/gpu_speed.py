"""A training step, tracing and `import tensorflow`, on stock and on ours, side by side."""

import json
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import click
from rich.console import Console
from rich.table import Table

from report import Figure, at_most, count_at_most, show
from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.cli.options import device_option, dist_option, engine_option, target_options
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.fetch import fetch
from tfwheel.matrix import Target
from tfwheel.pack import built_wheels
from tfwheel.verify.device import DeviceChoice, use_real_gpu
from tfwheel.verify.runner import Runner
from tfwheel.verify.testbed import Testbed, set_up

ROUNDS = 15
TIME_IMPORT = """\
import time
started = time.perf_counter()
import tensorflow
print("\\nfigures:", time.perf_counter() - started)
"""


def figures_from(runner: Runner, *argv: str | Path) -> Any:
    # Without the suite's tuning of Python, which a user does not have.
    finished = replace(runner, settings={**runner.settings, "PYTHONPATH": ""}).run(argv)
    if not finished.ok:
        raise click.ClickException(finished.tail())
    return json.loads(finished.output.partition("\nfigures:")[2].splitlines()[0])


def steps(bed: Testbed, runner: Runner, wheel: Literal["stock", "ours"]) -> Any:
    script = resources.REGRESSION_SUITE / "training_step.py"
    return figures_from(runner, getattr(bed, wheel), script, runner.device, wheel)


def time_steps(bed: Testbed, gpu: Runner) -> list[Figure]:
    # Taking turns, so that a GPU that warms up slows both alike.
    rounds = [(steps(bed, gpu, "stock"), steps(bed, gpu, "ours")) for _ in range(3)]
    stock, ours = (
        {kind: statistics.median(run[kind] for run in runs) / 1000 for kind in runs[0]}
        for runs in zip(*rounds, strict=True)
    )
    right = ours.pop("right-padded")
    figures = [at_most("Right-padded / stock", right, stock["right-padded"], 1.01)]
    for kind, seconds in ours.items():
        figures.append(at_most(f"{kind} / right-padded", seconds, right, 1.25))
        if kind in stock:
            figures.append(at_most(f"{kind} / stock", seconds, stock[kind], 1))
    return figures


def count_steps(bed: Testbed) -> Figure:
    title = "One training step of 10 and of 100 time steps, on the simulated GPU"
    columns = ["Batch", "Wheel", "Ops run", "cuDNN calls", "Device copies", "To the host"]
    table = Table(*columns, title=title)
    stock, ours = steps(bed, bed.simulated, "stock"), steps(bed, bed.simulated, "ours")
    for wheel, batches in (("stock", stock), ("ours", ours)):
        for kind, runs in batches.items():
            table.add_row(kind, wheel, *(", ".join(str(run[n]) for run in runs) for n in runs[0]))
    Console(width=120).print(table)
    most = max(run["copies_to_host"] for runs in ours.values() for run in runs)
    least = min(run["copies_to_host"] for run in stock["right-padded"])
    return count_at_most("Copies to the host, any mask / stock's right-padded", most, least)


def time_tracing(bed: Testbed) -> list[Figure]:
    runner, script = bed.gpu or bed.simulated, resources.REGRESSION_SUITE / "tracing_time.py"
    rounds = [
        [figures_from(runner, python, script) for python in (bed.ours, bed.stock)] for _ in range(3)
    ]
    figures = []
    for kind in rounds[0][0]:
        ours, stock = (min(run[kind] for run in runs) for runs in zip(*rounds, strict=True))
        figures.append(at_most(f"Tracing {kind} / stock", ours, stock, 1.5))
    return figures


def time_import(bed: Testbed) -> Figure:
    runner = bed.gpu or bed.simulated
    # The first round compiles the bytecode.
    rounds = [
        [figures_from(runner, python, "-c", TIME_IMPORT) for python in (bed.ours, bed.stock)]
        for _ in range(ROUNDS + 1)
    ][1:]
    ours, stock = map(statistics.median, zip(*rounds, strict=True))
    return at_most("import tensorflow / stock", ours, stock, 1.03)


@click.command()
@target_options
@engine_option
@dist_option
@device_option
def main(target: Target, engine: EngineChoice, dist: Path, device: DeviceChoice) -> None:
    cache, real_gpu = Cache.for_user(), use_real_gpu(device)
    wheels, inputs = built_wheels(target, dist), fetch(target, cache)
    with set_up(
        target, wheels, inputs, real_gpu=real_gpu, engine=Engine(engine, cache), cache=cache
    ) as bed:
        with console.step("Import TensorFlow, taking turns"):
            figures = [time_import(bed)]
        with console.step("Trace a model, taking turns"):
            figures += time_tracing(bed)
        if bed.gpu:
            figures += time_steps(bed, bed.gpu)
        else:
            click.echo("There is no real GPU here, so no step is timed.")
        figures.append(count_steps(bed))
    show(figures)


if __name__ == "__main__":
    main()
