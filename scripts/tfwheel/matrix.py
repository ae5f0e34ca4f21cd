"""matrix.toml: the rows that can be built, and their pinned inputs."""

import re
import tomllib
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename
from packaging.version import Version
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tfwheel.errors import UsageError, describe_invalid
from tfwheel.files import read_edited_text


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


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Pin(Model):
    file: RelativePath
    sha256: Sha256

    @property
    def name(self) -> str:
        return PurePosixPath(self.file).name


class WheelPin(Pin):
    @model_validator(mode="after")
    def _names_a_wheel(self) -> Self:
        parse_wheel_filename(self.file)
        return self

    @property
    def version(self) -> str:
        return self.name.split("-")[1]


class Source(Model):
    tensorflow: Release
    debian: Pin
    upstream: str
    files: dict[RelativePath, Sha256]


class Toolchain(Model):
    packages: tuple[Pin, ...]


class CompileOptions(Model):
    sources: tuple[RelativePath, ...] = Field(min_length=1)
    abi: tuple[str, ...]
    flags: tuple[str, ...]
    includes: tuple[RelativePath, ...]
    libraries: tuple[RelativePath, ...] = Field(min_length=1)


class Row(Model):
    cuda: MajorMinor
    cudnn: Release
    tensorflow: Release
    revision: int = Field(ge=1)
    python: MajorMinor
    wheels: dict[MajorMinor, WheelPin]
    keras: WheelPin
    cudnn_headers: WheelPin
    require: tuple[Annotated[str, AfterValidator(_requirement)], ...] = ()
    drop: tuple[str, ...] = ()
    compile: CompileOptions

    @model_validator(mode="after")
    def _has_its_default_python(self) -> Self:
        if self.python not in self.wheels:
            raise ValueError(f"wheels has no entry for python = {self.python!r}")
        return self

    @property
    def stack(self) -> str:
        return f"cu{self.cuda}-cudnn{self.cudnn}".replace(".", "")

    @property
    def local_version(self) -> str:
        return f"{self.stack.replace('-', '.')}.{self.revision}"

    @property
    def version(self) -> str:
        return f"{self.tensorflow}+{self.local_version}"

    def __str__(self) -> str:
        return f"CUDA {self.cuda}, cuDNN {self.cudnn}, TensorFlow {self.tensorflow}"


class Matrix(Model):
    format: Literal[1]
    default: MajorMinor
    source: Source
    toolchain: Toolchain
    rows: tuple[Row, ...] = Field(alias="row", min_length=1)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({row.stack for row in self.rows}) != len(self.rows):
            raise ValueError("two rows have the same cuda and cudnn")
        if all(row.cuda != self.default for row in self.rows):
            raise ValueError(f"no row has the default CUDA, {self.default}")
        for row in self.rows:
            for name in set(row.compile.sources) - set(self.source.files):
                raise ValueError(f"row {row.cuda} compiles {name}, which source.files lacks")
        return self

    def select(self, cuda: str | None = None, cudnn: str | None = None) -> Row:
        """The row that a user means. A bare major version means its newest row."""
        wanted = _version_prefix(cuda or self.default)
        rows = [row for row in self.rows if wanted and _agree(row.cuda, wanted)]
        if not rows:
            raise UsageError(f"No row builds for CUDA {cuda!r}.", self._choices())
        if cudnn:
            wanted = _version_prefix(cudnn)
            rows = [row for row in rows if wanted and _agree(row.cudnn, wanted)]
        if not rows:
            problem = f"No row pairs CUDA {cuda or self.default} with cuDNN {cudnn!r}."
            raise UsageError(problem, self._choices())
        return max(rows, key=lambda row: (Version(row.cuda), Version(row.cudnn)))

    def _choices(self) -> str:
        return "\n".join(["The rows are:", *(f"  {row}" for row in self.rows)])


def _version_prefix(text: str) -> tuple[int, ...] | None:
    text = text.strip().lower()
    # cu118 and cudnn89 leave out the dot before the last digit.
    text = re.sub(r"^(?:cu(\d\d)|cudnn(\d))(\d)$", r"\1\2.\3", text)
    match = re.fullmatch(r"(?:cudnn|cuda|cu|v)?(\d{1,4}(?:\.\d{1,4})*)(?:\.[x*])*", text)
    return tuple(map(int, match[1].split("."))) if match else None


def _agree(version: str, wanted: tuple[int, ...]) -> bool:
    return all(a == b for a, b in zip(Version(version).release, wanted, strict=False))


def load_matrix(path: Path) -> Matrix:
    try:
        return Matrix.model_validate(tomllib.loads(read_edited_text(path)))
    except ValueError as error:
        problem = f"{path} is not a valid matrix: {describe_invalid(error)}"
        raise UsageError(problem, "docs/matrix.md describes each field.") from None


class Target(Model):
    """One wheel to build: a row and a Python."""

    matrix: Matrix
    row: Row
    python: str

    @classmethod
    def select(
        cls,
        matrix: Matrix,
        cuda: str | None = None,
        cudnn: str | None = None,
        python: str | None = None,
    ) -> Self:
        row = matrix.select(cuda, cudnn)
        if python and python not in row.wheels:
            choices = ", ".join(sorted(row.wheels, key=Version))
            raise UsageError(f"{row} has no wheel for Python {python!r}.", f"Choose {choices}.")
        return cls(matrix=matrix, row=row, python=python or row.python)

    @property
    def official_wheel(self) -> WheelPin:
        return self.row.wheels[self.python]

    @property
    def repacked(self) -> list[WheelPin]:
        """The official wheels that this target's are made from."""
        return [self.official_wheel, self.row.keras]
