"""Where the matrix, patches, Dockerfiles and test equipment are."""

import glob
import re
from pathlib import Path

from tfwheel.files import read_edited_text

_PACKAGE = Path(__file__).resolve().parent
# An installed package carries them; a checkout has them at its top.
ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent.parent

MATRIX = ROOT / "matrix.toml"
PATCHES = ROOT / "patches"
DOCKER = ROOT / "docker"
OVERLAY = ROOT / "overlay"
REGRESSION_SUITE = ROOT / "tests" / "regression"
SIMULATOR = ROOT / "tests" / "simgpu"
LICENSE = ROOT / "LICENSE"


def overlay_file(name: str) -> bytes:
    """A file of overlay/, or of a folder in it, with LF line ends."""
    path = next(OVERLAY.rglob(glob.escape(name)), OVERLAY / name)
    return read_edited_text(path).encode()


def with_imports(name: str) -> list[str]:
    """`name`, and every file beside it that it imports or includes."""
    names = [name]
    for known in names:  # The list grows as it is read.
        text = overlay_file(known).decode()
        found = {f"{name}.py" for name in re.findall(r"(?m)^from \.(?: import )?(\w+)", text)}
        found |= set(re.findall(r'(?m)^#include "(\w+\.h)"', text))
        names += sorted(found - set(names))
    return names
