"""A zip writer that copies members without recompressing them."""

import copy
import hashlib
import zlib
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from tfwheel.files import CHUNK
from tfwheel.patch.gpu_code import Deflated
from tfwheel.unzip import stored_bytes

_SIZES_FOLLOW_DATA = 0x08
_EARLIEST_DATE = (1980, 1, 1, 0, 0, 0)


class _HashingStream:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.digest = hashlib.sha256()

    def write(self, data: bytes, /) -> int:
        self.digest.update(data)
        return self._stream.write(data)

    def tell(self) -> int:
        return self._stream.tell()

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        """The stream is the caller's to close."""


class ArchiveWriter:
    """Writes members in the order given. The archive is whole only after `finish`."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = _HashingStream(stream)
        self._members: list[ZipInfo] = []

    def copy(self, source: ZipFile, member: ZipInfo, name: str) -> None:
        """Copies `member` under `name`, still compressed."""
        renamed = copy.copy(member)
        renamed.filename = name
        renamed.extra = b""
        renamed.flag_bits &= ~_SIZES_FOLLOW_DATA
        self._begin(renamed)
        for chunk in stored_bytes(source, member):
            self._stream.write(chunk)

    def replace(self, member: ZipInfo, content: Deflated) -> None:
        """`content` under the name, date and mode of `member`."""
        new = ZipInfo(member.filename, member.date_time)
        new.compress_type, new.external_attr = ZIP_DEFLATED, member.external_attr
        new.file_size, new.CRC = content.size, content.crc
        new.compress_size = content.path.stat().st_size
        self._begin(new)
        with content.path.open("rb") as stream:
            while chunk := stream.read(CHUNK):
                self._stream.write(chunk)

    def add(self, name: str, content: bytes, mode: int = 0o644) -> None:
        """Adds a file, uncompressed and with a fixed date."""
        # Stored, because zlib builds differ in what they emit and the bytes must not.
        member = ZipInfo(name, _EARLIEST_DATE)
        member.compress_type = ZIP_STORED
        member.external_attr = (0o100000 | mode) << 16
        member.file_size = member.compress_size = len(content)
        member.CRC = zlib.crc32(content)
        self._begin(member)
        self._stream.write(content)

    def finish(self) -> str:
        """Write the central directory, and return the archive's sha256."""
        with ZipFile(self._stream, "w") as directory:
            directory.filelist = self._members
        return self._stream.digest.hexdigest()

    def _begin(self, member: ZipInfo) -> None:
        member.header_offset = self._stream.tell()
        self._stream.write(member.FileHeader())
        self._members.append(member)
