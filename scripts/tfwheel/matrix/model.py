"""What matrix.toml may hold."""

import tomllib
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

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
    upstream_sha256: Sha256
    files: dict[RelativePath, Sha256]


class Toolchain(Model):
    packages: tuple[Pin, ...]


class Program(Model):
    version: Release
    sha256: Sha256

    def pin(self, name: str) -> Pin:
        return Pin(file=f"{name}-{self.version}", sha256=self.sha256)


class SourceBuild(Model):
    cuda: MajorMinor
    cudnn: MajorMinor
    python: MajorMinor
    archs: str = ""


class FromSource(Model):
    bazelisk: Program
    bazel: Program
    platform: str
    images: dict[MajorMinor, str] = Field(min_length=1)
    cudnn: dict[MajorMinor, WheelPin] = Field(min_length=1)
    release: tuple[SourceBuild, ...] = ()


class CompileOptions(Model):
    sources: tuple[RelativePath, ...] = Field(min_length=1)
    abi: tuple[str, ...]
    flags: tuple[str, ...] = ()
    includes: tuple[RelativePath, ...] = ()
    libraries: tuple[RelativePath, ...] = Field(min_length=1)
    cudnn_headers: WheelPin | None = None


class Row(Model):
    cuda: MajorMinor
    cudnn: Release
    tensorflow: Release
    revision: int = Field(ge=1)
    python: MajorMinor
    wheels: dict[MajorMinor, WheelPin]
    keras: WheelPin | None = None
    # The official Windows wheel. Such a row is only a Keras wheel, tested beside `wheels`.
    windows: WheelPin | None = None
    serves: tuple[MajorMinor, ...] = ()
    runtime: tuple[str, ...] = ()
    require: tuple[Annotated[str, AfterValidator(_requirement)], ...] = ()
    drop: tuple[str, ...] = ()
    compile: CompileOptions

    @model_validator(mode="after")
    def _has_its_default_python(self) -> Self:
        if self.python not in self.wheels:
            raise ValueError(f"wheels has no entry for python = {self.python!r}")
        if self.windows and not self.keras:
            raise ValueError("a row with `windows` needs `keras`")
        return self

    @property
    def has_keras_3(self) -> bool:
        return self.keras is not None and Version(self.keras.version).major >= 3

    @property
    def selector(self) -> str:
        """What to give as CUDA."""
        return f"{self.cuda}-windows" if self.windows else self.cuda

    @property
    def stack(self) -> str:
        suffix = "windows" if self.windows else f"cudnn{self.cudnn}"
        return f"cu{self.cuda}-{suffix}".replace(".", "")

    @property
    def local_version(self) -> str:
        return f"{self.stack.replace('-', '.')}.{self.revision}"

    @property
    def version(self) -> str:
        return f"{self.tensorflow}+{self.local_version}"

    def __str__(self) -> str:
        return f"CUDA {self.selector}, cuDNN {self.cudnn}, TensorFlow {self.tensorflow}"


class SourceRow(Row):
    """The base row, for another CUDA or cuDNN and built from source."""

    @property
    def stack(self) -> str:
        return f"{super().stack}-source"


class Matrix(Model):
    format: Literal[1]
    default: MajorMinor
    source: Source
    toolchain: Toolchain
    from_source: FromSource
    rows: tuple[Row, ...] = Field(alias="row", min_length=1)
    unserved: dict[MajorMinor, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _look_up_compile_options(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("row"), list):
            named = data.pop("compile", {})
            for row in data["row"]:
                if isinstance(row, dict) and isinstance(name := row.get("compile"), str):
                    if not isinstance(named, dict) or name not in named:
                        raise ValueError(f'there is no [compile."{name}"] table')
                    row["compile"] = named[name]
        return data

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({row.stack for row in self.rows}) != len(self.rows):
            raise ValueError("two rows have the same cuda and cudnn")
        if all(row.cuda != self.default for row in self.rows):
            raise ValueError(f"no row has the default CUDA, {self.default}")
        if all(row.tensorflow != self.source.tensorflow for row in self.rows):
            raise ValueError(f"no row is for the source's release, {self.source.tensorflow}")
        for row in self.rows:
            for name in set(row.compile.sources) - set(self.source.files):
                raise ValueError(f"row {row.cuda} compiles {name}, which source.files lacks")
        return self

    @property
    def base_row(self) -> Row:
        """The row of the release whose source is compiled."""
        return next(row for row in self.rows if row.tensorflow == self.source.tensorflow)


def parse_matrix(text: str, path: Path) -> Matrix:
    try:
        return Matrix.model_validate(tomllib.loads(text))
    except ValueError as error:
        problem = f"{path} is not a valid matrix: {describe_invalid(error)}"
        remedy = "docs/matrix.md describes each field. `tfwheel matrix --pin` fills in wheels."
        raise UsageError(problem, remedy) from None


def load_matrix(path: Path) -> Matrix:
    return parse_matrix(read_edited_text(path), path)
