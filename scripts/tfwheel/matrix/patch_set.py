"""A folder of someone's own patches, as far as it names a build."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Self

from pydantic import Field

from tfwheel.errors import UsageError, describe_invalid
from tfwheel.files import read_edited_text
from tfwheel.matrix.fields import Model

SETTINGS_FILE = "set.toml"
# The folders of patches/. A set of the same name could not be told from them.
OUR_SERIES = ("tensorflow", "keras", "tf_keras", "ports", "overlay", "gpu-code", "windows")
# In a version, these already mean something else.
_TAKEN_IN_VERSIONS = re.compile(r"\d*|source|keras\d+")


class _Settings(Model):
    name: str | None = None
    revision: int = Field(default=1, ge=1, strict=True)


class PatchSet(Model):
    """Its patches are named `name/FILE`, and the wheels' versions hold `name.revision`."""

    folder: Path
    name: str
    revision: int

    @classmethod
    def at(cls, folder: Path) -> Self:
        """Reads the optional set.toml. Raises UsageError if the folder cannot be a set."""
        if not folder.is_dir():
            remedy = "WITH names a folder of patches. Put a single patch in a folder of its own."
            raise UsageError(f"{folder} is not a folder.", remedy)
        folder = folder.resolve()
        path = folder / SETTINGS_FILE
        try:
            text = read_edited_text(path) if path.exists() else ""
            settings = _Settings.model_validate(tomllib.loads(text))
        except ValueError as error:
            remedy = 'It may hold name = "acme" and revision = 2.'
            raise UsageError(f"{path}: {describe_invalid(error)}", remedy) from None
        name = plain_name(settings.name or folder.name).lower()
        found = cls(folder=folder, name=name, revision=settings.revision)
        if name in OUR_SERIES or _TAKEN_IN_VERSIONS.fullmatch(found.name_in_versions):
            raise UsageError(
                f"A patch set cannot be named {settings.name or folder.name!r}: the name goes into "
                "a version, so it needs Latin letters, and must not be one that tfwheel uses.",
                f'Rename the folder, or write name = "acme" in {path}.',
            )
        return found

    @property
    def name_in_versions(self) -> str:
        return re.sub(r"[^a-z0-9]", "", self.name)

    @property
    def short_path(self) -> Path:
        """The folder, as the user would type it here."""
        here = Path.cwd()
        return self.folder.relative_to(here) if here in self.folder.parents else self.folder

    @property
    def version_part(self) -> str:
        return f"{self.name_in_versions}.{self.revision}"


def plain_name(text: str) -> str:
    """`text` with only the characters that are safe in a file name, a list and a page."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return re.sub(r"[^A-Za-z0-9_.+]+", "-", unaccented).strip("-.")
