"""`tfwheel simulate`"""

from pathlib import Path

import click
from packaging.requirements import InvalidRequirement, Requirement

from tfwheel import console
from tfwheel.build import build
from tfwheel.cache import Cache
from tfwheel.cli.options import (
    checkout_option,
    dist_option,
    engine_option,
    patches_option,
    target_options,
)
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.errors import UsageError
from tfwheel.fetch import fetch
from tfwheel.fetch.environments import our_python, stock_python
from tfwheel.fetch.equipment import fetch_cuda_headers
from tfwheel.matrix import Target
from tfwheel.pack import built_wheels
from tfwheel.simulate import Simulation, simulate
from tfwheel.verify.simulator import build_simulator


def _check(script: str, packages: tuple[str, ...]) -> None:
    if not Path(script).is_file():
        raise UsageError(
            f"The script {script!r} is not a file in {Path.cwd()}.",
            "Give a Python file after the options: tfwheel simulate -- train.py ARGUMENTS",
        )
    for package in packages:
        try:
            url = Requirement(package).url
        except InvalidRequirement:
            url = package
        if url:  # It could hold a password, so it is not shown.
            raise UsageError("--install takes a package's name, such as pandas or 'pandas<3'.")


def _report(result: Simulation) -> None:
    if result.not_simulated:
        console.note(
            f"\nThe script needs something that is not simulated: {result.not_simulated}.\n"
            "That is a limit of the simulator, and says nothing of a real GPU. If the script asks "
            "for jit_compile=True, turn it off. Else put that op under `with tf.device('CPU')`.",
            style="red",
        )
    console.note(
        f"\nThe GPU was simulated, so this says nothing of speed. Exit status {result.status}.\n"
        f"cuDNN calls: {result.forward_calls + result.backward_calls} "
        f"({result.forward_calls} forward, {result.backward_calls} backward)",
        style="bold",
    )


@click.command("simulate", context_settings={"allow_interspersed_args": False})
@target_options
@engine_option
@dist_option
@patches_option
@checkout_option
@click.option("--stock", is_flag=True, help="Use the official wheels in place of ours.")
@click.option(
    "--install",
    "packages",
    multiple=True,
    metavar="PACKAGE",
    help="Another package that the script imports. May repeat.",
)
@click.argument("script")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def simulate_command(
    target: Target,
    engine: EngineChoice,
    dist: Path,
    patches: Path,
    checkout: Path | None,
    stock: bool,
    packages: tuple[str, ...],
    script: str,
    arguments: tuple[str, ...],
) -> None:
    """Run your own script on the simulated GPU, and count its cuDNN calls."""
    _check(script, packages)
    cache = Cache.for_user()
    chosen, inputs = Engine(engine, cache), fetch(target, cache)
    if stock:
        python = stock_python(target, inputs, cache, packages)
    else:
        if target.route == "overlay":  # The other takes hours, so it is never started unasked.
            build(target, dist=dist, engine=chosen, cache=cache, patches=patches, checkout=checkout)
        python = our_python(target, built_wheels(target, dist), inputs, cache, packages)
    simulator = build_simulator(target, inputs, fetch_cuda_headers(target, cache), chosen, cache)

    whose = "stock" if stock else "our"
    wheel = f"{whose} TensorFlow {target.tensorflow.version}"
    if target.keras and target.keras_alone:
        wheel = f"{whose} Keras {target.keras.version} on TensorFlow {target.tensorflow.version}"
    console.note(f"Running {script} with {wheel}, on a simulated GPU.\n", style="bold")
    result = simulate(python, ["--", script, *arguments], simulator, cache)
    _report(result)
    raise click.exceptions.Exit(result.status)
