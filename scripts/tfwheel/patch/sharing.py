"""Whether official code also uses what a kernel patch changes.

Only the patched files are compiled again. An official caller of a changed function would go on
calling the official copy, so the patch would hold for some ops and not for others.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

from tfwheel.cache import Cache
from tfwheel.fetch.kernel_source import KernelSource
from tfwheel.patch.cxx import Declaration, declarations_in
from tfwheel.patch.fates import KERNELS

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]+"(.+?)"', re.MULTILINE)
_NOT_IN_THE_WHEEL = re.compile(r"test|benchmark|fuzz|/(lite|examples|tools)/")
_scanned = cache(declarations_in)
# It registers kernels again for XLA's own devices, and no patch reaches XLA.
_FOR_XLA = "tensorflow/compiler/jit/xla_device_ops.h"
# Our copy of a file leaves these out; see overlay/sets/done_already/.
_DONE_ALREADY = re.compile(r"REGISTER_UNARY_VARIANT_|REGISTER_INPUT_COLOCATION_EXEMPTION")


class PatchedSource:
    """A release's source with `patched` in place of its own files of those names."""

    def __init__(self, source: KernelSource, patched: Mapping[str, str], cache: Cache) -> None:
        self._source, self._patched, self._cache = source, patched, cache

    def official_includer(self, header: str) -> str | None:
        """A file that is built with `header`, and that we do not compile again."""
        users = (name for name in self._includers([header]) if not name.endswith(".h"))
        return min((name for name in users if name not in self._patched), default=None)

    def is_included(self, header: str) -> bool:
        """Whether any .cc file includes `header`, directly or not."""
        return any(name.endswith(".cc") for name in self._includers([header]))

    def what_is_shared(self, file: str) -> str:
        """Why our copy of `file` would disagree with official code, or nothing."""
        before, after = set(_scanned(self._source.read(file))), set(_scanned(self._read(file)))
        stateful = {each for each in after & before if each.has_state}
        faults = {"would change": before ^ after, "has variables that would exist twice": stateful}
        for fault, seeds in faults.items():
            for name, user in self._official_uses(file, seeds):
                return f"{name} {fault}, and official code also uses it, in {user}"
        return ""

    def _is_done_already(self, file: str, declaration: Declaration) -> bool:
        official = self._source.read(file)
        if not official or not _DONE_ALREADY.search(self._read(file) + official):
            return False
        wrappers = [each for each in _scanned(self._read(file)) if _DONE_ALREADY.search(each.text)]
        names = {name for each in wrappers for name in each.names}
        return bool(_DONE_ALREADY.search(declaration.text) or names & declaration.uses)

    def _official_uses(self, file: str, seeds: Iterable[Declaration]) -> Iterator[tuple[str, str]]:
        """Follows each name to what uses it, through our files and the headers, to the end."""
        work = [(file, each) for each in sorted(seeds, key=lambda each: each.text)]
        seen = set()
        for place, declaration in work:  # The list grows as it is read.
            if place in self._patched and self._is_done_already(place, declaration):
                yield "a registration other than a kernel's", f"the official copy of {place}"
            is_shared = place.endswith(".h") or not declaration.is_local
            for name in sorted(declaration.names if declaration.is_definition else ()):
                if (place, name, is_shared) in seen:
                    continue
                seen.add((place, name, is_shared))
                for reader in [place, *(self._readers(place, name) if is_shared else [])]:
                    users = [each for each in self._mentioning(reader, name) if name in each.uses]
                    if reader in self._patched or reader.endswith(".h"):
                        work += [(reader, each) for each in users]
                    elif users and not reader.endswith(".cu.cc"):  # Which has only the GPU's side.
                        yield name.replace(" ", ""), reader

    def _readers(self, file: str, name: str) -> list[str]:
        """The other files that can see `name`."""
        word = name.split()[0]

        def declares(other: str) -> bool:
            return any(word in each.names for each in self._mentioning(other, word))

        homes = [file] if file.endswith(".h") else list(filter(declares, self._headers_of(file)))
        if homes:
            return sorted({*homes, *self._includers(homes)} - {file, _FOR_XLA})
        # With no header, a neighbour can still declare it for itself.
        folder = file.rpartition("/")[0]
        neighbours = (f"{folder}/{path.name}" for path in (self._source.path / folder).glob("*.cc"))
        return [
            other
            for other in sorted(neighbours)
            if other != file and not _NOT_IN_THE_WHEEL.search(other)
            if (own := [each for each in self._mentioning(other, word) if word in each.names])
            if not any(each.is_definition for each in own)
        ]

    def _mentioning(self, file: str, name: str) -> list[Declaration]:
        text = self._read(file)
        return _scanned(text) if name.split()[0] in text else []

    def _read(self, file: str) -> str:
        return self._patched[file] if file in self._patched else self._source.read(file)

    def _headers_of(self, file: str) -> list[str]:
        headers = _INCLUDE.findall(self._read(file))
        for header in headers:  # The list grows as it is read.
            if header.startswith(KERNELS):
                inner = _INCLUDE.findall(self._read(header))
                headers += [
                    name for name in inner if name.startswith(KERNELS) and name not in headers
                ]
        return headers

    def _includers(self, headers: Collection[str]) -> set[str]:
        found, work = set[str](), list(headers)
        for header in work:  # The list grows as it is read.
            work += (new := sorted(self._included_by.get(header, set()) - found))
            found.update(new)
        return found

    @cached_property
    def _included_by(self) -> dict[str, set[str]]:
        def make(folder: Path) -> None:
            names = (name for name in self._source.files() if not _NOT_IN_THE_WHEEL.search(name))
            includes = {name: _INCLUDE.findall(self._source.read(name)) for name in names}
            (folder / "includes.json").write_text(json.dumps(includes))

        folder = self._cache.entry("trees", f"includes-{self._source.key}", make)
        includes = json.loads((folder / "includes.json").read_bytes())
        includes |= {name: _INCLUDE.findall(text) for name, text in self._patched.items()}
        graph: dict[str, set[str]] = {}
        for name, headers in includes.items():
            for header in headers:
                in_full = header if "/" in header else f"{name.rpartition('/')[0]}/{header}"
                graph.setdefault(in_full, set()).add(name)
        return graph
