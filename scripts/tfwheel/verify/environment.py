"""Clean virtual environments, filled as a user's would be."""

import os
import shutil
from collections.abc import Sequence
from functools import cache as memoized
from pathlib import Path

from uv import find_uv_bin

from tfwheel import console, process
from tfwheel.cache import Cache
from tfwheel.errors import VerifyError
from tfwheel.fetch import Inputs
from tfwheel.fetch.programs import python_interpreter
from tfwheel.fetch.pypi import PIP
from tfwheel.fetch.web import without_credentials
from tfwheel.files import key_of
from tfwheel.matrix import Target

TEST_TOOLS = ("pytest", "pytest-xdist")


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
    folder: Path, python: str, wheels: Sequence[Path], requirements: Sequence[str], cache: Cache
) -> Path:
    """Install `wheels` and what `requirements` need beside them. Returns the interpreter."""
    base = python_interpreter(python, cache)
    _uv(cache, "make an environment", "venv", "--relocatable", "--python", base, folder)
    inside = folder / "bin" / "python"
    install: list[str | Path] = ["pip", "install", "--python", inside]
    # Kept out of uv's cache, where each build would leave another 1.4 GB.
    scratch = ["--cache-dir", str(folder / "uv-cache")]
    _uv(cache, "install the wheel", *install, *scratch, "--no-deps", *wheels)
    shutil.rmtree(folder / "uv-cache")
    _uv(cache, "install its dependencies", *install, *requirements, *TEST_TOOLS)
    _uv(cache, "satisfy its requirements", "pip", "check", "--python", inside)
    return inside


def stock_python(target: Target, inputs: Inputs, cache: Cache) -> Path:
    wheels = [inputs.official_wheel, inputs.keras_wheel]

    def make(folder: Path) -> None:
        with console.step("Install the stock wheel"):
            create_environment(folder, target.python, wheels, ["tensorflow"], cache)

    base = python_interpreter(target.python, cache)
    key = key_of([wheel.parent.name for wheel in wheels], str(base), TEST_TOOLS)
    return cache.entry("environments", key, make) / "bin" / "python"
