"""The verify stage: the regression suite, against the installed wheel and against stock."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.compile.engine import Engine
from tfwheel.fetch import Inputs
from tfwheel.files import key_of
from tfwheel.manifest import PatchRecord, read_manifest
from tfwheel.matrix import Target
from tfwheel.patch.apply import Outcome
from tfwheel.verify.environment import TEST_TOOLS, create_environment, interpreter
from tfwheel.verify.simulator import build_simulator, simulator_environment
from tfwheel.verify.suite import SuiteRun, run_suite


def stock_python(target: Target, inputs: Inputs, cache: Cache) -> Path:
    python = interpreter(target.python)

    def make(folder: Path) -> None:
        with console.step("Install the stock wheel"):
            wheels = [inputs.official_wheel, inputs.keras_wheel]
            create_environment(folder, python, wheels, "tensorflow", cache)

    key = key_of(
        target.official_wheel.sha256, target.row.keras.sha256, os.path.realpath(python), TEST_TOOLS
    )
    return cache.entry("environments", key, make) / "bin" / "python"


def verify(
    target: Target,
    wheels: Sequence[Path],
    inputs: Inputs,
    *,
    real_gpu: bool,
    engine: Engine,
    cache: Cache,
) -> tuple[list[SuiteRun], list[str]]:
    """The runs, and everything that is wrong with them."""
    patches = [patch for wheel in wheels for patch in read_manifest(wheel).patches]
    options = [f"--patches={','.join(patch.name for patch in patches)}"]
    simulated = simulator_environment(build_simulator(target.row, inputs, engine, cache))
    stock = stock_python(target, inputs, cache)
    twin = {"TFWHEEL_STOCK_PYTHON": str(stock)}

    runs = []
    with cache.scratch(f"verify-{target.row.stack}") as scratch:
        with console.step("Install the wheel into a clean environment"):
            requirement = "tensorflow[and-cuda]" if real_gpu else "tensorflow"
            python = interpreter(target.python)
            ours = create_environment(scratch / "env", python, wheels, requirement, cache)
        run = partial(run_suite, options=options, scratch=scratch)
        if real_gpu:
            with console.step("Test our wheel on the GPU"):
                libraries = _nvidia_libraries(scratch / "env") | twin
                runs.append(run(ours, wheel="patched", device="gpu", environment=libraries))
        with console.step("Test our wheel on the simulated GPU"):
            runs.append(
                run(ours, wheel="patched", device="simulated", environment=simulated | twin)
            )
        with console.step("Show the faults on the stock wheel, on the simulated GPU"):
            runs.append(run(stock, wheel="stock", device="simulated", environment=simulated | twin))
    return runs, find_problems(runs, patches)


def _nvidia_libraries(environment: Path) -> dict[str, str]:
    """Lends the wheel's CUDA libraries to the stock twin, so that both use the same cuDNN."""
    folders = [*map(str, sorted(environment.glob("lib/*/site-packages/nvidia/*/lib")))]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, [*folders, os.getenv("LD_LIBRARY_PATH")]))}


def find_problems(runs: Sequence[SuiteRun], patches: Sequence[PatchRecord]) -> list[str]:
    problems = [
        f"{test.name} {test.outcome} ({run.wheel} wheel, {run.device}):\n{test.detail}"
        for run in runs
        for test in run.tests
        if test.outcome != "passed"
    ]
    shown = {test.fixes for run in runs if run.wheel == "stock" for test in run.tests}
    return problems + [
        f"No test shows the stock wheel failing without {patch.name}."
        for patch in patches
        if patch.outcome is Outcome.APPLIED and patch.name not in shown
    ]
