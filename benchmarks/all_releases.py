"""`make wheels` from cached downloads, side by side with its bare compiles."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import click

from build_speed import bare_steps
from disk import Peak, within_budget
from report import at_most, seconds, show
from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.cli.options import engine_option
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.fetch import fetch
from tfwheel.fetch.pypi import download_wheel
from tfwheel.matrix import load_matrix
from tfwheel.matrix.builds import every_build
from tfwheel.patch import patch_kernel
from tfwheel.patch.gpu_code import patch_gpu_code
from tfwheel.patch.plan import plan_for
from tfwheel.process import in_parallel, usable_cores


@click.command()
@engine_option
def main(engine: EngineChoice) -> None:
    cache, matrix = Cache.for_user(), load_matrix(resources.MATRIX)
    Engine(engine, cache).start()  # The base image is a download.
    with cache.scratch("bench-all") as scratch:
        compiles, pins = [], [matrix.source.debian, *matrix.toolchain.packages]
        for target in every_build(matrix):
            release = target.tensorflow
            pins += [*target.repacked, *filter(None, [release.compile.cudnn_headers])]
            for keras in target.keras_packages:
                download_wheel(keras, cache)
            if not target.keras_alone:
                inputs, plan = fetch(target, cache), plan_for(target, resources.PATCHES)
                patch_gpu_code(inputs.official_wheel, release.hopper_only, plan.gpu_code, cache)
                tree = patch_kernel(inputs.source, plan, cache)
                sources, out = list(release.compile.sources), scratch / "bare" / target.id
                compiles += bare_steps(sources, target, inputs, tree, cache, out)

        # The correction of GPU code is left out of the comparison, so the new cache has it.
        own = scratch / "build"
        for folder in {"corrected", *(f"downloads/{pin.sha256}" for pin in pins)}:
            if (cache.root / folder).is_dir():
                shutil.copytree(cache.root / folder, own / "cache" / folder, copy_function=os.link)
        for download in own.glob("cache/downloads/*/*"):  # As downloading it would have.
            Cache(own / "cache").remember_sha256(download, download.parent.name)

        argv: list[str | Path] = [sys.executable, "-m", "tfwheel", "build", "--all"]
        env = {**os.environ, "TFWHEEL_CACHE": str(own / "cache")}
        build = partial(subprocess.run, env=env, cwd=own, check=True, capture_output=True)
        with console.step(f"{len(compiles)} bare compiles, on {usable_cores()} cores"):
            bare = seconds(lambda: in_parallel(compiles, usable_cores()))
        with console.step("Every wheel"), Peak(own) as peak:
            ours = seconds(lambda: build([*argv, f"--engine={engine}"]))
    show(
        [
            at_most("make wheels / its bare compiles", ours, bare, 2),
            within_budget("make wheels", peak),
        ]
    )


if __name__ == "__main__":
    main()
