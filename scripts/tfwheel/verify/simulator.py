"""Builds the simulated GPU in tests/simgpu for one TensorFlow release."""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from zipfile import ZipFile

from elftools.elf.elffile import ELFFile
from packaging.version import Version

from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.compile.clang import CLANG, LINK_SHARED, TENSORFLOW_DEFINES, run_clang
from tfwheel.compile.engine import Engine
from tfwheel.fetch import Inputs
from tfwheel.fetch.sdk import CUDA_CONFIG, CUDNN_INCLUDE, INCLUDE
from tfwheel.files import digests_in, key_of, sha256_of
from tfwheel.matrix import Target, TensorFlow
from tfwheel.process import in_parallel, usable_cores
from tfwheel.unzip import extract_member

HOST_CASTS = "libsimgpu_host_casts.so"
FIRST_WITH_BFLOAT16 = Version("2.13")
_API_NAME = re.compile(
    rb"\0((nvml|cu(?:da|dnn|blasLt|blas|fft|rand|solver|sparse)?)[A-Z]\w+)(?=\0)"
)


def simulator_environment(folder: Path) -> dict[str, str]:
    """The variables under which a process sees the simulated GPU in `folder`."""
    # By bare name, because LD_PRELOAD cannot hold a path with spaces.
    preload = {"LD_PRELOAD": HOST_CASTS} if (folder / HOST_CASTS).exists() else {}
    return {"LD_LIBRARY_PATH": str(folder), **preload}


def build_simulator(
    target: Target, inputs: Inputs, cuda: Path, engine: Engine, cache: Cache
) -> Path:
    """The folder of its libraries. `cuda` is from `fetch_cuda_headers`."""
    mounts = {"toolchain": inputs.toolchain, "sdk": inputs.sdk, "simgpu": resources.SIMULATOR}
    mounts["cuda"] = cuda

    def make(out: Path) -> None:
        engine.start()
        with console.step("Build the simulated GPU"):
            commands = _tensorflow_hooks(target.tensorflow) | _cuda_libraries(target, inputs, out)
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
        target.stack.cuda,
    )
    return cache.entry("simulators", key, make)


def _sources(folder: str) -> list[str]:
    paths = sorted((resources.SIMULATOR / folder).glob("*.cc"))
    return [f"simgpu/{folder}/{path.name}" for path in paths]


def _tensorflow_hooks(release: TensorFlow) -> dict[str, list[str]]:
    common = [*CLANG, *LINK_SHARED, *release.compile.abi, *TENSORFLOW_DEFINES, "-O1", "-Isimgpu"]
    common.append(f"-isystemsdk/{INCLUDE}")
    framework = ["-Lsdk/tensorflow", "-l:libtensorflow_framework.so.2"]
    hooks = {"libsimgpu_cpu_kernels.so": [*common, *_sources("cpu_kernels"), *framework]}
    if Version(release.version) >= FIRST_WITH_BFLOAT16:
        hooks[HOST_CASTS] = [*common, *_sources("host_casts")]
    return hooks


def _cuda_libraries(target: Target, inputs: Inputs, out: Path) -> dict[str, list[str]]:
    """Each library that TensorFlow opens. A function that is not simulated aborts by name."""
    config = (inputs.sdk / CUDA_CONFIG).read_text()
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

    major, minor = map(int, target.stack.cuda.split("."))
    common = [*CLANG, *LINK_SHARED, "-std=c++17", "-mavx", "-Wall", "-Werror", "-Isimgpu"]
    common += ["-Wno-deprecated-declarations", f"-DSIMGPU_CUDNN_MAJOR={version['CUDNN']}"]
    common += [f"-DSIMGPU_CUDA_VERSION={major * 1000 + minor * 10}", "-ldl", "-lpthread"]
    common += [f"-isystemcuda/{INCLUDE}/third_party/gpus/cuda/include"]
    common += [f"-isystemcuda/{CUDNN_INCLUDE}"]

    names = _names_looked_up(inputs.official_wheel, target.tensorflow, out / "library")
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


def _names_looked_up(wheel: Path, release: TensorFlow, scratch: Path) -> Mapping[str, set[str]]:
    """The CUDA function names among the strings of TensorFlow's binaries, by prefix."""
    names: dict[str, set[str]] = {}
    for library in release.compile.libraries:
        with ZipFile(wheel) as archive:
            extract_member(archive, f"tensorflow/{library}", scratch)
        with scratch.open("rb") as stream:
            for section in map(ELFFile(stream).get_section_by_name, (".dynstr", ".rodata")):
                for name, prefix in _API_NAME.findall(section.data() if section else b""):
                    names.setdefault(os.fsdecode(prefix), set()).add(os.fsdecode(name))
        scratch.unlink()
    return names
