"""An official wheel under a new version, with a few files replaced or added."""

import base64
import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

from tfwheel.files import sha256_of
from tfwheel.pack.archive import ArchiveWriter
from tfwheel.patch.gpu_code import Deflated
from tfwheel.wheel_name import WheelName


@dataclass(frozen=True)
class Repack:
    """The names in our copy of `official`, and the writing of it."""

    official: Path
    local_version: str

    @cached_property
    def original(self) -> WheelName:
        return WheelName.parse(self.official.name)

    @property
    def official_stem(self) -> str:
        return self.original.stem

    @property
    def stem(self) -> str:
        return f"{self.official_stem}+{self.local_version}"

    @property
    def version(self) -> str:
        return f"{self.original.version}+{self.local_version}"

    @property
    def file_name(self) -> str:
        return self.official.name.replace(self.official_stem, self.stem, 1)

    @property
    def dist_info(self) -> str:
        return f"{self.stem}.dist-info"

    def renamed(self, name: str) -> str:
        """A member's name in our copy, which differs only in the versioned folders."""
        if name.startswith((f"{self.official_stem}.dist-info/", f"{self.official_stem}.data/")):
            return name.replace(self.official_stem, self.stem, 1)
        return name

    @cached_property
    def official_dist_info(self) -> dict[str, bytes]:
        prefix = f"{self.official_stem}.dist-info/"
        with ZipFile(self.official) as archive:
            names = [name for name in archive.namelist() if name.startswith(prefix)]
            return {name.removeprefix(prefix): archive.read(name) for name in names}

    def write(
        self, stream: BinaryIO, changes: dict[str, bytes], binaries: Sequence[Deflated] = ()
    ) -> str:
        """Write the new wheel and return its sha256."""
        record = f"{self.dist_info}/RECORD"
        corrected = {binary.name: binary for binary in binaries}
        writer = ArchiveWriter(stream)
        with ZipFile(self.official) as archive:
            for member in archive.infolist():
                name = self.renamed(member.filename)
                if name in corrected:
                    writer.replace(member, corrected[name])
                elif name not in changes and name != record:
                    writer.copy(archive, member, name)
            official_record = archive.read(f"{self.official_stem}.dist-info/RECORD").decode()
        for name, content in sorted(changes.items()):
            writer.add(name, content, 0o755 if name.endswith(".so") else 0o644)
        facts = {name: (sha256_of(content), len(content)) for name, content in changes.items()}
        facts |= {binary.name: (binary.sha256, binary.size) for binary in binaries}
        writer.add(record, self._record(official_record, facts))
        return writer.finish()

    def _record(self, official_record: str, changes: dict[str, tuple[str, int]]) -> bytes:
        """`changes` has each file's sha256 and size."""
        official_rows = filter(None, csv.reader(official_record.splitlines()))
        rows = {self.renamed(name): rest for name, *rest in official_rows}
        for name, (sha256, size) in sorted(changes.items()):
            digest = base64.urlsafe_b64encode(bytes.fromhex(sha256)).rstrip(b"=")
            rows[name] = [f"sha256={digest.decode()}", str(size)]
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([name, *rows[name]] for name in rows)
        return text.getvalue().encode()
