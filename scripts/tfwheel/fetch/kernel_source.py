"""One release's whole source, for a patch to one of its kernels."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.errors import FetchError, UsageError
from tfwheel.fetch import web
from tfwheel.fetch.source import fetch_archive, release_of, unpack_tree
from tfwheel.files import key_of
from tfwheel.matrix import Pin, Target

_CXX = (".cc", ".h", ".inc")


@dataclass(frozen=True, kw_only=True)
class KernelSource:
    """A source tree that is only ever read."""

    path: Path
    # The first changes when any C++ file does, and the second when a header does.
    key: str
    headers_key: str
    # None for the user's own checkout, which may have the patches in it already.
    archive: Pin | None = None
    _texts: dict[str, str] = field(default_factory=dict, repr=False, compare=False)

    def read(self, name: str) -> str:
        """With LF line ends. A file that is not there is empty."""
        if name not in self._texts:
            path = self.path / name
            self._texts[name] = path.read_text("utf-8", "replace") if path.is_file() else ""
        return self._texts[name]

    def files(self) -> Iterator[str]:
        """The paths of its C++ files under tensorflow/."""
        return (name for name, _ in _cxx_files(self.path))

    def with_files(self, texts: Mapping[str, str]) -> Self:
        """The same source, but for what `read` gives for these names."""
        return replace(self, _texts={**self._texts, **texts})

    @classmethod
    def empty(cls) -> Self:
        """A source with no files, for patches that only add some."""
        return cls(path=Path(os.devnull), key="empty", headers_key="empty")


def fetch_kernel_source(target: Target, checkout: Path | None, cache: Cache) -> KernelSource:
    """`checkout` if it is given, or else an archive. Raises if it is of another release."""
    version, pinned = target.tensorflow.version, target.matrix.source
    if checkout:
        source = _checkout(checkout.resolve())
    else:
        is_pinned = version == pinned.tensorflow
        url = pinned.upstream.replace(pinned.tensorflow, version)
        archive = fetch_archive(pinned, cache) if is_pinned else _download(url, version, cache)
        tree, pin = (
            unpack_tree(archive, cache),
            Pin(file=archive.name, sha256=cache.sha256(archive)),
        )
        source = KernelSource(path=tree, key=tree.name, headers_key=tree.name, archive=pin)
    if (found := release_of(source.path)) != version:
        problem = f"{source.path} holds TensorFlow {found}, and this build is of {version}."
        raise UsageError(problem, checkout_remedy(version))
    return source


def checkout_remedy(version: str) -> str:
    """What to tell a user whose source is missing or wrong."""
    return f"Give SOURCE=FOLDER, a checkout of TensorFlow's tag v{version}."


def _download(url: str, version: str, cache: Cache) -> Path:
    name = f"tensorflow-{version}.tar.gz"

    def make(folder: Path) -> None:
        with console.step(f"Download {name}"):
            try:
                web.download(url, folder / name)
            except FetchError as error:
                problem = f"A kernel patch needs its own release's source. {error.problem}"
                raise FetchError(problem, checkout_remedy(version)) from None
            unpack_tree(folder / name, cache)  # So that a file which is no archive is not kept.

    return cache.entry("sources", key_of(url), make) / name


def _checkout(folder: Path) -> KernelSource:
    stamps = sorted(
        (name, (status := entry.stat()).st_size, status.st_mtime_ns)
        for name, entry in _cxx_files(folder)
    )
    headers = [stamp for stamp in stamps if not stamp[0].endswith(".cc")]
    key, headers_key = key_of(str(folder), stamps), key_of(str(folder), headers)
    return KernelSource(path=folder, key=key, headers_key=headers_key)


def _cxx_files(root: Path, folder: str = "tensorflow") -> Iterator[tuple[str, os.DirEntry[str]]]:
    for entry in os.scandir(root / folder) if (root / folder).is_dir() else ():
        if entry.is_dir(follow_symlinks=False):
            yield from _cxx_files(root, f"{folder}/{entry.name}")
        elif entry.name.endswith(_CXX) and entry.is_file():
            yield f"{folder}/{entry.name}", entry
