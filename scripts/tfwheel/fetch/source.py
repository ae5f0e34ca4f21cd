"""TensorFlow's source files, from Debian's archive or else from upstream's."""

import tarfile
from pathlib import Path

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.errors import FetchError
from tfwheel.fetch import debian, web
from tfwheel.fetch.pinned import pinned_file, wrong_digest
from tfwheel.files import key_of, sha256_of, write_files
from tfwheel.matrix import Pin, Source
from tfwheel.process import check_cancelled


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
    try:
        return pinned_file(source.debian, cache, lambda to: _from_debian(source, to))
    except _NoMirror as error:
        console.note(f"{error.problem} Trying upstream.")
    pin = Pin(file=f"tensorflow-{source.tensorflow}.tar.gz", sha256=source.upstream_sha256)
    return pinned_file(pin, cache, lambda to: web.download(source.upstream, to))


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
