"""The fetch stage: a build's pinned inputs, downloaded, checked and unpacked."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfwheel.cache import Cache
from tfwheel.fetch.conda import download_package, unpack_packages
from tfwheel.fetch.pypi import download_wheel
from tfwheel.fetch.sdk import unpack_sdk
from tfwheel.fetch.source import fetch_source
from tfwheel.matrix import Target, TensorFlow
from tfwheel.process import in_parallel


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Each folder is named for a digest of what went into it."""

    official_wheel: Path
    keras_wheel: Path | None
    source: Path
    toolchain: Path
    sdk: Path
    tf_keras_wheel: Path | None = None


def fetch(target: Target, cache: Cache) -> Inputs:
    """Downloads only what the cache lacks. Raises FetchError if a file differs from its pin."""
    official_wheel = download_wheel(target.official_wheel, cache)
    unpack = _download_sdk(target.tensorflow, cache)
    keras = {each.project: download_wheel(each, cache) for each in target.keras_packages}
    packages = [download_package(pin, cache) for pin in target.matrix.toolchain.packages]
    sdk, source, toolchain = in_parallel(
        [
            unpack,
            lambda: fetch_source(target.matrix.source, cache),
            lambda: unpack_packages("the toolchain", packages, cache),
        ]
    )
    return Inputs(
        official_wheel=official_wheel,
        keras_wheel=keras.get("keras"),
        tf_keras_wheel=keras.get("tf_keras"),
        source=source,
        toolchain=toolchain,
        sdk=sdk,
    )


def fetch_sdk(release: TensorFlow, cache: Cache) -> Path:
    """The folder of headers and hollow libraries to compile against for `release`."""
    return _download_sdk(release, cache)()


def _download_sdk(release: TensorFlow, cache: Cache) -> Callable[[], Path]:
    """Returns the step that unpacks it."""
    # Always the default Python's, so that one compile serves every Python.
    wheel, pin = (
        download_wheel(release.wheels[release.python], cache),
        release.compile.cudnn_headers,
    )
    cudnn = download_wheel(pin, cache) if pin else None
    return lambda: unpack_sdk(wheel, cudnn, release.compile.libraries, cache)
