"""Measuring the cache, and freeing it while no run uses it."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from tfwheel.cache import Cache
from tfwheel.errors import UsageError

# Each folder of the cache, and whether making it again takes the network. Only these are ever
# removed, because TFWHEEL_CACHE may name a folder that holds other things.
KINDS = {
    **dict.fromkeys(
        ["downloads", "programs", "uv", "sources", "environments", "bazel", "compiled"], True
    ),
    **dict.fromkeys(
        ["conda", "sdks", "trees", "objects", "libraries", "simulators", "gpu-code", "corrected"],
        False,
    ),
    **dict.fromkeys(["installations", "scratch", "logs", "notes"], False),
}


def size_of(folder: Path) -> int:
    """The bytes of disk that `folder` takes, counting a hard-linked file once."""
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                status = Path(parent, name).lstat()
                # A hollow library takes less room than its size.
                sizes[status.st_ino] = min(status.st_size, status.st_blocks * 512)
    return sum(sizes.values())


def _lock_file(cache: Cache) -> IO[str]:
    try:
        (cache.root / "locks").mkdir(parents=True, exist_ok=True)
        return (cache.root / "locks" / "in-use.lock").open("a")
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise
        problem = f"The cache, {cache.root}, cannot be written to: {error.strerror}."
        raise UsageError(problem, "Point TFWHEEL_CACHE at a folder that can.") from None


def mark_in_use(cache: Cache) -> IO[str]:
    """Keeps `free` away until the result is closed."""
    lock = _lock_file(cache)
    fcntl.flock(lock, fcntl.LOCK_SH)
    return lock


def free(cache: Cache, kinds: Iterable[str]) -> None:
    """Removes those kinds of entry. Raises UsageError if another run is using the cache."""
    with _lock_file(cache) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError("Another run is using the cache.", "Try again after it.") from None
        # Moved away first, so that a cut run leaves no half-emptied entry that looks whole.
        bin_ = cache.root / ".tfwheel-removing"
        for kind in kinds:
            shutil.rmtree(bin_, ignore_errors=True)
            with suppress(FileNotFoundError):
                (cache.root / kind).rename(bin_)
        shutil.rmtree(bin_, ignore_errors=True)
