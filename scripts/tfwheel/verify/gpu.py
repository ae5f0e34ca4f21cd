"""What the tests need on a real GPU, and a rehearsal of that without one."""

import os
from collections.abc import Mapping
from pathlib import Path

from tfwheel.cache import Cache
from tfwheel.errors import VerifyError
from tfwheel.fetch.equipment import Equipment, compiler_requirement
from tfwheel.matrix import Target
from tfwheel.verify.simulator import simulator_environment

# The CUDA runtime talks to the driver through undocumented tables, so it goes with the driver.
REHEARSED = ("libcuda.so.*", "libcudart.so.*", "libnvidia-ml.so.*", "libcudnn.so.*", "libsimgpu_*")


def code_cache(target: Target, cache: Cache) -> Path:
    """For what the driver and TensorFlow compile, which on a new GPU can take half an hour."""
    folder = cache.root / "gpu-code" / f"{target.stack.name}-{target.tensorflow.version}"
    for part in ("driver", "tensorflow"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    return folder


def gpu_settings(target: Target, equipment: Equipment, cache: Cache) -> dict[str, str]:
    """The same for our wheel and its stock twin, which has no CUDA of its own."""
    (site_packages, *_) = equipment.ours.parent.parent.glob("lib/*/site-packages")
    compiler = site_packages / "nvidia/cuda_nvcc"
    for name in ("bin/ptxas", "nvvm/libdevice/libdevice.10.bc"):
        if not (compiler / name).is_file():
            raise VerifyError(f"{compiler_requirement(target)} did not install {name}.")
    # The stack's own first: cuDNN's package brings the newest cuBLAS with it.
    folders = [equipment.runtime / "lib"] if equipment.runtime else []
    folders += sorted(site_packages.glob("nvidia/*/lib"))
    code = code_cache(target, cache)
    return {
        "LD_LIBRARY_PATH": _search_path(*folders, os.getenv("LD_LIBRARY_PATH")),
        "PATH": _search_path(compiler / "bin", os.getenv("PATH"), os.defpath),
        "XLA_FLAGS": f'--xla_gpu_cuda_data_dir="{compiler}"',
        "CUDA_CACHE_PATH": str(code / "driver"),
        "CUDA_CACHE_MAXSIZE": str(4 << 30),  # The most that the driver accepts.
        "TF_JIT_CACHE_DIR": str(code / "tensorflow"),
        # Without it, cuDNN's RNNs do not repeat their bits.
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    }


def rehearsal_settings(real: Mapping[str, str], simulator: Path, scratch: Path) -> dict[str, str]:
    """`real`, with only the driver and cuDNN simulated. Device code is compiled and not run."""
    (folder := scratch / "rehearsal").mkdir()
    for library in (path for pattern in REHEARSED for path in simulator.glob(pattern)):
        (folder / library.name).symlink_to(library)
    return {
        **real,
        **simulator_environment(folder),
        "LD_LIBRARY_PATH": _search_path(folder, real["LD_LIBRARY_PATH"]),
        "SIMGPU_COMPILE_KERNELS": "1",
        "SIMGPU_SKIP_LAUNCHES": "1",
    }


def _search_path(*folders: Path | str | None) -> str:
    return ":".join(str(folder) for folder in folders if folder)
