"""`tfwheel verify`"""

from pathlib import Path

import click

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.cli.options import device_option, dist_option, engine_option, target_options
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.errors import VerifyError
from tfwheel.fetch import fetch
from tfwheel.matrix import Target
from tfwheel.pack import built_wheels
from tfwheel.report import write_report
from tfwheel.verify import verify
from tfwheel.verify.device import DeviceChoice, use_real_gpu


@click.command("verify")
@target_options
@engine_option
@dist_option
@device_option
def verify_command(target: Target, engine: EngineChoice, dist: Path, device: DeviceChoice) -> None:
    """Run the regression suite on a row's built wheels."""
    cache = Cache.for_user()
    real_gpu = use_real_gpu(device)
    wheels = built_wheels(target, dist)
    console.note(f"Verifying {target.row}, Python {target.python}", style="bold")
    inputs = fetch(target, cache)
    report = verify(
        target, wheels, inputs, real_gpu=real_gpu, engine=Engine(engine, cache), cache=cache
    )
    path = write_report(report, wheels[0])

    click.echo()
    for run in report.runs:
        good = "passed" if run.wheel == "patched" else "failed as expected"
        click.echo(f"{run.title}: {run.count('passed')} of {run.collected} {good}")
    click.echo(f"Report: {path}")
    if problems := report.failures() + report.gaps():
        raise VerifyError("The wheel failed verification.", "\n\n".join(problems))
    if not real_gpu:
        click.echo("Nothing ran on a real GPU, so this opens only CHANNEL=staging.")
