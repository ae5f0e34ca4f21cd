"""Hashing, reading and atomic writing."""

import codecs
import glob
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tfwheel.errors import UsageError

CHUNK = 1 << 20
SEAL = ".tfwheel-seal"  # See seal.py.


def sha256_of(content: Path | bytes | bytearray) -> str:
    """The hex digest of a file, or of bytes."""
    if not isinstance(content, Path):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def key_of(*parts: object) -> str:
    """A name for whatever is made from `parts`, which must be JSON values."""
    return sha256_of(json.dumps(parts, sort_keys=True).encode())[:24]


def digests_in(folder: Path) -> dict[str, str]:
    """Each file's sha256 by its relative path, sorted. Seals and bytecode are left out."""
    return {
        path.relative_to(folder).as_posix(): sha256_of(path)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.name != SEAL and "__pycache__" not in path.parts
    }


def read_edited_text(path: Path) -> str:
    """A file's text with LF line ends, however an editor saved it."""
    content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}, is not UTF-8.", "Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def partial_name(path: Path) -> Path:
    """A hidden name beside `path`, to write under before renaming."""
    # Unique, because a killed run's compiler may still be writing to the last one.
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")


def leftovers_of(path: Path) -> list[Path]:
    """What killed runs left beside `path`. Remove them only while holding its lock."""
    return list(path.parent.glob(f".{glob.escape(path.name)}.*.partial"))


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Write `path` so that a reader sees the old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(path)
    try:
        with partial.open("xb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Replaces `path` whole, with the content on disk before it appears."""
    with atomic_file(path) as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Writes each relative name under `folder`, making folders as needed."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
