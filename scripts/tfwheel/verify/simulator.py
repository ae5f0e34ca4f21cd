"""Builds the simulated GPU in tests/simgpu for one TensorFlow release."""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from elftools.elf.elffile import ELFFile
from packaging.version import Version

from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.compile.clang import CLANG, LINK_SHARED, TENSORFLOW_DEFINES, run_clang
from tfwheel.compile.engine import Engine
from tfwheel.fetch import Inputs, fetch_sdk
from tfwheel.fetch.sdk import CUDNN_INCLUDE, INCLUDE
from tfwheel.files import digests_in, key_of, sha256_of
from tfwheel.matrix import Row, Target
from tfwheel.process import in_parallel, usable_cores

HOST_CASTS = "libsimgpu_host_casts.so"
FIRST_WITH_BFLOAT16 = Version("2.12")
_API_NAME = re.compile(
    rb"\0((nvml|cu(?:da|dnn|blasLt|blas|fft|rand|solver|sparse)?)[A-Z]\w+)(?=\0)"
)


def simulator_environment(folder: Path) -> dict[str, str]:
    # By bare name, because LD_PRELOAD cannot hold a path with spaces.
    preload = {"LD_PRELOAD": HOST_CASTS} if (folder / HOST_CASTS).exists() else {}
    return {"LD_LIBRARY_PATH": str(folder), **preload}


def build_simulator(target: Target, inputs: Inputs, engine: Engine, cache: Cache) -> Path:
    # Only the base row has CUDA's and cuDNN 8's headers, which describe the other versions too.
    row, cuda = target.row, fetch_sdk(target.matrix.base_row, cache)
    mounts = {"toolchain": inputs.toolchain, "sdk": inputs.sdk, "simgpu": resources.SIMULATOR}
    mounts["cuda"] = cuda

    def make(out: Path) -> None:
        engine.start()
        with console.step("Build the simulated GPU"):
            commands = _tensorflow_hooks(row) | _cuda_libraries(row, inputs.sdk, out)
            steps = [
                partial(run_clang, engine, name, [*argv, "-o", f"out/{name}"], mounts, out)
                for name, argv in commands.items()
            ]
            in_parallel(steps, usable_cores())

    sources = {k: v for k, v in digests_in(resources.SIMULATOR).items() if not k.endswith(".py")}
    key = key_of(
        sources,
        sha256_of(Path(__file__)),
        inputs.sdk.name,
        cuda.name,
        inputs.toolchain.name,
        row.cuda,
    )
    return cache.entry("simulators", key, make)


def _sources(folder: str) -> list[str]:
    paths = sorted((resources.SIMULATOR / folder).glob("*.cc"))
    return [f"simgpu/{folder}/{path.name}" for path in paths]


def _tensorflow_hooks(row: Row) -> dict[str, list[str]]:
    common = [*CLANG, *LINK_SHARED, *row.compile.abi, *TENSORFLOW_DEFINES, "-O1", "-Isimgpu"]
    common.append(f"-isystemsdk/{INCLUDE}")
    framework = ["-Lsdk/tensorflow", "-l:libtensorflow_framework.so.2"]
    hooks = {"libsimgpu_cpu_kernels.so": [*common, *_sources("cpu_kernels"), *framework]}
    if Version(row.tensorflow) >= FIRST_WITH_BFLOAT16:
        hooks[HOST_CASTS] = [*common, *_sources("host_casts")]
    return hooks


def _cuda_libraries(row: Row, sdk: Path, out: Path) -> dict[str, list[str]]:
    """Each library that TensorFlow opens. A function that is not simulated aborts by name."""
    config = (sdk / INCLUDE / "external/local_config_cuda/cuda/cuda/cuda_config.h").read_text()
    version = dict(re.findall(r'#define TF_(\w+)_VERSION "(.*)"', config))
    libraries = {
        "cudnn": (f"libcudnn.so.{version['CUDNN']}", "cudnn"),
        "cu": ("libcuda.so.1", "driver"),
        "cuda": (f"libcudart.so.{version.get('CUDART', version['CUDA'])}", "runtime"),
        "nvml": ("libnvidia-ml.so.1", "nvml"),
        "cublasLt": (f"libcublasLt.so.{version['CUBLAS']}", None),
    }
    for name in ("cublas", "cufft", "curand", "cusolver", "cusparse"):
        libraries[name] = (f"lib{name}.so.{version[name.upper()]}", None)

    major, minor = map(int, row.cuda.split("."))
    common = [*CLANG, *LINK_SHARED, "-std=c++17", "-mavx", "-Wall", "-Werror", "-Isimgpu"]
    common += ["-Wno-deprecated-declarations", f"-DSIMGPU_CUDNN_MAJOR={version['CUDNN']}"]
    common += [f"-DSIMGPU_CUDA_VERSION={major * 1000 + minor * 10}", "-ldl", "-lpthread"]
    common += [f"-isystemcuda/{INCLUDE}/third_party/gpus/cuda/include"]
    common += [f"-isystemcuda/{CUDNN_INCLUDE}"]

    names = _names_looked_up(sdk, row)
    commands = {}
    for prefix, (soname, folder) in libraries.items():
        lines = [f"SIMGPU_UNSIMULATED({name})\n" for name in sorted(names.get(prefix, ()))]
        if folder is None:
            getter = f"{prefix}GetProperty"
            lines = [line for line in lines if f"({getter})" not in line]
            lines.append(f"SIMGPU_VERSION_GETTER({getter}, {soname.split('.')[2]})\n")
        (out / f"{prefix}.cc").write_text('#include "common/unsimulated.h"\n' + "".join(lines))
        sources = [*(_sources(folder) if folder else []), f"out/{prefix}.cc"]
        commands[soname] = [*common, f"-Wl,-soname,{soname}", *sources]
    return commands


def _names_looked_up(sdk: Path, row: Row) -> Mapping[str, set[str]]:
    """The CUDA function names among the strings of TensorFlow's binaries, by prefix."""
    names: dict[str, set[str]] = {}
    for library in row.compile.libraries:
        with (sdk / "tensorflow" / library).open("rb") as stream:
            for section in map(ELFFile(stream).get_section_by_name, (".dynstr", ".rodata")):
                for name, prefix in _API_NAME.findall(section.data() if section else b""):
                    names.setdefault(os.fsdecode(prefix), set()).add(os.fsdecode(name))
    return names
