"""The record inside each wheel of what it was made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile, ZipFile

from tfwheel.errors import UsageError, describe_invalid
from tfwheel.matrix import Model, Pin
from tfwheel.patch.apply import Outcome
from tfwheel.patch.series import parse_patch
from tfwheel.wheel_name import WheelName

# Inside the wheel's .dist-info folder.
MANIFEST_PATH = "tfwheel/manifest.json"
PATCHES_PATH = "tfwheel/patches"


class PatchRecord(Model):
    """A patch as a wheel records it. `sha256` is that of the copy in the wheel."""

    name: str
    subject: str
    reason: str
    bug: str | None
    outcome: Outcome
    sha256: str


class Manifest(Model):
    """Holds no date, path or engine, so that every build gives the same bytes."""

    format: Literal[1] = 1
    project: str
    version: str
    requirement: str  # What to give pip.
    stack: str
    cuda: str
    cudnn: str
    inputs: tuple[Pin, ...]  # The first is what this wheel is a changed copy of.
    patches: tuple[PatchRecord, ...]
    commands: tuple[tuple[str, ...], ...]
    files: tuple[Pin, ...]


def read_dist_info(wheel: Path, name: str) -> bytes:
    """A file of the wheel's .dist-info folder. Raises UsageError if it is not there."""
    try:
        with ZipFile(wheel) as archive:
            return archive.read(f"{WheelName.parse(wheel.name).stem}.dist-info/{name}")
    except (BadZipFile, KeyError, ValueError):
        problem = f"{wheel} is damaged, or is not a wheel that tfwheel built."
        raise UsageError(problem, "Build it again with `make wheel`.") from None


def read_manifest(wheel: Path) -> Manifest:
    """The manifest of one of our wheels. Raises UsageError for any other file."""
    return parse_manifest(read_dist_info(wheel, MANIFEST_PATH), wheel)


def read_fixes(wheels: Sequence[Path]) -> list[PatchRecord]:
    """The patches that the wheels record, less the ports that only let the kernel compile."""

    def is_fix(wheel: Path, record: PatchRecord) -> bool:
        name = f"{PATCHES_PATH}/{record.name}.patch"
        return parse_patch(read_dist_info(wheel, name).decode(), Path(name)).is_fix

    return [
        record
        for wheel in wheels
        for record in read_manifest(wheel).patches
        if is_fix(wheel, record)
    ]


def parse_manifest(text: str | bytes, wheel: Path) -> Manifest:
    """Raises UsageError, naming `wheel`, if `text` is not a manifest that we know."""
    try:
        return Manifest.model_validate_json(text)
    except ValueError as error:
        problem = f"The manifest in {wheel} cannot be read: {describe_invalid(error)[:300]}"
        raise UsageError(problem, "If a newer tfwheel built it, upgrade.") from None
