"""What a matrix pins besides the packages: the source, the compiler and Bazel."""

from pydantic import Field

from tfwheel.matrix.fields import MajorMinor, Model, Pin, RelativePath, Release, Sha256, WheelPin


class Source(Model):
    """The release whose kernel we patch: its two archives, and each compiled file's digest."""

    tensorflow: Release
    debian: Pin
    upstream: str
    upstream_sha256: Sha256
    files: dict[RelativePath, Sha256]


class Toolchain(Model):
    """The conda packages that make up the compiler."""

    packages: tuple[Pin, ...]


class Program(Model):
    """A build tool of one version."""

    version: Release
    sha256: Sha256

    def pin(self, name: str) -> Pin:
        """Its pin, under the file name `name-VERSION`."""
        return Pin(file=f"{name}-{self.version}", sha256=self.sha256)


class SourceBuild(Model):
    """One build from source that the release workflow makes."""

    cuda: MajorMinor
    cudnn: MajorMinor
    python: MajorMinor
    archs: str = ""


class FromSource(Model):
    """The tools and choices of `FROM=source`."""

    bazelisk: Program
    bazel: Program
    platform: str
    images: dict[MajorMinor, str] = Field(min_length=1)
    cudnn: dict[MajorMinor, WheelPin] = Field(min_length=1)
    release: tuple[SourceBuild, ...] = ()
