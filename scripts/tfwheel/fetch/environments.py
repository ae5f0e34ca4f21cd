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
from tfwheel.wheel_name import WheelName

TEST_TOOLS = ("pytest", "pytest-xdist")
# onnx 1.19.0 needs a later ml_dtypes than it says, and than TensorFlow 2.16 allows.
EXPORT_TOOLS = ("ai-edge-litert", "onnx!=1.19.0", "onnxruntime", "tf2onnx>=1.17")


def _uv(cache: Cache, purpose: str, *argv: str | Path) -> None:
    finished = run_uv(cache, *argv)
    if not finished.ok:
        raise VerifyError(f"Could not {purpose}:\n{without_credentials(finished.tail())}")


def corrects_gpu_code(target: Target) -> bool:
    """Whether this build's TensorFlow has PTX that we correct."""
    return bool(target.tensorflow.hopper_only) and not target.keras_alone


def tools_for_tests(target: Target) -> list[str]:
    """pytest, what converts and runs a model that Keras 3 has exported, and what unpacks PTX."""
    exports = target.keras is not None and target.keras.is_keras_3
    return [*TEST_TOOLS, *(EXPORT_TOOLS if exports else ()), *["lz4"] * corrects_gpu_code(target)]


def bounds_for(target: Target) -> list[str]:
    """Without the upper bounds that we add, an old release of stock no longer starts."""
    return [text for text in target.tensorflow.require if "extra" not in text]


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
    pins = [WheelName.parse(wheel.name).requirement for wheel in wheels]
    _uv(cache, "install its dependencies", *install, *pins, *requirements)
    _uv(cache, "satisfy its requirements", "pip", "check", "--python", inside)
    return inside


def _requirements(target: Target, extra: Sequence[str]) -> list[str]:
    return ["tensorflow", *bounds_for(target), *tools_for_tests(target), *extra]


def _key(target: Target, digests: Sequence[str], extra: Sequence[str], cache: Cache) -> str:
    return key_of(digests, target.python, str(cache.root), _requirements(target, extra))


def _kept(
    kind: str,
    title: str,
    target: Target,
    wheels: Sequence[Path],
    extra: Sequence[str],
    cache: Cache,
) -> Path:
    """The interpreter of an environment that stays in the cache, and that nothing may change."""

    def make(folder: Path) -> None:
        with console.step(title):
            create_environment(folder, target.python, wheels, _requirements(target, extra), cache)

    python_interpreter(target.python, cache)  # The environment links to it.
    key = _key(target, [cache.sha256(wheel) for wheel in wheels], extra, cache)
    return cache.entry(kind, key, make) / "bin" / "python"


def discard_stock(target: Target, cache: Cache) -> None:
    """Frees the environment that `stock_python` made for `target`."""
    pins = [target.official_wheel, *target.keras_packages]
    cache.discard(cache.root / "environments" / _key(target, [p.sha256 for p in pins], (), cache))


def stock_python(target: Target, inputs: Inputs, cache: Cache, extra: Sequence[str] = ()) -> Path:
    """The interpreter of a cached environment with the official wheels and `extra`."""
    wheels = [inputs.official_wheel, *filter(None, [inputs.keras_wheel, inputs.tf_keras_wheel])]
    return _kept("environments", "Install the stock wheel", target, wheels, extra, cache)


def our_python(
    target: Target, wheels: Sequence[Path], inputs: Inputs, cache: Cache, extra: Sequence[str] = ()
) -> Path:
    """Each new build leaves another of these, so they are of a kind that `clean` removes."""
    wheels = installed_with(target, wheels, inputs)
    return _kept("installations", "Install our wheel", target, wheels, extra, cache)


def installed_with(target: Target, wheels: Sequence[Path], inputs: Inputs) -> list[Path]:
    """A Keras that is built alone is tested beside stock TensorFlow for Linux."""
    return [*wheels, *[inputs.official_wheel] * target.keras_alone]
