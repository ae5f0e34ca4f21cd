"""`tfwheel build` after an edit to a kernel patch, side by side with that file's bare compile."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import click

from kernel_sample import MARK, draw, kernel_files, write_set
from report import Figure, at_most, seconds, show
from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.cli.options import engine_option
from tfwheel.compile.clang import run_clang
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.compile.kernels import bare_unit
from tfwheel.fetch import fetch
from tfwheel.fetch.kernel_source import KernelSource, fetch_kernel_source
from tfwheel.matrix import Target, load_matrix
from tfwheel.patch.fates import KERNELS
from tfwheel.patch.kernels import patch_kernels
from tfwheel.patch.plan import plan_for


def measure(target: Target, source: KernelSource, file: str, engine: EngineChoice) -> Figure:
    cache = Cache.for_user()
    with cache.scratch("kernel-rebuild") as scratch:
        folder = write_set(scratch, file, source.read(file))
        argv: list[str | Path] = [sys.executable, "-m", "tfwheel", "build", "--with", folder]
        argv += [f"--engine={engine}", "--dist", scratch / "dist"]
        build = partial(subprocess.run, argv, check=True, capture_output=True)
        build()
        # The folder's name is new on each run, so the cache cannot have this edit.
        write_set(scratch, file, source.read(file), MARK.replace('"1"', f'"{scratch.name}"'))
        ours = seconds(build)

        target, inputs = target.with_sets([folder]), fetch(target, cache)
        series = plan_for(target, resources.PATCHES).added.kernels
        kernels = patch_kernels(target, series, source, inputs.sdk, cache)
        unit = bare_unit(file, target.tensorflow.compile, inputs, kernels)
        host = Engine(EngineChoice.HOST, cache)
        bare = seconds(lambda: run_clang(host, file, unit.argv, unit.mounts, scratch))
    return at_most(file.removeprefix(KERNELS), ours, bare, 1.3)


@click.command()
@engine_option
@click.option("--seed", default=0, show_default=True)
@click.option("--size", default=10, show_default=True, help="The first files of the same sample.")
def main(engine: EngineChoice, seed: int, size: int) -> None:
    target = Target.select(load_matrix(resources.MATRIX))
    source, figures = fetch_kernel_source(target, None, Cache.for_user()), []
    for file in draw(kernel_files(source), seed, size):
        with console.step(f"Build, edit and rebuild {file}"):
            figures.append(measure(target, source, file, engine))
    show(figures)


if __name__ == "__main__":
    main()
