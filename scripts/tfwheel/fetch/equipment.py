"""What testing a build takes from the network. The verify stage itself takes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.fetch import Inputs, fetch_sdk
from tfwheel.fetch.environments import (
    bounds_for,
    corrects_gpu_code,
    create_environment,
    installed_with,
    stock_python,
    tools_for_tests,
)
from tfwheel.fetch.programs import install_programs
from tfwheel.fetch.pypi import download_wheel
from tfwheel.files import key_of
from tfwheel.manifest import read_manifest
from tfwheel.matrix import Target, WheelPin
from tfwheel.unzip import extract_member


@dataclass(frozen=True, kw_only=True)
class Equipment:
    """What verification needs besides the wheels. `ours` and `stock` are interpreters."""

    # Interpreters.
    ours: Path
    stock: Path
    cuda_headers: Path
    # The wheel of TensorFlow that this build's users run, which may be an official one.
    users_tensorflow: Path
    # For a real GPU, where pip has no CUDA libraries.
    runtime: Path | None
    # For a release whose GPU code is corrected.
    ptxas: Path | None


def compiler_requirement(target: Target) -> str:
    """NVIDIA's package of ptxas and libdevice. CUDA 10 has none, and CUDA 11's serves it."""
    return f"nvidia-cuda-nvcc-cu{max(int(target.stack.cuda.partition('.')[0]), 11)}"


def fetch_cuda_headers(target: Target, cache: Cache) -> Path:
    """For the simulator. Only the base release has cuDNN 8's, which describe the others too."""
    return fetch_sdk(target.matrix.base, cache)


def fetch_ptxas(pin: WheelPin, cache: Cache) -> Path:
    """Apart from the environments, where a release may pin an older one."""
    wheel = download_wheel(pin, cache)

    def make(folder: Path) -> None:
        with ZipFile(wheel) as archive:
            extract_member(archive, "nvidia/cuda_nvcc/bin/ptxas", folder / "ptxas")
        (folder / "ptxas").chmod(0o755)

    return cache.entry("sdks", key_of("ptxas", pin.sha256), make) / "ptxas"


def fetch_equipment(
    target: Target,
    wheels: Sequence[Path],
    inputs: Inputs,
    *,
    real_gpu: bool,
    scratch: Path,
    cache: Cache,
) -> Equipment:
    """Our wheels are installed into a new environment in `scratch`. The rest stays in the cache."""
    stack, stock = target.stack, stock_python(target, inputs, cache)
    users_tensorflow = inputs.official_wheel if target.keras_alone else wheels[0]
    if stack.platform:
        users_tensorflow = download_wheel(stack.platform.official, cache)
        install_programs([f"python={target.tensorflow.python}"], cache, "win-64")

    needs = ["tensorflow", *tools_for_tests(target)]
    needs += bounds_for(target) if target.keras_alone and not stack.platform else []
    if real_gpu:
        needs += [read_manifest(wheels[0]).requirement, compiler_requirement(target)]
        needs += ["tensorflow[and-cuda]"] if target.keras_alone and not stack.runtime else []
    with console.step("Install the wheel into a clean environment"):
        installed = installed_with(target, wheels, inputs)
        ours = create_environment(scratch / "env", target.python, installed, needs, cache)
    ptxas = target.matrix.ptxas
    return Equipment(
        ours=ours,
        stock=stock,
        cuda_headers=fetch_cuda_headers(target, cache),
        users_tensorflow=users_tensorflow,
        runtime=install_programs(stack.runtime, cache) if real_gpu and stack.runtime else None,
        ptxas=fetch_ptxas(ptxas, cache) if ptxas and corrects_gpu_code(target) else None,
    )
