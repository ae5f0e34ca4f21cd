"""`tfwheel build`"""

import shlex
import time
from pathlib import Path

import click

from tfwheel import console, resources
from tfwheel.build import build
from tfwheel.cache import Cache
from tfwheel.cli.options import dist_option, engine_option, target_options
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.manifest import read_manifest
from tfwheel.matrix import Target


@click.command("build")
@target_options
@engine_option
@dist_option
@click.option(
    "--patches",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=resources.PATCHES,
    help="Your own copy of the patches folder.",
)
def build_command(target: Target, engine: EngineChoice, dist: Path, patches: Path) -> None:
    """Build a row's patched wheels."""
    started = time.monotonic()
    cache = Cache.for_user()
    console.note(f"Building {target.row}, Python {target.python}", style="bold")
    wheels = build(target, dist=dist, engine=Engine(engine, cache), cache=cache, patches=patches)

    click.echo(f"\nReady in {time.monotonic() - started:.1f} s:")
    for wheel in wheels:
        size = console.megabytes(wheel.path.stat().st_size)
        click.echo(f"  {wheel.path}\n    {size}, sha256 {wheel.sha256}")
    pin = read_manifest(wheels[0].path).requirement
    command = ["pip", "install", "--find-links", str(wheels[0].path.parent), pin]
    click.echo(f"\nInstall it on Python {target.python}:\n  {shlex.join(command)}")
