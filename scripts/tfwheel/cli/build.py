"""`tfwheel build`"""

import shlex
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from tfwheel import console
from tfwheel.build import announced_plan, build, build_from_source
from tfwheel.cache import Cache
from tfwheel.cli.each_build import for_each_build
from tfwheel.cli.options import (
    all_option,
    checkout_option,
    dist_option,
    engine_option,
    patches_option,
    target_options,
)
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.errors import UsageError
from tfwheel.fetch.source_tools import fetch_source_tools
from tfwheel.manifest import read_manifest
from tfwheel.matrix import Target
from tfwheel.matrix.builds import every_build
from tfwheel.pack import Wheel
from tfwheel.patch.plan import plan_for
from tfwheel.process import usable_cores
from tfwheel.source.preflight import Needs, expected_time, ready_image
from tfwheel.source.recipe import DEFAULT_ARCHS, Recipe


def _build_and_show(make: Callable[[Target], list[Wheel]], target: Target) -> str:
    started = time.monotonic()
    console.note(f"Building {target}", style="bold")
    wheels = make(target)
    sizes = [console.megabytes(wheel.path.stat().st_size) for wheel in wheels]
    click.echo(f"\nReady in {time.monotonic() - started:.1f} s:")
    for wheel, size in zip(wheels, sizes, strict=True):
        click.echo(f"  {wheel.path}\n    {size}, sha256 {wheel.sha256}")
    pin = read_manifest(wheels[0].path).requirement
    command = ["pip", "install", "--find-links", str(wheels[0].path.parent), pin]
    for extra in (read_manifest(wheel.path) for wheel in wheels[1:]):
        if extra.project != "keras":  # Which TensorFlow pins.
            click.echo(f"\nIf you use {extra.project}, add {extra.requirement} to this command.")
    click.echo(f"\nInstall it on Python {target.python}:\n  {shlex.join(command)}")
    return f"{sizes[0]}, sha256 {wheels[0].sha256[:12]}"


def _split(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text or ""))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("build")
@target_options
@all_option
@engine_option
@dist_option
@patches_option
@checkout_option
@click.option("--archs", help=f"From source: GPU architectures.  [default: {DEFAULT_ARCHS}]")
@click.option("--bazel-args", callback=_split, help="From source: more options for `bazel build`.")
@click.option(
    "--bazelrc",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="From source: a file of Bazel options, the place for credentials.",
)
@click.option("--dry-run", is_flag=True, help="From source: print the commands and stop.")
def build_command(
    target: Target,
    everything: bool,
    engine: EngineChoice,
    dist: Path,
    patches: Path,
    checkout: Path | None,
    archs: str | None,
    bazel_args: tuple[str, ...],
    bazelrc: Path | None,
    dry_run: bool,
) -> None:
    """Build the patched wheels of one release."""
    cache = Cache.for_user()
    if checkout and (target.route != "overlay" or not target.sets):
        console.note("warning: SOURCE is not used. It is for WITH's kernels, without FROM=source.")
    if target.route == "overlay":
        if archs or bazel_args or bazelrc or dry_run:
            raise UsageError("ARCHS, BAZEL_ARGS, BAZELRC and DRY_RUN need FROM=source.")
        chosen = Engine(engine, cache)
        overlay = partial(
            build, dist=dist, engine=chosen, cache=cache, patches=patches, checkout=checkout
        )
        if everything:
            action = partial(_build_and_show, overlay)
            for_each_build(every_build(target.matrix, target.sets), action, usable_cores())
        else:
            _build_and_show(overlay, target)
        return

    recipe = Recipe(
        target=target, archs=archs or DEFAULT_ARCHS, bazel_args=bazel_args, bazelrc=bazelrc
    )

    def from_source(target: Target) -> list[Wheel]:
        if engine is EngineChoice.HOST:
            raise UsageError("A source build runs only in Docker.", "Leave out ENGINE=host.")
        plan_for(target, patches)  # A damaged patch is reported before the machine's wants.
        image = ready_image(recipe, Needs(), cache)
        tools = fetch_source_tools(target, cache)
        return build_from_source(recipe, tools, image, dist=dist, cache=cache, patches=patches)

    if dry_run:
        announced_plan(target, patches)
        click.echo(f"{recipe.describe()}\n# {expected_time()}")
    else:
        _build_and_show(from_source, target)
