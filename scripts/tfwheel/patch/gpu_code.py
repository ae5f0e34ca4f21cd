"""Edits the PTX inside an official library, in place."""

import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import deflate

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.errors import PatchError
from tfwheel.fatbin import ptx_in
from tfwheel.files import key_of, sha256_of
from tfwheel.patch.series import Patch
from tfwheel.process import check_cancelled
from tfwheel.unzip import member_bytes

# libdeflate's output, unlike zlib's, is the same on every machine for one version and level.
LEVEL = 6


@dataclass(frozen=True, kw_only=True)
class Deflated:
    """A member of a wheel, compressed once so that packing it again is only a copy."""

    name: str
    path: Path
    size: int
    crc: int
    sha256: str


def patch_gpu_code(
    wheel: Path, libraries: Sequence[str], series: Sequence[Patch], cache: Cache
) -> list[Deflated]:
    """Each of `libraries`, with the series applied to all of its PTX."""

    def make(name: str, folder: Path) -> None:
        with console.step(f"Correct the GPU code in {name}"), ZipFile(wheel) as archive:
            data = bytearray()
            for chunk in member_bytes(archive, name):
                check_cancelled()
                data += chunk
            for patch in series:
                console.note(f"    {patch.name}: applied to {replace_in_ptx(data, patch)} modules")
            (folder / "deflated").write_bytes(deflate.deflate_compress(data, LEVEL))
        facts = {"size": len(data), "crc": zlib.crc32(data), "sha256": sha256_of(data)}
        (folder / "facts.json").write_text(json.dumps(facts))

    found = []
    for name in (f"tensorflow/{library}" for library in libraries if series):
        key = key_of(cache.sha256(wheel), name, list(map(_lines_of, series)), LEVEL)
        folder = cache.entry("corrected", key, partial(make, name))
        facts = json.loads((folder / "facts.json").read_text())
        found.append(Deflated(name=name, path=folder / "deflated", **facts))
    return found


def replace_in_ptx(data: bytearray, patch: Patch) -> int:
    """Returns the number of modules that had the patch's line. No other byte changes."""
    old, new = (f"{line}\n".encode() for line in _lines_of(patch))
    count = 0
    for ptx in ptx_in(data):
        before = ptx.text(data)
        if old not in before:
            continue
        # LZ4 keeps new text as it is, so the line can be edited without compressing again.
        place = data.find(old.rstrip(), ptx.start, ptx.end)
        if place >= 0:
            data[place : place + len(old) - 1] = new[:-1]
        if ptx.text(data) != before.replace(old, new, 1):
            problem = f"{patch.name} cannot be applied in place to the PTX at byte {ptx.start}."
            raise PatchError(problem, "Remove hopper_only from that release in the matrix.")
        count += 1
    if not count:
        raise PatchError(f"{patch.name} does not apply: no PTX has its line.", "Check hopper_only.")
    return count


def _lines_of(patch: Patch) -> tuple[str, str]:
    """The old line, and the new one padded to the same length."""
    match = re.search(r"\n@@ .*\n-(.+)\n\+(.+)\n\Z", patch.text)
    if not match or len(match[2]) > len(match[1]) or not (match[1] + match[2]).isascii():
        raise PatchError(f"{patch.name} must replace one line of PTX with one that is no longer.")
    return match[1], match[2].ljust(len(match[1]))
