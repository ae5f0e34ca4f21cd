"""The verify stage: the regression suite, against the installed wheels and against stock."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.compile.engine import Engine
from tfwheel.errors import VerifyError
from tfwheel.fetch import Inputs
from tfwheel.manifest import read_fixes
from tfwheel.matrix import Pin, Target
from tfwheel.process import in_parallel
from tfwheel.report import Report, Result, SuiteRun
from tfwheel.verify.checks import (
    check_coverage,
    check_device,
    check_kernels,
    check_platform_tag,
    untested_patches,
)
from tfwheel.verify.runner import Runner
from tfwheel.verify.sets import has_tests, run_set_tests
from tfwheel.verify.suite import KERAS_ONLY, joined, run_suite, run_with_tf_keras, suite_options
from tfwheel.verify.testbed import Testbed, set_up


def _run_suites(target: Target, bed: Testbed, options: Sequence[str]) -> list[SuiteRun]:
    def run(title: str, wheel: Literal["patched", "stock"], runner: Runner) -> SuiteRun:
        python = bed.ours if wheel == "patched" else bed.stock
        with console.step(title):
            main = run_suite(python, wheel, runner, [*options, *[KERAS_ONLY] * target.keras_alone])
        if target.tensorflow.tf_keras in target.packages:
            with console.step(f"{title}, with tf_keras"):
                main = joined(main, run_with_tf_keras(python, wheel, runner, options))
        for each in filter(has_tests, target.sets):
            with console.step(f"{title}, with the tests of {each.name}"):
                main = joined(main, run_set_tests(each, python, wheel, runner, options))
        return main

    return [
        *([run("Test our wheel on the GPU", "patched", bed.gpu)] if bed.gpu else []),
        run("Test our wheel on the simulated GPU", "patched", bed.simulated),
        run("Show the faults on the stock wheel, on the simulated GPU", "stock", bed.simulated),
    ]


def verify(
    target: Target,
    wheels: Sequence[Path],
    inputs: Inputs,
    *,
    real_gpu: bool,
    engine: Engine,
    cache: Cache,
) -> Report:
    """Tests `wheels`, as `build` returned them. A failed test is in the report, not raised."""

    def digests() -> tuple[Pin, ...]:
        return tuple(Pin(file=wheel.name, sha256=cache.sha256(wheel)) for wheel in wheels)

    tested = digests()
    patches = read_fixes(wheels)
    options = suite_options(patches)

    def audit() -> Result:
        with console.step("Check the wheel with auditwheel"):
            return check_platform_tag(wheels[0], inputs.official_wheel, cache)

    with set_up(target, wheels, inputs, real_gpu=real_gpu, engine=engine, cache=cache) as bed:
        device, facts = check_device(bed.ours, bed.gpu or bed.simulated)
        kernels = check_kernels(bed.users_tensorflow, cache)
        # Side by side, because on a source build auditwheel keeps one core busy for minutes.
        results: list[Any] = in_parallel([audit, lambda: _run_suites(target, bed, options)])
        platform_tag, runs = results
    if digests() != tested:
        raise VerifyError("A wheel was rebuilt while it was being tested.", "Verify it again.")
    # Ours must each have a test. A set's are only named.
    prefixes = tuple(f"{each.name}/" for each in target.sets)
    ours = [patch for patch in patches if not patch.name.startswith(prefixes)]
    return Report(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        wheels=tested,
        device="gpu" if real_gpu else "simulated",
        device_name=facts.name,
        driver=facts.driver,
        cudnn=facts.cudnn,
        checks=(platform_tag, device, kernels, check_coverage(runs, ours)),
        runs=tuple(runs),
        untested=untested_patches(runs, patches),
    )
