"""The inputs of a source build, apart from what Bazel fetches itself."""

import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from tfwheel import process
from tfwheel.cache import Cache
from tfwheel.fetch import web
from tfwheel.fetch.pinned import pinned_file
from tfwheel.fetch.programs import install_programs
from tfwheel.fetch.pypi import download_wheel
from tfwheel.fetch.source import fetch_archive, unpack_tree
from tfwheel.files import key_of
from tfwheel.matrix import Pin, Target
from tfwheel.matrix.tools import Program


@dataclass(frozen=True, kw_only=True)
class SourceTools:
    """Folders in the cache, to mount in the build's container."""

    tensorflow: Path
    bazelisk: Path
    cudnn: Path
    python: Path  # With auditwheel and patchelf.
    pins: tuple[Pin, ...]


def fetch_source_tools(target: Target, cache: Cache) -> SourceTools:
    """Downloads what the cache lacks. Raises FetchError if a file differs from its pin."""
    settings = target.matrix.from_source
    archive, cudnn = fetch_archive(target.matrix.source, cache), settings.cudnn[target.stack.cudnn]
    pins = [Pin(file=archive.name, sha256=archive.parent.name), cudnn]
    pins += [settings.bazelisk.pin("bazelisk"), settings.bazel.pin("bazel")]
    return SourceTools(
        tensorflow=unpack_tree(archive, cache),
        bazelisk=fetch_bazelisk(settings.bazelisk, cache),
        cudnn=_unpack_cudnn(download_wheel(cudnn, cache), cache),
        python=install_programs([f"python={target.python}", "auditwheel>=6.2", "patchelf"], cache),
        pins=tuple(pins),
    )


def fetch_bazelisk(bazelisk: Program, cache: Cache) -> Path:
    """Its makers publish the same binary in an npm package and with each GitHub release."""

    def download(path: Path) -> None:
        pack = [
            "npm",
            "pack",
            "--silent",
            "--ignore-scripts",
            f"@bazel/bazelisk@{bazelisk.version}",
        ]
        if shutil.which("npm") and process.run(pack, cwd=path.parent).ok:
            (package,) = path.parent.glob("*.tgz")
            with tarfile.open(package) as tar:
                binary = tar.extractfile("package/bazelisk-linux_amd64")
                path.write_bytes(binary.read() if binary else b"")
            package.unlink()
        else:
            releases = "https://github.com/bazelbuild/bazelisk/releases/download"
            web.download(f"{releases}/v{bazelisk.version}/bazelisk-linux-amd64", path)
        path.chmod(0o755)

    return pinned_file(bazelisk.pin("bazelisk"), cache, download)


def _unpack_cudnn(wheel: Path, cache: Cache) -> Path:
    """Laid out as configure.py expects. The build needs only the headers and the main library."""

    def make(folder: Path) -> None:
        with ZipFile(wheel) as archive:
            for name in map(PurePosixPath, archive.namelist()):
                if name.suffix == ".h" or name.name == "libcudnn.so.8":
                    (folder / name.parent.name).mkdir(exist_ok=True)
                    (folder / name.parent.name / name.name).write_bytes(archive.read(str(name)))

    return cache.entry("sdks", key_of("cudnn", wheel.parent.name), make)
