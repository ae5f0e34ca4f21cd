"""What `verify` found, bound to the bytes that it tested."""

from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from tfwheel.files import write_atomically
from tfwheel.matrix import Model, Pin
from tfwheel.matrix.fields import OptionalNames
from tfwheel.wheel_name import WheelName


class Result(Model):
    """One test or check. `fixes` names the patch that it shows the need for."""

    name: str
    outcome: Literal["passed", "failed", "skipped"]
    fixes: str | None = None
    seconds: float = 0
    detail: str = ""


class SuiteRun(Model):
    """On the stock wheel, a test counts as passed when it fails in the way that it expects."""

    wheel: Literal["patched", "stock"]
    device: Literal["gpu", "simulated"]
    collected: int
    tests: tuple[Result, ...]

    @property
    def title(self) -> str:
        return f"{self.wheel} wheel, {'real' if self.device == 'gpu' else 'simulated'} GPU"

    def count(self, outcome: str) -> int:
        """How many of its tests had that outcome."""
        return sum(test.outcome == outcome for test in self.tests)


class Report(Model):
    """It counts only for the bytes in `wheels`, and only if it has no failure and no gap."""

    format: Literal[1] = 1
    created: str
    wheels: tuple[Pin, ...]
    device: Literal["gpu", "simulated"]
    device_name: str
    driver: str
    cudnn: str
    checks: tuple[Result, ...]
    runs: tuple[SuiteRun, ...]
    # The patches that no test shows the need for.
    untested: OptionalNames = ()

    def failures(self) -> list[str]:
        """A paragraph for each failed test or check."""
        return [
            f"{result.name} failed ({title}):\n{result.detail}"
            for title, results in self._groups()
            for result in results
            if result.outcome == "failed"
        ]

    def gaps(self) -> list[str]:
        """What a whole verification has, and this one lacks."""
        wanted = {("patched", self.device), ("patched", "simulated"), ("stock", "simulated")}
        absent = wanted - {(run.wheel, run.device) for run in self.runs}
        gaps = [f"The {wheel} wheel has no {device} run." for wheel, device in sorted(absent)]
        checked = {check.name for check in self.checks}
        gaps += [f"The {name} check did not run." for name in CHECKS if name not in checked]
        gaps += [
            f"{len(run.tests)} of {run.collected} tests ran ({run.title})."
            for run in self.runs
            if not 0 < run.collected == len(run.tests)
        ]
        return gaps + [
            f"{result.name} was skipped ({title}): {result.detail}"
            for title, results in self._groups()
            for result in results
            if result.outcome == "skipped"
        ]

    def junit(self) -> bytes:
        """The report as JUnit XML, with a suite for each run."""
        root = ElementTree.Element("testsuites", name="tfwheel verify")
        facts = {"device": self.device_name, "driver": self.driver, "cudnn": self.cudnn}
        facts |= {f"sha256:{wheel.file}": wheel.sha256 for wheel in self.wheels}
        facts |= {f"untested:{name}": "no test" for name in self.untested}
        for title, results in self._groups():
            outcomes = [result.outcome for result in results]
            counts = {"failures": outcomes.count("failed"), "skipped": outcomes.count("skipped")}
            attributes = {key: str(n) for key, n in {"tests": len(results), **counts}.items()}
            suite = ElementTree.SubElement(root, "testsuite", attributes, name=title)
            properties = ElementTree.SubElement(suite, "properties")
            for name, value in facts.items():
                ElementTree.SubElement(properties, "property", name=name, value=value)
            for result in results:
                case = ElementTree.SubElement(suite, "testcase", name=result.name, classname=title)
                case.set("time", str(result.seconds))
                if result.outcome != "passed":
                    tag = "failure" if result.outcome == "failed" else "skipped"
                    ElementTree.SubElement(case, tag).text = result.detail
        return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))

    def _groups(self) -> list[tuple[str, tuple[Result, ...]]]:
        return [("checks", self.checks), *((run.title, run.tests) for run in self.runs)]


CHECKS = ("auditwheel", "device", "kernels", "patch coverage")


def beside(wheel: Path, suffix: str) -> Path:
    """A file about one wheel, such as tensorflow-2.14.1+cu118.cudnn89.1-cp311.report.json."""
    name = WheelName.parse(wheel.name)
    return wheel.with_name(f"{name.stem}-{name.python}{suffix}")


def write_report(report: Report, wheel: Path) -> Path:
    """Writes the JSON and the JUnit files beside `wheel`. Returns the first."""
    write_atomically(beside(wheel, ".junit.xml"), report.junit())
    path = beside(wheel, ".report.json")
    write_atomically(path, report.model_dump_json(indent=2).encode() + b"\n")
    return path
