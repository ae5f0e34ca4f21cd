"""The official wheels that we patch, and the stacks that they are published in."""

import re
from typing import Self

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import Field, model_validator

from tfwheel.matrix.fields import (
    MajorMinor,
    Model,
    RelativePath,
    Release,
    RequirementText,
    VersionRange,
    WheelPin,
)

DOCTOR = "tf_rnn_doctor"
# Its name in a Keras wheel that our TensorFlow may be beside, so that neither removes the other's.
DOCTOR_IN_KERAS = "keras_rnn_doctor"


class CompileOptions(Model):
    """How the official wheel was compiled, as far as our library must match it."""

    sources: tuple[RelativePath, ...] = Field(min_length=1)
    abi: tuple[str, ...]
    flags: tuple[str, ...] = ()
    includes: tuple[RelativePath, ...] = ()
    libraries: tuple[RelativePath, ...] = Field(min_length=1)
    cudnn_headers: WheelPin | None = None
    # For a patch set's kernels: the defines that choose which ones the official build registers.
    kernel_flags: tuple[str, ...] = ("-DINTEL_MKL", "-DMLIR_GENERATED_GPU_KERNELS_ENABLED")

    @property
    def cudnn(self) -> str:
        """The oldest cuDNN that the wheel accepts, which is the one that it was compiled for."""
        if self.cudnn_headers:
            return ".".join(self.cudnn_headers.version.split(".")[:2])
        return ".".join(re.findall(r"-DTFWHEEL_CUDNN_M\w+=(\d+)", " ".join(self.flags)))


class Keras(WheelPin):
    """A release of keras or of tf_keras. One wheel serves every Python."""

    revision: int = Field(ge=1)
    requires_python: VersionRange = ""
    require: tuple[RequirementText, ...] = ()
    drop: tuple[str, ...] = ()
    verified: bool = True

    @property
    def is_keras_3(self) -> bool:
        """Keras 2 and tf_keras are each tied to one TensorFlow, and Keras 3 is not."""
        return Version(self.version).major >= 3

    @property
    def wheel(self) -> WheelPin:
        return WheelPin(file=self.file, sha256=self.sha256)

    def runs_on(self, python: str) -> bool:
        """Whether this release supports a Python such as "3.11"."""
        return python in SpecifierSet(self.requires_python)


class TensorFlow(Model):
    """A release of tensorflow, with a wheel for each Python."""

    version: Release
    stack: str
    revision: int = Field(ge=1)
    python: MajorMinor
    wheels: dict[MajorMinor, WheelPin]
    compile: CompileOptions
    # The one that it pins unless another is asked for. Absent where it bundles Keras.
    keras: Keras | None = None
    accepts_keras: VersionRange = ""
    tf_keras: Keras | None = None
    # The libraries that hold PTX which no GPU after Hopper may compile.
    hopper_only: tuple[RelativePath, ...] = ()
    require: tuple[RequirementText, ...] = ()
    drop: tuple[str, ...] = ()
    verified: bool = True

    @model_validator(mode="after")
    def _has_its_default_python(self) -> Self:
        if self.python not in self.wheels:
            raise ValueError(f"wheels has no entry for python = {self.python!r}")
        return self

    @property
    def project(self) -> str:
        return "tensorflow"

    @property
    def pythons(self) -> list[str]:
        return sorted(self.wheels, key=Version)

    def accepts(self, keras: Keras) -> bool:
        """Whether this release may be built to pin `keras`."""
        in_range = self.accepts_keras and keras.version in SpecifierSet(self.accepts_keras)
        return keras == self.keras or bool(in_range)


Package = TensorFlow | Keras


class OtherPlatform(Model):
    """A platform that we cannot compile for. Its users keep their official TensorFlow."""

    name: str = Field(pattern=r"^[a-z]+$")
    official: WheelPin
    # The Linux build of the same release, which the tests run on.
    tensorflow: TensorFlow
    # For the Keras wheel, which is all that these users install.
    require: tuple[RequirementText, ...] = ()
    drop: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_a_keras_wheel(self) -> Self:
        if self.tensorflow.keras is None:
            raise ValueError(f"{self.name} needs a release that has `keras`")
        return self


class Stack(Model):
    """A CUDA and cuDNN pair. It names a folder and an index, which hold many releases."""

    cuda: MajorMinor
    cudnn: Release
    # The release of TensorFlow that CUDA= means by itself.
    selects: Release
    serves: tuple[MajorMinor, ...] = ()
    runtime: tuple[str, ...] = ()
    platform: OtherPlatform | None = None
    # Keeps the wheels of another route apart.
    suffix: str = ""

    @property
    def name(self) -> str:
        second = self.platform.name if self.platform else f"cudnn{self.cudnn}"
        return "-".join(filter(None, [f"cu{self.cuda}", second, self.suffix])).replace(".", "")

    @property
    def selector(self) -> str:
        """What to give as CUDA."""
        return f"{self.cuda}-{self.platform.name}" if self.platform else self.cuda

    def __str__(self) -> str:
        return f"CUDA {self.selector}, cuDNN {self.cudnn}, TensorFlow {self.selects}"
