"""A kernel's #include lines, compiled once.

They are most of a small kernel's compile, and an edit to its patch seldom touches them. The first
build goes the same way as a rebuild, so that both give the same bytes.
"""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from tfwheel.cache import Cache
from tfwheel.compile.clang import WORKING_FOLDER
from tfwheel.compile.objects import OBJECT, Unit
from tfwheel.files import key_of, write_files

_DIRECTIVE_OR_SPACE = re.compile(
    rb"\s+|//[^\n]*|/\*.*?\*/|#[ \t]*(\w*)(?:/\*.*?\*/|\\\n|[^\n])*\n", re.DOTALL
)
# clang records absolute paths, and each run has another working folder.
_RELOCATABLE = ("-Xclang", f"-working-directory={WORKING_FOLDER}")


def preamble_of(source: bytes) -> bytes:
    """The whole lines before the first line of code, less any #if that is still open there."""
    position = end = depth = 0
    while match := _DIRECTIVE_OR_SPACE.match(source, position):
        position, word = match.end(), match[1]
        if word is not None:
            depth += word.startswith(b"if") - (word == b"endif")
            end = position if depth == 0 else end
    return source[:end]


def with_precompiled_headers(unit: Unit, source: str, headers_key: str, cache: Cache) -> Unit:
    """`unit` in two steps. `headers_key` stands for all of its inputs but the file `source`."""
    text = preamble_of((unit.mounts["src"] / source).read_bytes())
    if b"include" not in text:
        return unit
    files = {"preamble.h": text}
    key = key_of("preamble", text.decode())
    preamble = cache.entry("trees", key, lambda folder: write_files(folder, files))
    mounts = {**unit.mounts, "preamble": preamble}
    start = (*unit.argv[: unit.argv.index("-c")], *_RELOCATABLE)
    argv = (*start, f"-iquotesrc/{PurePosixPath(source).parent}", "-fpch-instantiate-templates")
    argv += ("-Xclang", "-fno-pch-timestamp", "-xc++-header", "preamble/preamble.h")
    argv += ("-o", f"out/{OBJECT}")
    headers = replace(
        unit,
        name=f"the headers of {unit.name}",
        argv=argv,
        mounts=mounts,
        key=key_of(argv, key, headers_key),
    )
    argv = (*start, "-include-pch", f"first/{OBJECT}", "-Xclang", f"-preamble-bytes={len(text)},1")
    argv += unit.argv[unit.argv.index("-c") :]
    return replace(unit, argv=argv, mounts=mounts, key=key_of(argv, unit.key), first=headers)
