"""What a matrix pins besides the packages: the source, the compiler and Bazel."""

from pydantic import Field

from tfwheel.matrix.fields import MajorMinor, Model, Pin, RelativePath, Release, Sha256, WheelPin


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
