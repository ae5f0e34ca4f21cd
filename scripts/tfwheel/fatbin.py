"""The PTX inside a library's fat binaries, which the driver compiles for a GPU that is too new."""

import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import lz4.block

Data = bytes | bytearray | mmap.mmap

# The magic number, version 1 and a header of 16 bytes, whose other 8 give the entries' size.
_START = b"\x50\xed\x55\xba\x01\x00\x10\x00"
# Kind, header size, padded size, compressed size, flags and uncompressed size.
_ENTRY = struct.Struct("<H2xIQI20xQ8xQ")
_PTX, _LZ4 = 1, 0x2000


@dataclass(frozen=True)
class Ptx:
    """Where one module's text is."""

    start: int
    end: int
    # Its size when unpacked, or None if it is not compressed.
    unpacked_size: int | None

    def text(self, data: Data) -> bytes:
        """The module's PTX, unpacked. `data` is the library that it was found in."""
        stored = bytes(data[self.start : self.end])
        if self.unpacked_size is None:
            return stored
        return bytes(lz4.block.decompress(stored, uncompressed_size=self.unpacked_size))


def ptx_in(data: Data) -> Iterator[Ptx]:
    """Each module of PTX in a library's bytes, in order."""
    position = 0
    while (position := data.find(_START, position)) >= 0:
        (size,) = struct.unpack_from("<Q", data, position + len(_START))
        position += 16
        end = position + size
        while position < end <= len(data):
            kind, header, padded, compressed, flags, unpacked = _ENTRY.unpack_from(data, position)
            start = position + header
            if kind == _PTX and flags & _LZ4:
                yield Ptx(start, start + compressed, unpacked)
            elif kind == _PTX:
                yield Ptx(start, start + padded, None)
            position = max(start + padded, position + _ENTRY.size)


def is_hopper_only(text: bytes) -> bool:
    """Whether this PTX is marked so that no GPU but Hopper may compile it."""
    return re.search(rb"^\.target sm_90a\b", text[:1000], re.MULTILINE) is not None
