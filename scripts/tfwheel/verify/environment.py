"""Clean virtual environments, filled as a user's would be."""

import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache as memoized
from pathlib import Path

from uv import find_uv_bin

from tfwheel import process
from tfwheel.cache import Cache
from tfwheel.errors import VerifyError
from tfwheel.fetch.pypi import PIP
from tfwheel.fetch.web import without_credentials

TEST_TOOLS = ("pytest", "pytest-xdist")


def interpreter(version: str) -> str:
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    if found := shutil.which(f"python{version}"):
        return found
    raise VerifyError(f"The wheel is for Python {version}, which is not on PATH.", "Install it.")


@memoized
def _index_settings() -> dict[str, str]:
    """uv does not read pip's settings, so pass on the index that this machine gives pip."""
    configured = process.read_secretly([*PIP, "config", "get", "global.index-url"]).strip()
    index = os.environ.get("PIP_INDEX_URL") or configured
    return {"UV_DEFAULT_INDEX": index} if index else {}


def _uv(cache: Cache, purpose: str, *argv: str | Path) -> None:
    env = {**_index_settings(), **os.environ, "UV_CACHE_DIR": str(cache.root / "uv")}
    finished = process.run([find_uv_bin(), *argv], env=env, cwd=cache.root)
    if not finished.ok:
        raise VerifyError(f"Could not {purpose}:\n{without_credentials(finished.tail())}")


def create_environment(
    folder: Path, python: str, wheels: Sequence[Path], requirement: str, cache: Cache
) -> Path:
    """Install `wheels` and what `requirement` needs beside them. Returns the interpreter."""
    _uv(cache, "make an environment", "venv", "--relocatable", "--python", python, folder)
    inside = folder / "bin" / "python"
    install: list[str | Path] = ["pip", "install", "--python", inside]
    # Kept out of uv's cache, where each build would leave another 1.4 GB.
    scratch = ["--cache-dir", str(folder / "uv-cache")]
    _uv(cache, "install the wheel", *install, *scratch, "--no-deps", *wheels)
    shutil.rmtree(folder / "uv-cache")
    _uv(cache, "install its dependencies", *install, requirement, *TEST_TOOLS)
    _uv(cache, "satisfy its requirements", "pip", "check", "--python", inside)
    return inside
