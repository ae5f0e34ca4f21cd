"""A seeded sample of 2.14.1's kernel files, each patched and built as a user's set would be."""

import difflib
import json
import multiprocessing
import os
import random
import re
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from report import Figure, show
from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.cli.options import engine_option
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.errors import CompileError, PatchError
from tfwheel.fetch import fetch
from tfwheel.fetch.environments import stock_python
from tfwheel.fetch.kernel_source import KernelSource, fetch_kernel_source
from tfwheel.matrix import Target, load_matrix
from tfwheel.patch.fates import KERNELS
from tfwheel.patch.plan import plan_for
from tfwheel.process import usable_cores
from tfwheel.routes import OverlayRoute

# Their paths alone refuse these, so there is nothing to measure.
NOT_DRAWN = re.compile(r"test|\.cu\.|/mkl/|/mlir_generated/")
REGISTERS_A_KERNEL = re.compile(r'REGISTER_KERNEL_BUILDER|REGISTER\w*\([^;]*"_?[A-Z]\w+"')
KERNEL_BODY = re.compile(r"\b(Compute|ComputeAsync|MakeDataset)\(\s*OpKernelContext[^;{\\]*\{\n")
# So that kernel_calls.py can tell that it was our copy which ran.
MARK = '    setenv("SAMPLED_KERNEL_RAN", "1", 1);\n'


@dataclass(frozen=True)
class Built:
    file: str
    library: Path | None = None
    refusal: str = ""


def kernel_files(source: KernelSource) -> list[str]:
    return sorted(
        name
        for name in source.files()
        if name.startswith(KERNELS) and name.endswith(".cc") and not NOT_DRAWN.search(name)
        if REGISTERS_A_KERNEL.search(source.read(name))
    )


def draw(files: list[str], seed: int, size: int) -> list[str]:
    return random.Random(seed).sample(files, size)


def write_set(folder: Path, file: str, before: str, mark: str = MARK) -> Path:
    """A patch to the body of each kernel in `file`, or to its end if they are in headers."""
    after = KERNEL_BODY.sub(lambda match: match[0] + mark, before.removesuffix("\n") + "\n")
    after += f"// {mark.strip()}\n"
    old, new = (text.splitlines(keepends=True) for text in (before, after))
    diff = difflib.unified_diff(old, new, f"a/{file}", f"b/{file}")
    ended = (
        line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in diff
    )
    (folder / "sample").mkdir(parents=True, exist_ok=True)
    (folder / "sample/0001.diff").write_text("".join(ended))
    return folder / "sample"


def build_one(choice: EngineChoice, scratch: Path, file: str) -> Built:
    cache, target = Cache.for_user(), Target.select(load_matrix(resources.MATRIX))
    before = fetch_kernel_source(target, None, cache).read(file)
    target = target.with_sets([write_set(scratch / file, file, before)])
    route = OverlayRoute(Engine(choice, cache))
    try:
        with console.labelled(file.removeprefix(KERNELS)):
            _, changes = route.make_tensorflow(target, plan_for(target, resources.PATCHES), cache)
    except (PatchError, CompileError) as error:
        return Built(file, refusal=str(error))
    return Built(file, changes.library)


def load_each(python: Path, built: list[Built], scratch: Path) -> dict[str, dict[str, str]]:
    """For each file, what differs from stock: in the registry and, if it has any, in its calls."""
    libraries = {each.file.removeprefix(KERNELS): str(each.library) for each in built}
    script, results = Path(__file__).with_name("kernel_calls.py"), scratch / "loaded.json"
    env = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    argv = [python, script, results]
    subprocess.run(argv, input=json.dumps(libraries).encode(), env=env, check=True)
    loaded: dict[str, dict[str, str]] = json.loads(results.read_text())
    return loaded


@click.command()
@engine_option
@click.option("--seed", default=0, show_default=True)
@click.option("--size", default=60, show_default=True)
def main(engine: EngineChoice, seed: int, size: int) -> None:
    cache, target = Cache.for_user(), Target.select(load_matrix(resources.MATRIX))
    python = stock_python(target, fetch(target, cache), cache)
    files = kernel_files(fetch_kernel_source(target, None, cache))
    with cache.scratch("kernel-sample") as scratch:
        with multiprocessing.Pool(usable_cores()) as pool:
            sample = draw(files, seed, size)
            built = pool.map(partial(build_one, engine, scratch), sample, chunksize=1)
        loaded = load_each(python, [each for each in built if each.library], scratch)
    refused = [each for each in built if not each.library]
    for each in refused:
        click.echo(f"\n{each.file}:\n{each.refusal}")
    for name, faults in loaded.items():
        for fault in filter(None, faults.values()):
            click.echo(f"\n{name}: {fault}")
    called = {name: faults["calls"] for name, faults in loaded.items() if "calls" in faults}
    click.echo(f"\nDrawn from {len(files)} files. Called: {', '.join(called)}")

    def share(name: str, good: int, total: int, least: float) -> Figure:
        ratio = good / total if total else 1
        target = f"at least {least:.0%}"
        return Figure(name, f"{good} of {total}", f"{ratio:.0%}", target, ratio >= least)

    alike = sum(not faults["registry"] for faults in loaded.values())
    clear = sum("FROM=source" in each.refusal for each in refused)
    show(
        [
            share("Built, and registered as on stock", alike, size, 0.9),
            share("The rest: refused, with the way out", clear, size - alike, 1),
            share(
                "Ours ran, with stock's results", list(called.values()).count(""), len(called), 1
            ),
        ]
    )


if __name__ == "__main__":
    main()
