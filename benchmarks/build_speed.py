"""The build, side by side with the bare compiler and the wheel tool."""

import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from report import Figure, at_most, seconds, show
from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.cli.options import engine_option, target_options
from tfwheel.compile import KERNEL_SOURCE, compile_command
from tfwheel.compile.clang import run_clang
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.fetch import Inputs, fetch
from tfwheel.matrix import Target
from tfwheel.patch import Tree, patch_kernel
from tfwheel.patch.plan import plan_for
from tfwheel.process import in_parallel

# VmHWM, because ru_maxrss would include the parent's memory at the fork.
REPORT_PEAK_MEMORY = """
import atexit, tfwheel.cli
atexit.register(lambda: print(open("/proc/self/status").read()))
tfwheel.cli.main()
"""


def bare_steps(
    sources: list[str], target: Target, inputs: Inputs, tree: Tree, cache: Cache, scratch: Path
) -> list[Callable[[], None]]:
    """The build's own compiler commands, on the host, with nothing around them."""
    host = Engine(EngineChoice.HOST, cache)
    mounts = {"toolchain": inputs.toolchain, "sdk": inputs.sdk, "src": tree.path}
    mounts["overlay"] = resources.OVERLAY
    steps: list[Callable[[], None]] = []
    for index, source in enumerate(sources):
        (out := scratch / f"bare{index}").mkdir(parents=True, exist_ok=True)
        argv = compile_command(source, target.tensorflow.compile, tree)
        steps.append(partial(run_clang, host, source, argv, mounts, out))
    return steps


def wheel_tool(official: Path, scratch: Path) -> float:
    wheel = [sys.executable, "-m", "wheel"]
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    unpack = seconds(lambda: run([*wheel, "unpack", official, "-d", scratch / "unpacked"]))
    (folder,) = (scratch / "unpacked").iterdir()
    return unpack + seconds(lambda: run([*wheel, "pack", folder, "-d", scratch]))


@click.command()
@target_options
@engine_option
def main(target: Target, engine: EngineChoice) -> None:
    release, cache = target.tensorflow, Cache.for_user()
    inputs = fetch(target, cache)
    Engine(engine, cache).start()  # The base image is a download.
    tree = patch_kernel(inputs.source, plan_for(target, resources.PATCHES), cache)
    outputs: list[str] = []

    with cache.scratch("bench") as scratch:
        # A further release finds the toolchain and the source unpacked by the first.
        for kind in ["downloads", *["conda", "sources"] * (release != target.matrix.base)]:
            shutil.copytree(
                cache.root / kind, scratch / "cache" / kind, True, copy_function=os.link
            )
        patches = shutil.copytree(resources.PATCHES, scratch / "patches")

        def build() -> None:
            argv: list[str | Path] = [sys.executable, "-c", REPORT_PEAK_MEMORY, "build"]
            argv += [f"--tf={release.version}", f"--engine={engine}", "--patches", patches]
            env = {**os.environ, "TFWHEEL_CACHE": str(scratch / "cache")}
            output = subprocess.check_output(argv, cwd=scratch, env=env, stderr=subprocess.STDOUT)
            outputs.append(output.decode())

        def compile_only(sources: list[str]) -> float:
            steps = bare_steps(sources, target, inputs, tree, cache, scratch)
            return seconds(lambda: in_parallel(steps))

        with console.step("Bare compile of all files, then the first build"):
            both = compile_only(list(release.compile.sources))
            first = seconds(build)
            unchanged = statistics.median(seconds(build) for _ in range(5))
        with console.step("Bare compile of the kernel, then a rebuild with its patch edited"):
            kernel = compile_only(
                [name for name in release.compile.sources if KERNEL_SOURCE in name]
            )
            patch = patches / "tensorflow/0003-empty-rows.patch"
            patch.write_text(patch.read_text().replace("Failed to copy", "Could not copy"))
            edited = seconds(build)
            assert f"Compile {KERNEL_SOURCE}" in outputs[-1]
        with console.step("A build that only packs, then wheel unpack and wheel pack"):
            shutil.rmtree(scratch / "dist")
            pack = seconds(build)
            baseline = wheel_tool(inputs.official_wheel, scratch)

    peak = max(map(int, re.findall(r"VmHWM:\s+(\d+) kB", "".join(outputs)))) * 1024 / 1e6
    faster = baseline / pack
    show(
        [
            Figure(
                "wheel tool / packing",
                f"{baseline:.3g} s / {pack:.3g} s",
                f"{faster:.1f}",
                "at least 15",
                faster >= 15,
            ),
            at_most("Edited kernel patch / bare kernel", edited, kernel, 1.5),
            at_most("First build / bare compile", first, both, 3),
            at_most("Nothing changed / bare compile", unchanged, both, 0.1),
            Figure("Peak memory", "all builds", f"{peak:.0f} MB", "under 300 MB", peak < 300),
        ]
    )


if __name__ == "__main__":
    main()
