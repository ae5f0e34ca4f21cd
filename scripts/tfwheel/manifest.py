"""The record inside each wheel of what it was made from."""

from pathlib import Path
from typing import Literal
from zipfile import BadZipFile, ZipFile

from tfwheel.errors import UsageError, describe_invalid
from tfwheel.matrix import Model, Pin
from tfwheel.patch.apply import Outcome

# Inside the wheel's .dist-info folder.
MANIFEST_PATH = "tfwheel/manifest.json"


class PatchRecord(Model):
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
    stem = "-".join(wheel.name.split("-")[:2])
    try:
        with ZipFile(wheel) as archive:
            return archive.read(f"{stem}.dist-info/{name}")
    except (BadZipFile, KeyError):
        problem = f"{wheel} is damaged, or is not a wheel that tfwheel built."
        raise UsageError(problem, "Build it again with `make wheel`.") from None


def read_manifest(wheel: Path) -> Manifest:
    return parse_manifest(read_dist_info(wheel, MANIFEST_PATH), wheel)


def parse_manifest(text: str | bytes, wheel: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(text)
    except ValueError as error:
        problem = f"The manifest in {wheel} cannot be read: {describe_invalid(error)[:300]}"
        raise UsageError(problem, "If a newer tfwheel built it, upgrade.") from None
