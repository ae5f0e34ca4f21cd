"""Reads a wheel's facts from its bytes. Nothing in it is run."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal

from tfwheel.errors import UsageError
from tfwheel.files import CHUNK
from tfwheel.inspection.archive import open_wheel, read_text
from tfwheel.manifest import MANIFEST_PATH, parse_manifest
from tfwheel.matrix import Model

# The libraries that may hold the ops. Before 1.8, Linux has them in contrib.
BINARY = re.compile(
    r".*/((lib)?_pywrap_tensorflow_(internal|common)|libtensorflow_(cc|framework)|_cudnn_rnn_ops)"
    r"\.(so(\.\d+)?|pyd|dll)"
)
# A short name such as CudnnRNN may be compiled into instructions, so only long ones count.
_OPS = {b"CudnnRNNParamsSize\0", b"CudnnRNNBackprop\0"}
# In a class's name, as MSVC, GCC and clang write it.
_KERNEL = re.compile(rb"CudnnRNN(Forward|Backward)Op[\w@]{1,12}GpuDevice")
_IMPORT = re.compile(rb"(cublas|cudnn)64_(\d+)\.dll")


class Findings(Model):
    """What `tfwheel inspect` reports. `patches` gives each one's outcome."""

    format: Literal[1] = 1
    project: str
    version: str
    platform: Literal["linux", "windows"]
    cuda: str | None
    cudnn: str | None
    patches: dict[str, str]
    ops: bool
    gpu_kernels: bool


def verdict(ops: object, gpu_kernels: object) -> str:
    """What is wrong, or nothing."""
    if not ops:
        return "The CudnnRNN ops are not in this wheel."
    return "" if gpu_kernels else "This wheel has the CudnnRNN ops but no GPU kernels for them."


def inspect_wheel(path: Path) -> Findings:
    """Works on any TensorFlow wheel. Raises UsageError for any other file."""
    with open_wheel(path) as archive:
        metadata = read_text(archive, r"[^/]+\.dist-info/METADATA")
        binaries = [name for name in archive.namelist() if BINARY.fullmatch(name)]
        if not binaries:
            remedy = "On Windows since 2.11, the binaries are in tensorflow-intel."
            raise UsageError(f"{path} holds no TensorFlow binary.", remedy)
        found: set[bytes] = set()
        for name in binaries:
            with archive.open(name) as member:
                found.update(_traces_in(member))
        build = read_text(archive, r".*/python/platform/build_info\.py")
        build += read_text(archive, r".*/cuda_config\.h") if "cuda_build', True" in build else ""
        recorded = read_text(archive, rf"[^/]+\.dist-info/{MANIFEST_PATH}")
    patches = parse_manifest(recorded, path).patches if recorded else ()
    imports = b" ".join(sorted(found)).decode(errors="replace")
    return Findings(
        project=_first(r"^Name: *(\S+)", metadata) or "unknown",
        version=_first(r"^Version: *(\S+)", metadata) or "unknown",
        platform="windows" if any(name.endswith(".pyd") for name in binaries) else "linux",
        cuda=_cuda(_version_in(build, "cuda") or _first(r"cublas(64_\d+)", imports)),
        cudnn=_first(r"(\d+)$", _version_in(build, "cudnn") or "")
        or _first(r"cudnn64_(\d+)", imports),
        patches={patch.name: patch.outcome for patch in patches},
        ops=found >= _OPS,
        gpu_kernels=found >= {b"Forward", b"Backward"},
    )


def _traces_in(stream: IO[bytes]) -> Iterator[bytes]:
    tail = b""
    while chunk := stream.read(CHUNK):
        text, tail = tail + chunk, chunk[-64:]
        if b"CudnnRNN" in text:
            yield from (name for name in _OPS if name in text)
            yield from _KERNEL.findall(text)
        if b".dll\0" in text:
            yield from (match[0][:32] for match in [_IMPORT.search(text)] if match)
            yield from re.findall(rb"cudnn64_\d\.dll", text)


def _first(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return "".join(filter(str.isprintable, match[1][:100])) if match else None


def _version_in(build: str, library: str) -> str | None:
    return _first(rf"(?i){library}_version(?:_number)?'?[,:= ]+['\"]([\d._]+)", build)


def _cuda(version: str | None) -> str | None:
    # Windows builds give 64_112 for 11.2.
    return version and re.sub(r"^64_(\d+)(\d)$", r"\1.\2", version)
