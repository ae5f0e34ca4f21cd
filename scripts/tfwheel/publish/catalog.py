"""What one stack's folder of an index holds. Its pages are made from this alone."""

import re
from collections.abc import Sequence
from email.parser import BytesHeaderParser
from typing import Literal

from tfwheel.files import sha256_of
from tfwheel.manifest import Manifest, read_dist_info
from tfwheel.matrix import Model, Pin
from tfwheel.matrix.fields import OptionalNames
from tfwheel.pack import Wheel
from tfwheel.wheel_name import WheelName

CATALOG = "catalog.json"


class File(Pin):
    """A published wheel, and the device that it was tested on."""

    metadata_sha256: str
    requires_python: str | None
    device: Literal["gpu", "simulated"]
    device_name: str

    @property
    def project(self) -> str:
        return WheelName.parse(self.file).project


class Patch(Model):
    """A patch as an index lists it."""

    name: str
    subject: str
    outcome: str
    sha256: str


class Entry(Model):
    """One release: every Python's wheel of that version, and the Keras wheels that go with it.

    Several releases may list one Keras wheel.
    """

    version: str
    requirement: str
    patches: tuple[Patch, ...]
    files: tuple[File, ...]
    yanked: str | None = None
    untested: OptionalNames = ()

    @property
    def project(self) -> str:
        """That of the wheel which users ask for."""
        return re.split(r"[\[=]", self.requirement)[0]


class Catalog(Model):
    """The releases of one channel and stack."""

    format: Literal[1] = 1
    releases: tuple[Entry, ...] = ()

    def find(self, version: str) -> Entry | None:
        """The release of this whole version, or None."""
        return next((entry for entry in self.releases if entry.version == version), None)

    def files(self) -> dict[str, File]:
        """Every listed wheel, by its name."""
        return {file.file: file for entry in self.releases for file in entry.files}

    def yanked_files(self) -> dict[str, str]:
        """With the reason. A wheel that another release still needs is not yanked."""
        needed = {file.file for each in self.releases if each.yanked is None for file in each.files}
        return {
            file.file: entry.yanked
            for entry in self.releases
            for file in entry.files
            if entry.yanked is not None and file.file not in needed
        }

    def with_entry(self, entry: Entry) -> "Catalog":
        """A copy in which `entry` is added, or replaces the one of its version."""
        others = (other for other in self.releases if other.version != entry.version)
        return Catalog(releases=(*others, entry))


def entry_for(manifests: Sequence[Manifest]) -> Entry:
    """With no files yet. The first manifest is that of the wheel that users ask for."""
    fields = set(Patch.model_fields)
    records = (patch for manifest in manifests for patch in manifest.patches)
    return Entry(
        version=manifests[0].version,
        requirement=manifests[0].requirement,
        patches=tuple(Patch(**record.model_dump(include=fields)) for record in records),
        files=(),
    )


def file_for(wheel: Wheel, device: Literal["gpu", "simulated"], device_name: str) -> File:
    """The catalog's record of `wheel`, from its own metadata."""
    metadata = read_dist_info(wheel.path, "METADATA")
    return File(
        file=wheel.path.name,
        sha256=wheel.sha256,
        metadata_sha256=sha256_of(metadata),
        requires_python=BytesHeaderParser().parsebytes(metadata)["Requires-Python"],
        device=device,
        device_name=device_name,
    )
