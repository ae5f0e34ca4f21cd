"""A training step and `import tensorflow`, on stock and on ours, side by side."""

import json
import statistics
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Table

from report import Figure, at_most, show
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
    finished = runner.run(argv)
    if not finished.ok:
        raise click.ClickException(finished.tail())
    return json.loads(finished.output.partition("\nfigures:")[2].splitlines()[0])


def steps(runner: Runner, python: Path) -> Any:
    return figures_from(
        runner, python, resources.REGRESSION_SUITE / "training_step.py", runner.device
    )


def time_steps(bed: Testbed, gpu: Runner) -> list[Figure]:
    # Taking turns, so that a GPU that warms up slows both alike.
    rounds = [(steps(gpu, bed.stock), steps(gpu, bed.ours)) for _ in range(3)]
    stock, ours = (
        {kind: statistics.median(run[kind] for run in runs) / 1000 for kind in runs[0]}
        for runs in zip(*rounds, strict=True)
    )
    right = ours.pop("right-padded")
    figures = [at_most("Right-padded / stock", right, stock["right-padded"], 1.01)]
    for kind, seconds in ours.items():
        figures.append(at_most(f"{kind} / right-padded", seconds, right, 1.25))
        figures.append(at_most(f"{kind} / stock", seconds, stock[kind], 1))
    return figures


def show_counts(bed: Testbed) -> None:
    title = "One training step of 10 and of 100 time steps, on the simulated GPU"
    table = Table("Batch", "Wheel", "Ops run", "cuDNN calls", "Device copies", title=title)
    for wheel, python in (("stock", bed.stock), ("ours", bed.ours)):
        for kind, runs in steps(bed.simulated, python).items():
            table.add_row(kind, wheel, *(", ".join(str(run[n]) for run in runs) for n in runs[0]))
    Console(width=120).print(table)
    click.echo("There is no real GPU here, so no step was timed.")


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
        if bed.gpu:
            figures += time_steps(bed, bed.gpu)
        else:
            show_counts(bed)
    show(figures)


if __name__ == "__main__":
    main()
