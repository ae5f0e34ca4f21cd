"""Which wheels may be published, and to which channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from tfwheel.errors import PublishError, describe_invalid
from tfwheel.files import sha256_of
from tfwheel.inspection.static import inspect_wheel, verdict
from tfwheel.manifest import Manifest, PatchRecord, read_manifest
from tfwheel.pack import Wheel
from tfwheel.report import Report, beside


class Channel(StrEnum):
    """Only a real GPU's report opens STABLE."""

    STABLE = "stable"
    STAGING = "staging"


@dataclass(frozen=True, kw_only=True)
class Release:
    """Wheels that passed the gate. The first is the one that users ask for, and pins the rest."""

    wheels: tuple[Wheel, ...]
    manifests: tuple[Manifest, ...]
    report: Report

    @property
    def manifest(self) -> Manifest:
        return self.manifests[0]

    @property
    def patches(self) -> list[PatchRecord]:
        return [patch for manifest in self.manifests for patch in manifest.patches]


def admit(paths: Sequence[Path], channel: Channel, verify_command: str = "make verify") -> Release:
    """Raises PublishError unless a whole, passing report is for these very bytes."""
    manifests = tuple(map(read_manifest, paths))
    name, path = paths[0].name, beside(paths[0], ".report.json")
    verify = f"Run `{verify_command}`"
    try:
        report = Report.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        raise PublishError(f"{name} has no report: {path} is missing.", f"{verify}.") from None
    except ValueError as error:
        problem = f"The report {path} is partial or damaged: {describe_invalid(error)[:300]}"
        raise PublishError(problem, f"{verify} again.") from None

    wheels = tuple(Wheel(path=path, sha256=sha256_of(path)) for path in paths)
    tested = {pin.file: pin.sha256 for pin in report.wheels}
    for wheel in wheels:
        if tested.get(wheel.path.name) != wheel.sha256:
            problem = f"The report is for other bytes than {wheel.path.name} ({wheel.sha256})."
            raise PublishError(problem, f"{verify} again.")
    if failures := report.failures():
        problem = f"{name} failed verification: {failures[0].splitlines()[0].rstrip(':')}."
        raise PublishError(problem, f"All {len(failures)} failures are in {path}.")
    if gaps := report.gaps():
        raise PublishError(f"The report on {name} is partial. {gaps[0]}", f"{verify} again.")
    if channel is Channel.STABLE and report.device != "gpu":
        raise PublishError(
            f"{name} was tested only on a simulated GPU, and the stable channel needs a real one.",
            f"{verify} on a machine with a GPU, or publish with CHANNEL=staging.",
        )
    # A Keras wheel has no binary. Its report says the same of the TensorFlow that it is for.
    if manifests[0].project == "tensorflow":
        found = inspect_wheel(paths[0])
        if missing := verdict(found.ops, found.gpu_kernels):
            raise PublishError(f"{name} cannot be published. {missing}", "See `tfwheel inspect`.")
    return Release(wheels=wheels, manifests=manifests, report=report)


def changed_bytes(name: str, where: str) -> PublishError:
    """The error for other bytes under a name that is published."""
    return PublishError(
        f"{where} already holds {name}, built differently. A published file never changes.",
        "Raise its `revision` in matrix.toml, and build again. If it is a patch set that changed, "
        "write a higher `revision` in the set's set.toml instead.",
    )


def yanked_already(version: str, channel: Channel, reason: str) -> PublishError:
    """The error for a new wheel of a release that is yanked."""
    return PublishError(
        f"{version} is yanked in {channel} ({reason or 'no reason given'}), so none of its "
        "wheels can be published.",
        "Raise its `revision` in matrix.toml, or undo the yank.",
    )
