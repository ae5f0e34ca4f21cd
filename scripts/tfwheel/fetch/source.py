"""TensorFlow's source files, from Debian's archive or else from upstream's."""

import re
import tarfile
from pathlib import Path

from tfwheel import console, process
from tfwheel.cache import Cache
from tfwheel.errors import FetchError, UsageError
from tfwheel.fetch import debian, web
from tfwheel.fetch.pinned import pinned_file, wrong_digest
from tfwheel.files import key_of, sha256_of, write_files
from tfwheel.matrix import Pin, Source
from tfwheel.process import check_cancelled

_VERSION_PATTERNS = {
    "tensorflow/tf_version.bzl": r'^TF_VERSION = "(\d+)\.(\d+)\.(\d+)',
    "tensorflow/core/public/version.h": (
        r"TF_MAJOR_VERSION +(\d+)\s.*?TF_MINOR_VERSION +(\d+)\s.*?TF_PATCH_VERSION +(\d+)"
    ),
}


class _NoMirror(FetchError):
    pass


def fetch_source(source: Source, cache: Cache) -> Path:
    """The pinned files. Each has its own digest, so both origins give the same folder."""

    def make(folder: Path) -> None:
        archive = fetch_archive(source, cache)
        with console.step("Unpack the source"):
            write_files(folder, _read_pinned_files(archive, source))

    return cache.entry("sources", key_of(source.files, source.debian.sha256), make)


def fetch_archive(source: Source, cache: Cache) -> Path:
    """The pinned archive from this machine's Debian mirror, or else the one from upstream."""
    try:
        return pinned_file(source.debian, cache, lambda to: _from_debian(source, to))
    except _NoMirror as error:
        console.note(f"{error.problem} Trying upstream.")
    pin = Pin(file=f"tensorflow-{source.tensorflow}.tar.gz", sha256=source.upstream_sha256)
    return pinned_file(pin, cache, lambda to: web.download(source.upstream, to))


def unpack_tree(archive: Path, cache: Cache) -> Path:
    """All of a source archive, without its top folder."""

    def make(folder: Path) -> None:
        with console.step("Unpack the whole source"):
            # GNU tar refuses paths that lead outside the folder.
            unpacked = process.run(["tar", "-xof", archive, "-C", folder, "--strip-components=1"])
            if not unpacked.ok:
                problem = f"Could not unpack {archive.name}: {unpacked.tail(1).strip()}"
                raise FetchError(problem, web.NETWORK_REMEDY)

    return cache.entry("trees", key_of(cache.sha256(archive)), make)


def release_of(tree: Path) -> str:
    """The version of a TensorFlow source tree. Raises UsageError if it is not one."""
    for name, pattern in _VERSION_PATTERNS.items():
        text = (tree / name).read_text(errors="replace") if (tree / name).is_file() else ""
        if match := re.search(pattern, text, re.DOTALL | re.MULTILINE):
            return ".".join(match.groups())
    raise UsageError(
        f"{tree} is not a TensorFlow source tree: it has no {' or '.join(_VERSION_PATTERNS)}.",
        "Name the folder that holds WORKSPACE.",
    )


def _from_debian(source: Source, destination: Path) -> None:
    problem = "This machine's apt has no Debian mirror."
    for mirror in debian.mirrors():
        try:
            web.download(f"{mirror}/{source.debian.file}", destination, debian.proxy_for(mirror))
            return
        except FetchError as error:
            problem = error.problem
    raise _NoMirror(problem)


def _read_pinned_files(archive: Path, source: Source) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    try:
        with tarfile.open(archive) as tar:
            while len(found) < len(source.files) and (member := tar.next()):
                check_cancelled()
                name = member.name.partition("/")[2]
                if name in source.files and (stream := tar.extractfile(member)):
                    found[name] = stream.read()
    except (tarfile.TarError, EOFError) as error:
        raise FetchError(f"{archive.name} is damaged: {error}", web.NETWORK_REMEDY) from None
    for name, expected in source.files.items():
        if name not in found:
            raise FetchError(f"{archive.name} lacks {name}.", "Check source.files in the matrix.")
        if sha256_of(found[name]) != expected:
            raise wrong_digest(name, expected, sha256_of(found[name]))
    return found
