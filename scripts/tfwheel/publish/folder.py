"""A static index in a folder. Publishers take turns on a file lock."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfwheel.cache import exclusively
from tfwheel.files import CHUNK, atomic_file, sha256_of, write_atomically
from tfwheel.pack import Wheel
from tfwheel.publish import static
from tfwheel.publish.gate import Channel, Release
from tfwheel.publish.store import Stored, changed_while_copied


@dataclass(frozen=True)
class Folder:
    """A Store on a file system, where publishers take turns on a lock."""

    root: Path
    is_shared = False

    def __str__(self) -> str:
        return str(self.root)

    def url(self, key: str) -> str:
        return (self.root / key).as_uri() + "/" * key.endswith("/")

    @contextmanager
    def changing(self) -> Iterator[None]:
        with exclusively(self.root / ".lock", str(self.root)):
            inside = [path for channel in Channel for path in (self.root / channel).glob("**/")]
            for folder in [self.root, *inside]:
                for leftover in folder.glob(".*.partial"):
                    leftover.unlink(missing_ok=True)
            yield

    def names_in(self, folder: str) -> list[str]:
        return sorted(path.name for path in (self.root / folder).glob("[!.]*"))

    def read(self, key: str) -> Stored | None:
        try:
            return Stored((self.root / key).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, key: str, content: bytes, *, over: Stored | None) -> None:
        write_atomically(self.root / key, content)

    def sha256(self, key: str) -> str | None:
        return sha256_of(self.root / key) if (self.root / key).is_file() else None

    def add_wheel(self, key: str, wheel: Wheel, *, replace: bool) -> None:
        digest = hashlib.sha256()
        with wheel.path.open("rb") as source, atomic_file(self.root / key) as copy:
            while chunk := source.read(CHUNK):
                digest.update(chunk)
                copy.write(chunk)
            if digest.hexdigest() != wheel.sha256:
                raise changed_while_copied(wheel)
            copy.flush()
            os.fsync(copy.fileno())

    def local_copy(self, key: str, scratch: Path) -> Path:
        return self.root / key


def add_release(root: Path, channel: Channel, release: Release) -> bool:
    """`static.add_release`, for a folder."""
    return static.add_release(Folder(root), channel, release)


def yank(root: Path, channel: Channel, version: str, reason: str | None) -> None:
    """`static.yank`, for a folder."""
    static.yank(Folder(root), channel, version, reason)
