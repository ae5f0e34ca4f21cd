"""Downloads that are kept only if they match their pin."""

from collections.abc import Callable
from pathlib import Path

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.errors import FetchError
from tfwheel.files import sha256_of
from tfwheel.matrix import Pin


def wrong_digest(name: str, expected: str, actual: str) -> FetchError:
    """The error for a download that differs from its pin."""
    return FetchError(
        f"{name} has sha256 {actual}, but the matrix pins {expected}. It was not kept.",
        "Try again. If it happens again, find out why the file changed before you edit the pin.",
    )


def pinned_file(pin: Pin, cache: Cache, download: Callable[[Path], None]) -> Path:
    """The cached copy of `pin`. `download` writes the file that it is given."""
    downloaded = False

    def make(folder: Path) -> None:
        nonlocal downloaded
        with console.step(f"Download {pin.name}"):
            download(folder / pin.name)
            actual = sha256_of(folder / pin.name)
            if actual != pin.sha256:
                raise wrong_digest(pin.name, pin.sha256, actual)
        downloaded = True

    path = cache.entry("downloads", pin.sha256, make) / pin.name
    if downloaded:
        cache.remember_sha256(path, pin.sha256)
    elif not path.is_file() or cache.sha256(path) != pin.sha256:
        console.note(f"The cached {pin.name} is damaged; fetching it again.")
        cache.discard(path.parent)
        return pinned_file(pin, cache, download)
    return path
