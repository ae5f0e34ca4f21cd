"""Clean virtual environments, filled as a user's would be."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.errors import VerifyError
from tfwheel.fetch import Inputs
from tfwheel.fetch.programs import python_interpreter
from tfwheel.fetch.pypi import run_uv
from tfwheel.fetch.web import without_credentials
from tfwheel.files import key_of
from tfwheel.matrix import Target

TEST_TOOLS = ("pytest", "pytest-xdist")


def _uv(cache: Cache, purpose: str, *argv: str | Path) -> None:
    finished = run_uv(cache, *argv)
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
    # Pinned, or uv would settle a conflict with the test tools by taking another TensorFlow.
    pins = ["==".join(wheel.name.split("-")[:2]) for wheel in wheels]
    _uv(cache, "install its dependencies", *install, *pins, *requirements, *TEST_TOOLS)
    _uv(cache, "satisfy its requirements", "pip", "check", "--python", inside)
    return inside


def stock_python(target: Target, inputs: Inputs, cache: Cache) -> Path:
    wheels = [inputs.official_wheel, *filter(None, [inputs.keras_wheel])]
    # Without the upper bounds that we add, an old release no longer starts.
    requirements = ["tensorflow", *(text for text in target.row.require if "extra" not in text)]

    def make(folder: Path) -> None:
        with console.step("Install the stock wheel"):
            create_environment(folder, target.python, wheels, requirements, cache)

    base = python_interpreter(target.python, cache)
    key = key_of([wheel.parent.name for wheel in wheels], str(base), requirements, TEST_TOOLS)
    return cache.entry("environments", key, make) / "bin" / "python"
