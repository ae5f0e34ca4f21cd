"""Opening a wheel from anywhere, in bounded time and memory."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from tfwheel.errors import UsageError

MAX_UNPACKED = 8 << 30
# The most that is ever in memory at once: the table of contents, or one text file.
MAX_READ = 16 << 20


class _BoundedReader(io.BufferedReader):
    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MAX_READ:
            raise BadZipFile(f"its table of contents is over {MAX_READ >> 20} MiB")
        return super().read(size)


@contextmanager
def open_wheel(path: Path) -> Iterator[ZipFile]:
    """Opens a wheel that may be hostile. Raises UsageError if it is damaged or too large."""
    try:
        if not path.is_file():
            raise BadZipFile("it is not a regular file")
        with _BoundedReader(io.FileIO(path)) as stream, ZipFile(stream) as archive:
            _check(archive)
            yield archive
    except (BadZipFile, EOFError, zlib.error, NotImplementedError, UnicodeDecodeError) as error:
        reason = str(error).replace("File is not a zip file", "it is no zip file, or is cut short")
        problem = f"{path} is not a usable wheel: {reason or 'it is cut short'}."
        raise UsageError(problem, "Check where it came from, and download it again.") from None


def _check(archive: ZipFile) -> None:
    members = archive.infolist()
    for member in members:
        name = member.filename
        if ".." in re.split(r"[/\\]", name) or re.match(r"[/\\]|[A-Za-z]:", name):
            raise BadZipFile(f"{name[:200]!r} leads outside it")
        # zipfile does not bound the output of the other methods.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or member.flag_bits & 1:
            raise BadZipFile(f"{name[:200]!r} is encrypted or not deflated")
    if (size := sum(member.file_size for member in members)) > MAX_UNPACKED:
        raise BadZipFile(f"it unpacks to {size >> 30} GiB; the limit is {MAX_UNPACKED >> 30} GiB")
    if not any(re.fullmatch(r"[^/]+\.dist-info/METADATA", name) for name in archive.namelist()):
        raise BadZipFile("it has no .dist-info/METADATA")


def read_text(archive: ZipFile, pattern: str) -> str:
    """The start of the first member whose name matches, or nothing."""
    for name in archive.namelist():
        if re.fullmatch(pattern, name):
            with archive.open(name) as member:
                return member.read(MAX_READ).decode(errors="replace")
    return ""
