"""The kinds of value that a matrix is made of."""

from pathlib import PurePosixPath
from typing import Annotated, Self

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tfwheel.wheel_name import WheelName


def _version_range(text: str) -> str:
    SpecifierSet(text)
    return text


def _requirement(text: str) -> str:
    Requirement(text)
    return text


def _relative_path(text: str) -> str:
    if not text or text.startswith("/") or ".." in PurePosixPath(text).parts:
        raise ValueError("must be a relative path without '..'")
    return text


Sha256 = Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]
MajorMinor = Annotated[str, Field(pattern=r"^\d+\.\d+$")]
Release = Annotated[str, Field(pattern=r"^\d+(\.\d+)*$")]
RelativePath = Annotated[str, AfterValidator(_relative_path)]
RequirementText = Annotated[str, AfterValidator(_requirement)]
# Not written when empty, so that a file which has no use for it is the same as before.
OptionalNames = Annotated[tuple[str, ...], Field(exclude_if=lambda names: not names)]
VersionRange = Annotated[str, AfterValidator(_version_range)]


class Model(BaseModel):
    """An immutable record that refuses fields which it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Pin(Model):
    """A file, and the digest that it must have."""

    file: RelativePath
    sha256: Sha256

    @property
    def name(self) -> str:
        return PurePosixPath(self.file).name


class WheelPin(Pin):
    """A pin whose file name is that of a wheel."""

    @model_validator(mode="after")
    def _names_a_wheel(self) -> Self:
        WheelName.parse(self.name)
        return self

    @property
    def project(self) -> str:
        return WheelName.parse(self.name).project

    @property
    def version(self) -> str:
        return WheelName.parse(self.name).version
