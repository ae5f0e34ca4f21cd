"""`tfwheel build`"""

import shlex
import time
from pathlib import Path

import click

from tfwheel import console
from tfwheel.build import build
from tfwheel.cache import Cache
from tfwheel.cli.each_row import for_each_row
from tfwheel.cli.options import (
    all_option,
    dist_option,
    engine_option,
    patches_option,
    target_options,
)
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.manifest import read_manifest
from tfwheel.matrix import Target


@click.command("build")
@target_options
@all_option
@engine_option
@dist_option
@patches_option
def build_command(
    target: Target, every_row: bool, engine: EngineChoice, dist: Path, patches: Path
) -> None:
    """Build a row's patched wheels."""
    cache = Cache.for_user()
    chosen = Engine(engine, cache)

    def build_one(target: Target) -> str:
        started = time.monotonic()
        console.note(f"Building {target.row}, Python {target.python}", style="bold")
        wheels = build(target, dist=dist, engine=chosen, cache=cache, patches=patches)
        sizes = [console.megabytes(wheel.path.stat().st_size) for wheel in wheels]
        click.echo(f"\nReady in {time.monotonic() - started:.1f} s:")
        for wheel, size in zip(wheels, sizes, strict=True):
            click.echo(f"  {wheel.path}\n    {size}, sha256 {wheel.sha256}")
        pin = read_manifest(wheels[0].path).requirement
        command = ["pip", "install", "--find-links", str(wheels[0].path.parent), pin]
        click.echo(f"\nInstall it on Python {target.python}:\n  {shlex.join(command)}")
        return f"{sizes[0]}, sha256 {wheels[0].sha256[:12]}"

    if every_row:
        for_each_row(target.matrix, build_one)
    else:
        build_one(target)
