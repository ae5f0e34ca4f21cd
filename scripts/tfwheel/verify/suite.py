"""One pytest run of tests/regression, and its results."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from tfwheel import console, process, resources
from tfwheel.matrix import Model

MAX_WORKERS = 4
# Settings of the caller's that would change what is tested.
_FOREIGN = re.compile(r"PYTHON|PYTEST|TF_|TFWHEEL_|SIMGPU_|KERAS_|XLA_|LD_PRELOAD$")


class TestResult(Model):
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    fixes: str | None = None
    seconds: float
    detail: str = ""


class SuiteRun(Model):
    """On the stock wheel, a test counts as passed when it fails in the way that it expects."""

    wheel: Literal["patched", "stock"]
    device: Literal["gpu", "simulated"]
    complete: bool
    tests: tuple[TestResult, ...]

    def count(self, outcome: str) -> int:
        return sum(test.outcome == outcome for test in self.tests)


def run_suite(
    python: Path,
    *,
    wheel: Literal["patched", "stock"],
    device: Literal["gpu", "simulated"],
    options: Sequence[str],
    environment: Mapping[str, str],
    scratch: Path,
) -> SuiteRun:
    junit = scratch / f"{wheel}-{device}.xml"
    argv: list[str | Path] = [
        python,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        resources.REGRESSION_SUITE,
    ]
    argv += [f"--device={device}", f"--junitxml={junit}", f"--basetemp={junit.with_suffix('')}"]
    argv += [f"--numprocesses={min(process.usable_cores(), MAX_WORKERS)}", "--dist=worksteal"]
    argv += [*options, *(["--stock"] if wheel == "stock" else [])]
    env = {key: value for key, value in os.environ.items() if not _FOREIGN.match(key)}
    env |= {"PYTHONUNBUFFERED": "1", "KERAS_HOME": str(scratch), **environment}

    def show_progress(line: str) -> None:
        if re.fullmatch(r"[.FEsx]+ +\[ *\d+%\]", line):
            console.note(f"    {line}")

    finished = process.run(argv, cwd=scratch, env=env, on_line=show_progress)
    tests = _read_junit(junit) if junit.exists() else []
    # 1 means that tests failed; anything higher, that pytest itself did.
    complete = finished.status in (0, 1) and bool(tests)
    if not complete:
        tests.append(TestResult(name="pytest", outcome="failed", seconds=0, detail=finished.tail()))
    return SuiteRun(wheel=wheel, device=device, complete=complete, tests=tuple(tests))


def _read_junit(path: Path) -> list[TestResult]:
    results = []
    for case in ElementTree.parse(path).iter("testcase"):
        problem = next((child for child in case if child.tag in ("failure", "error")), None)
        skip = case.find("skipped")
        cause = problem if problem is not None else skip
        fixes = case.find("properties/property[@name='fixes']")
        results.append(
            TestResult(
                name=f"{case.get('classname')}::{case.get('name')}",
                outcome="passed" if cause is None else "skipped" if cause is skip else "failed",
                fixes=None if fixes is None else fixes.get("value"),
                seconds=float(case.get("time", 0)),
                detail="" if cause is None else cause.text or cause.get("message", ""),
            )
        )
    return sorted(results, key=lambda result: result.name)
