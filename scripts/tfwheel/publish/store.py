"""Where a static index keeps its files: the little that a folder and a bucket have in common."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tfwheel.errors import PublishError
from tfwheel.pack import Wheel


class Overtaken(PublishError):
    """Another publisher wrote first."""


@dataclass(frozen=True)
class Stored:
    """A file's content as it was read."""

    content: bytes
    # Changes whenever the content does.
    tag: str = ""


class Store(Protocol):
    """Keys are relative paths. A reader sees all of a write or none of it."""

    @property
    def is_shared(self) -> bool:
        """Whether other publishers may write during `changing`."""

    def url(self, key: str) -> str:
        """Where pip finds `key`."""

    def changing(self) -> AbstractContextManager[None]:
        """Held around every change. A store without a lock raises Overtaken from its writes."""

    def names_in(self, folder: str) -> list[str]:
        """The files and folders directly inside `folder`, sorted."""

    def read(self, key: str) -> Stored | None:
        """None if there is no such file."""

    def write(self, key: str, content: bytes, *, over: Stored | None) -> None:
        """`over` is what `read` gave for this key."""

    def sha256(self, key: str) -> str | None:
        """Of the bytes as they are now, or None if there is no such file."""

    def add_wheel(self, key: str, wheel: Wheel, *, replace: bool) -> None:
        """Raises PublishError if the wheel's bytes are no longer those of its digest."""

    def local_copy(self, key: str, scratch: Path) -> Path:
        """A file of the same name to read. The keys of one folder come to lie in one folder."""


def put(store: Store, key: str, content: bytes) -> bool:
    """Whether `key` held anything else before."""
    old = store.read(key)
    if old and old.content == content:
        return False
    store.write(key, content, over=old)
    return True


def changed_while_copied(wheel: Wheel) -> PublishError:
    """The error for a wheel that was rebuilt in the middle of its upload."""
    problem = f"{wheel.path.name} changed while it was being published."
    return PublishError(problem, "Verify it again.")
