"""Reading the members of a pinned wheel, three times as fast as zipfile does."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_STORED, ZipFile, ZipInfo

from isal import isal_zlib

from tfwheel.files import CHUNK

_NAME_LENGTH_OFFSET = 26  # In a member's local header. The extra field's length follows.


def stored_bytes(archive: ZipFile, member: ZipInfo) -> Iterator[bytes]:
    """The member as the archive holds it, compressed or not."""
    assert archive.fp is not None
    descriptor, lengths = archive.fp.fileno(), member.header_offset + _NAME_LENGTH_OFFSET
    start = lengths + 4 + sum(struct.unpack("<HH", os.pread(descriptor, 4, lengths)))
    for offset in range(0, member.compress_size, CHUNK):
        yield os.pread(descriptor, min(CHUNK, member.compress_size - offset), start + offset)


def member_bytes(archive: ZipFile, name: str) -> Iterator[bytes]:
    """The member's content. Nothing is checked, so the archive must have matched its digest."""
    member = archive.getinfo(name)
    if member.compress_type == ZIP_STORED:
        yield from stored_bytes(archive, member)
        return
    inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
    for chunk in stored_bytes(archive, member):
        while chunk:
            yield inflater.decompress(chunk, 4 * CHUNK)
            chunk = inflater.unconsumed_tail
    yield inflater.flush()


def extract_member(archive: ZipFile, name: str, destination: Path) -> None:
    """Writes one member to `destination`, making its folder."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with destination.open("wb") as stream:
        stream.writelines(member_bytes(archive, name))
