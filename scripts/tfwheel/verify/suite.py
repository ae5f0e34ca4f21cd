"""One pytest run of tests/regression, and its results."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from tfwheel import console, process, resources
from tfwheel.manifest import PatchRecord
from tfwheel.patch.apply import Outcome
from tfwheel.report import Result, SuiteRun
from tfwheel.verify.runner import Runner

MAX_WORKERS = 4
KERAS_ONLY = "--keras-only"
_NO_TEST_RAN = 5  # pytest's exit status.


def suite_options(patches: Sequence[PatchRecord]) -> list[str]:
    """What tells the suite which of its tests are for these patches."""

    def names(outcome: Outcome) -> str:
        return ",".join(patch.name for patch in patches if patch.outcome is outcome)

    return [f"--patches={names(Outcome.APPLIED)}", f"--upstream={names(Outcome.ALREADY_PRESENT)}"]


def run_suite(
    python: Path,
    wheel: Literal["patched", "stock"],
    runner: Runner,
    options: Sequence[str],
    *,
    tests: Path = resources.REGRESSION_SUITE,
    may_be_empty: bool = False,
) -> SuiteRun:
    """Runs the folder `tests` under `python`. If pytest itself fails, that is a failed test."""
    folder = runner.scratch / f"{wheel}-{runner.device}"
    junit, count = folder.with_suffix(".xml"), folder.with_suffix(".count")
    for earlier in (junit, count):
        earlier.unlink(missing_ok=True)
    argv: list[str | Path] = [python, "-m", "pytest", "-q", "--tb=short"]
    argv += [tests, f"--device={runner.device}", f"--basetemp={folder}"]
    argv += [f"--junitxml={junit}", f"--count-into={count}", "--dist=worksteal"]
    argv += [f"--numprocesses={min(process.usable_cores(), MAX_WORKERS)}"]
    argv += [*options, *(["--stock"] if wheel == "stock" else [])]

    def show_progress(line: str) -> None:
        if re.fullmatch(r"[.FEsx]+ +\[ *\d+%\]", line):
            console.note(f"    {line}")

    finished = runner.run(argv, show_progress)
    results = _read_junit(junit) if junit.exists() else []
    is_empty = may_be_empty and finished.status == _NO_TEST_RAN
    # 1 means that tests failed; anything higher, that pytest itself did.
    if not is_empty and (finished.status not in (0, 1) or not results):
        results.append(Result(name="pytest", outcome="failed", detail=finished.tail()))
    collected = int(count.read_text()) if count.exists() else 0
    return SuiteRun(wheel=wheel, device=runner.device, collected=collected, tests=tuple(results))


def run_with_tf_keras(
    python: Path, wheel: Literal["patched", "stock"], runner: Runner, options: Sequence[str]
) -> SuiteRun:
    """The Keras tests again, with tf_keras as tf.keras."""
    legacy = replace(runner, settings={**runner.settings, "TF_USE_LEGACY_KERAS": "1"})
    return prefixed("tf_keras", run_suite(python, wheel, legacy, [*options, KERAS_ONLY]))


def prefixed(prefix: str, run: SuiteRun) -> SuiteRun:
    """`run` with `prefix::` before each test's name."""
    tests = (test.model_copy(update={"name": f"{prefix}::{test.name}"}) for test in run.tests)
    return run.model_copy(update={"tests": tuple(tests)})


def joined(first: SuiteRun, second: SuiteRun) -> SuiteRun:
    """Two runs on one wheel and device, as one."""
    both = {"collected": first.collected + second.collected, "tests": first.tests + second.tests}
    return first.model_copy(update=both)


def _read_junit(path: Path) -> list[Result]:
    results = []
    for case in ElementTree.parse(path).iter("testcase"):
        problem = next((child for child in case if child.tag in ("failure", "error")), None)
        skip = case.find("skipped")
        cause = problem if problem is not None else skip
        fixes = case.find("properties/property[@name='fixes']")
        results.append(
            Result(
                name=f"{case.get('classname')}::{case.get('name')}",
                outcome="passed" if cause is None else "skipped" if cause is skip else "failed",
                fixes=None if fixes is None else fixes.get("value"),
                seconds=float(case.get("time", 0)),
                detail="" if cause is None else cause.text or cause.get("message", ""),
            )
        )
    return sorted(results, key=lambda result: result.name)
