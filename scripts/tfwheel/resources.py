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
    """`name`, and every module of overlay/ that it needs through relative imports."""
    names = [name]
    for known in names:  # The list grows as it is read.
        found = re.findall(rb"^from \.(?: import )?(\w+)", overlay_file(known), re.MULTILINE)
        names += sorted({f"{module.decode()}.py" for module in found} - set(names))
    return names
