"""`tfwheel verify`"""

from pathlib import Path

import click

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.cli.each_build import for_each_build
from tfwheel.cli.options import (
    all_option,
    device_option,
    dist_option,
    engine_option,
    target_options,
)
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.errors import VerifyError
from tfwheel.fetch import fetch
from tfwheel.fetch.environments import discard_stock
from tfwheel.matrix import Target
from tfwheel.matrix.builds import every_build
from tfwheel.pack import built_wheels
from tfwheel.report import SuiteRun, write_report
from tfwheel.verify import verify
from tfwheel.verify.device import DeviceChoice, use_real_gpu


def _counts(run: SuiteRun) -> str:
    good = "passed" if run.wheel == "patched" else "failed as expected"
    return f"{run.title}: {run.count('passed')} of {run.collected} {good}"


@click.command("verify")
@target_options
@all_option
@engine_option
@dist_option
@device_option
def verify_command(
    target: Target, everything: bool, engine: EngineChoice, dist: Path, device: DeviceChoice
) -> None:
    """Run the regression suite on a build's wheels, and write their report."""
    cache = Cache.for_user()
    real_gpu, chosen = use_real_gpu(device), Engine(engine, cache)

    def verify_one(target: Target) -> str:
        wheels = built_wheels(target, dist)
        console.note(f"Verifying {target}", style="bold")
        inputs = fetch(target, cache)
        report = verify(target, wheels, inputs, real_gpu=real_gpu, engine=chosen, cache=cache)
        path = write_report(report, wheels[0])
        click.echo("\n".join(["", *map(_counts, report.runs), f"Report: {path}"]))
        for name in report.untested:
            console.note(f"warning: {name} has no test that fails on stock.", style="yellow")
        if problems := report.failures() + report.gaps():
            raise VerifyError("The wheel failed verification.", "\n\n".join(problems))
        return "; ".join(map(_counts, report.runs))

    def verify_and_tidy(target: Target) -> str:
        try:
            return verify_one(target)
        finally:  # Each is 2 GB.
            discard_stock(target, cache)

    if everything:
        for_each_build(every_build(target.matrix, target.sets), verify_and_tidy)
    else:
        verify_one(target)
    if not real_gpu:
        click.echo("Nothing ran on a real GPU, so this opens only CHANNEL=staging.")
