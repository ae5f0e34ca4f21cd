"""conda-forge packages, unpacked without conda."""

import os
import sys
from pathlib import Path

from tfwheel import console, process
from tfwheel.cache import Cache
from tfwheel.errors import DiskFullError, FetchError
from tfwheel.fetch import web
from tfwheel.fetch.pinned import pinned_file
from tfwheel.files import key_of
from tfwheel.matrix import Pin

# In a process of its own: rattler holds the GIL, which would stall the other steps and Ctrl-C.
_EXTRACT = """\
import sys
from rattler.package_streaming import extract
for package in sys.argv[2:]:
    extract(package, sys.argv[1])
"""


def _channel_url() -> str:
    from rattler import Channel  # Slow to import, and a warm cache never needs it.

    return Channel(os.environ.get("TFWHEEL_CONDA_CHANNEL") or "conda-forge").base_url.rstrip("/")


def download_package(pin: Pin, cache: Cache) -> Path:
    """The cached copy of a conda package. Raises FetchError if it differs from `pin`."""
    return pinned_file(pin, cache, lambda path: web.download(f"{_channel_url()}/{pin.file}", path))


def unpack_packages(what: str, packages: list[Path], cache: Cache) -> Path:
    """One folder with all the packages' files. No install prefix is written into them."""

    def make(folder: Path) -> None:
        with console.step(f"Unpack {what}"):
            unpacked = process.run([sys.executable, "-c", _EXTRACT, folder, *packages])
            if unpacked.ok:
                return
            # rattler's errors do not always carry their cause.
            if os.statvfs(folder).f_bavail < 256:
                raise DiskFullError
            raise FetchError(f"Could not unpack {what}: {unpacked.tail(1).strip()}")

    return cache.entry("conda", key_of([package.parent.name for package in packages]), make)
