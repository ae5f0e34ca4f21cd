"""What verification checks besides the regression suite."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from tfwheel import console, process
from tfwheel.cache import Cache
from tfwheel.errors import VerifyError
from tfwheel.inspection.live import ask_registries
from tfwheel.inspection.static import inspect_wheel, verdict
from tfwheel.manifest import PatchRecord, read_manifest
from tfwheel.patch.apply import Outcome
from tfwheel.report import Result, SuiteRun
from tfwheel.verify.runner import Runner
from tfwheel.wheel_name import WheelName

SIMULATED_GPU = "Simulated GPU"
# In a process of its own, which keeps its memory and its 1.4 GB of temporary files apart.
_AUDIT = """\
import pathlib, sys, tempfile
from tfwheel.compile.audit import platform_problem
tempfile.tempdir = sys.argv[2]
sys.exit(platform_problem(pathlib.Path(sys.argv[1]), sys.argv[3:]))
"""


@dataclass(frozen=True, kw_only=True)
class DeviceFacts:
    """What the tests ran on, as the report gives it."""

    name: str
    driver: str
    cudnn: str


def _result(name: str, problem: str) -> Result:
    return Result(name=name, outcome="failed" if problem else "passed", detail=problem)


def check_kernels(wheel: Path, cache: Cache) -> Result:
    """Whether the TensorFlow that users get has the CudnnRNN ops and their GPU kernels."""
    if WheelName.parse(wheel.name).platform.startswith("win"):  # No test runs that binary.
        asked = ask_registries(wheel, cache)
        return _result("kernels", verdict(asked.ops, asked.gpu_kernels))
    with console.step("Look for the ops and their GPU kernels"):
        found = inspect_wheel(wheel)
    return _result("kernels", verdict(found.ops, found.gpu_kernels))


def check_platform_tag(wheel: Path, official: Path, cache: Cache) -> Result:
    """On the binaries that we compiled. The official ones would take minutes, and are not ours."""
    if WheelName.parse(wheel.name).platform == "any":
        binaries = [pin.file for pin in read_manifest(wheel).files if not pin.file.endswith(".py")]
        return _result("auditwheel", " ".join(f"{name} is not Python." for name in binaries))
    is_repacked = read_manifest(wheel).inputs[0].sha256 == cache.sha256(official)
    with cache.scratch(f"audit-{wheel.name}") as scratch:
        provided: list[str] = []
        if is_repacked:
            wheel, provided = _only_what_was_added(wheel, official, scratch / wheel.name)
        audit = process.run([sys.executable, "-c", _AUDIT, wheel, scratch, *provided])
    return _result("auditwheel", "" if audit.ok else audit.tail(3) or f"status {audit.status}")


def _only_what_was_added(wheel: Path, official: Path, part: Path) -> tuple[Path, list[str]]:
    """A wheel of the files that `official` lacks, and the names of the libraries that it has."""
    with ZipFile(official) as original, ZipFile(wheel) as ours, ZipFile(part, "w") as archive:
        theirs = set(original.namelist())
        added = [name for name in ours.namelist() if name not in theirs and "-info/" not in name]
        for name in added:
            archive.writestr(name, ours.read(name))
        archive.writestr("tensorflow-0.dist-info/RECORD", "".join(f"{name},,\n" for name in added))
    return part, [PurePosixPath(name).name for name in theirs if ".so" in name]


def check_device(python: Path, runner: Runner) -> tuple[Result, DeviceFacts]:
    """Asks tf-rnn-doctor what the tests are about to run on."""
    doctor = runner.run([python, python.with_name("tf-rnn-doctor"), "--json"])
    try:
        report = json.loads(doctor.output[doctor.output.index("{") :])
    except ValueError:
        remedy = "With a GPU, Docker needs NVIDIA's container toolkit. ENGINE=host needs neither."
        raise VerifyError(f"Could not start the tests:\n{doctor.tail(5)}", remedy) from None
    cudnn = [entry for entry in report["libraries"] if entry["name"].startswith("libcudnn.")]
    facts = DeviceFacts(
        name=", ".join(report["gpus"]) or "none",
        driver=f"{report['driver']['release'] or runner.device}, CUDA {report['driver']['cuda']}",
        cudnn=str(cudnn[0]["version"]) if cudnn else "none",
    )
    faults = [found["cause"] for found in report["findings"] if found["severity"] == "fault"]
    if (facts.name == SIMULATED_GPU) != (runner.device == "simulated"):
        faults.append(f"The device should be {runner.device}, and is {facts.name}.")
    return _result("device", " ".join(faults)), facts


def untested_patches(runs: Sequence[SuiteRun], patches: Sequence[PatchRecord]) -> tuple[str, ...]:
    """The applied patches for which no test was run on the stock wheel."""
    shown = {test.fixes for run in runs if run.wheel == "stock" for test in run.tests}
    applied = dict.fromkeys(patch.name for patch in patches if patch.outcome is Outcome.APPLIED)
    return tuple(name for name in applied if name not in shown)


def check_coverage(runs: Sequence[SuiteRun], patches: Sequence[PatchRecord]) -> Result:
    """Fails unless each of `patches` that is applied has a test."""
    names = untested_patches(runs, patches)
    problems = [f"No test shows the stock wheel failing without {name}." for name in names]
    return _result("patch coverage", " ".join(problems))
