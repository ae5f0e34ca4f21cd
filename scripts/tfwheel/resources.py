"""Where the matrix, patches, Dockerfiles and test equipment are."""

from pathlib import Path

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
