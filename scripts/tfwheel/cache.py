"""Each stage's outputs, stored under a digest of its inputs."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from tfwheel import console
from tfwheel.files import key_of, leftovers_of, partial_name, sha256_of, write_atomically
from tfwheel.process import check_cancelled
from tfwheel.seal import damaged_file, is_sealed, seal

# These are checked against their pins, and need no seal.
_PINNED = "downloads"
# An entry from before seals is made again, unless that would take the network or hours.
_TOO_DEAR_TO_REMAKE = ("programs", "environments", "compiled")


@contextmanager
def exclusively(lock_file: Path, what: str) -> Iterator[None]:
    """Hold a lock that the kernel releases if this process dies."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    waited = False
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            check_cancelled()
            if not waited:
                console.note(f"Waiting for another run, which is working on {what}")
            waited = True
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class Cache:
    """A folder that any number of runs may share, and that stays whole if one is killed."""

    root: Path

    @classmethod
    def for_user(cls) -> "Cache":
        """The one that TFWHEEL_CACHE names, or else the user's own."""
        configured = os.environ.get("TFWHEEL_CACHE")
        root = Path(configured) if configured else platformdirs.user_cache_path("tfwheel")
        return cls(root.expanduser().resolve())

    def entry(self, kind: str, key: str, make: Callable[[Path], object]) -> Path:
        """The folder for `key`. If it is new or damaged, `make` fills one that appears at once."""
        folder = self.root / kind / key
        if _is_whole(folder):
            return folder
        with self._workplace(folder) as partial:
            if folder.is_dir() and not is_sealed(folder) and kind in _TOO_DEAR_TO_REMAKE:
                seal(folder)
            if _is_whole(folder):
                return folder
            if is_sealed(folder):
                console.note(f"The cached {folder}/{damaged_file(folder)} is damaged; remaking it.")
            make(partial)
            if kind != _PINNED:
                seal(partial)
            if folder.is_dir():
                folder.rename(old := partial_name(folder))
                shutil.rmtree(old, ignore_errors=True)
            partial.rename(folder)
        return folder

    @contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        """An empty folder that is removed afterwards, or by the next run if this one is killed."""
        with self._workplace(self.root / "scratch" / name) as folder:
            yield folder

    def discard(self, folder: Path) -> None:
        """Removes an entry in one step. It is no error if there is none."""
        with self._workplace(folder) as partial, suppress(FileNotFoundError):
            folder.rename(partial)

    @contextmanager
    def _workplace(self, folder: Path) -> Iterator[Path]:
        name = f"{folder.parent.name}/{folder.name}"
        with exclusively(self.root / "locks" / f"{name}.lock", name):
            for leftover in leftovers_of(folder):
                shutil.rmtree(leftover, ignore_errors=True)
            partial = partial_name(folder)
            partial.mkdir(parents=True)
            try:
                yield partial
            finally:
                shutil.rmtree(partial, ignore_errors=True)

    def recall(self, key: str) -> str | None:
        """What `remember` stored under `key`, or None."""
        try:
            return (self.root / "notes" / key).read_text()
        except FileNotFoundError:
            return None

    def remember(self, key: str, value: str) -> None:
        """Stores a short text under `key`, in place of any earlier one."""
        write_atomically(self.root / "notes" / key, value.encode())

    def sha256(self, path: Path) -> str:
        """A file's digest, read again only if the file has been touched."""
        key = _identity(path)
        digest = self.recall(key)
        if digest is None:
            digest = sha256_of(path)
            self.remember(key, digest)
        return digest

    def remember_sha256(self, path: Path, digest: str) -> None:
        """Spares `sha256` a read of `path`, for as long as the file stays untouched."""
        self.remember(_identity(path), digest)


def _is_whole(folder: Path) -> bool:
    return folder.is_dir() and (folder.parent.name == _PINNED or damaged_file(folder) is None)


def _identity(path: Path) -> str:
    status = path.stat()
    return key_of(str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
