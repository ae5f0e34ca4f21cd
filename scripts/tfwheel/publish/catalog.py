"""What one stack's folder of an index holds. Its pages are made from this alone."""

from pathlib import Path
from typing import Literal

from tfwheel.errors import PublishError, describe_invalid
from tfwheel.matrix import Model, Pin

CATALOG = "catalog.json"


class File(Pin):
    metadata_sha256: str
    requires_python: str | None
    device: Literal["gpu", "simulated"]
    device_name: str

    @property
    def project(self) -> str:
        return self.file.partition("-")[0]


class Patch(Model):
    name: str
    subject: str
    outcome: str
    sha256: str


class Entry(Model):
    """One release: every Python's TensorFlow of that version, and their Keras."""

    version: str
    requirement: str
    patches: tuple[Patch, ...]
    files: tuple[File, ...]
    yanked: str | None = None


class Catalog(Model):
    format: Literal[1] = 1
    releases: tuple[Entry, ...] = ()

    def find(self, version: str) -> Entry | None:
        return next((entry for entry in self.releases if entry.version == version), None)

    def with_entry(self, entry: Entry) -> "Catalog":
        others = (other for other in self.releases if other.version != entry.version)
        return Catalog(releases=(*others, entry))


def read_catalog(folder: Path) -> Catalog:
    try:
        return Catalog.model_validate_json((folder / CATALOG).read_bytes())
    except FileNotFoundError:
        if not (folder / "simple").exists():
            return Catalog()
        problem = f"{folder / CATALOG} is missing, though there are pages beside it."
    except ValueError as error:
        problem = f"{folder / CATALOG} cannot be read: {describe_invalid(error)[:300]}"
    raise PublishError(problem, "Restore it from a backup. If a newer tfwheel wrote it, upgrade.")
