"""An official wheel under a new version, with a few files replaced or added."""

import base64
import csv
import hashlib
import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

from tfwheel.pack.archive import ArchiveWriter
from tfwheel.wheel_name import WheelName


@dataclass(frozen=True)
class Repack:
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
        if name.startswith((f"{self.official_stem}.dist-info/", f"{self.official_stem}.data/")):
            return name.replace(self.official_stem, self.stem, 1)
        return name

    @cached_property
    def official_dist_info(self) -> dict[str, bytes]:
        prefix = f"{self.official_stem}.dist-info/"
        with ZipFile(self.official) as archive:
            names = [name for name in archive.namelist() if name.startswith(prefix)]
            return {name.removeprefix(prefix): archive.read(name) for name in names}

    def write(self, stream: BinaryIO, changes: dict[str, bytes]) -> str:
        """Write the new wheel and return its sha256."""
        record = f"{self.dist_info}/RECORD"
        writer = ArchiveWriter(stream)
        with ZipFile(self.official) as archive:
            for member in archive.infolist():
                name = self.renamed(member.filename)
                if name not in changes and name != record:
                    writer.copy(archive, member, name)
            official_record = archive.read(f"{self.official_stem}.dist-info/RECORD").decode()
        for name, content in sorted(changes.items()):
            writer.add(name, content, 0o755 if name.endswith(".so") else 0o644)
        writer.add(record, self._record(official_record, changes))
        return writer.finish()

    def _record(self, official_record: str, changes: dict[str, bytes]) -> bytes:
        official_rows = filter(None, csv.reader(official_record.splitlines()))
        rows = {self.renamed(name): rest for name, *rest in official_rows}
        for name, content in sorted(changes.items()):
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            rows[name] = [f"sha256={digest.decode()}", str(len(content))]
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([name, *rows[name]] for name in rows)
        return text.getvalue().encode()
