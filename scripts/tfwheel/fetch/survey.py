"""What an official TensorFlow wheel says of how it was built."""

import mmap
import re
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesHeaderParser
from pathlib import Path
from zipfile import ZipFile

from elftools.elf.elffile import ELFFile
from packaging.requirements import Requirement

from tfwheel.errors import UsageError
from tfwheel.fatbin import is_hopper_only, ptx_in
from tfwheel.fetch.sdk import CUDA_CONFIG, CUDNN_INCLUDE, INCLUDE
from tfwheel.unzip import extract_member
from tfwheel.wheel_name import WheelName

_LIBRARIES = ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2")
_INCLUDES = ("third_party/gpus/cuda/include", "external/farmhash_archive/src")


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What an official wheel says of how it was built."""

    cuda: str
    # Only the major version before 2.16, whose wheels have no cuDNN header.
    cudnn: str
    abi: list[str]
    includes: list[str]
    libraries: list[str]
    hopper_only: list[str]
    requirements: list[Requirement]


def read_metadata(wheel: Path) -> Message:
    """The headers of a wheel's METADATA file."""
    with ZipFile(wheel) as archive:
        text = archive.read(f"{WheelName.parse(wheel.name).stem}.dist-info/METADATA")
    return BytesHeaderParser().parsebytes(text)


def survey(wheel: Path, scratch: Path) -> Survey:
    """Reads `wheel`, which has matched its pin. Raises UsageError if it has no GPU support."""
    with ZipFile(wheel) as archive:
        names = set(archive.namelist())
        headers = [CUDA_CONFIG, f"{CUDNN_INCLUDE}/include/cudnn_version.h"]
        text = b"".join(archive.read(name) for name in headers if name in names).decode()
        defined = dict(re.findall(r'^#define (\w+) +"?([\d.]+)', text, re.MULTILINE))
        if not {"TF_CUDA_VERSION", "TF_CUDNN_VERSION"} <= defined.keys():
            raise UsageError(f"{wheel.name} was not built for CUDA.", "Choose another release.")
        libraries = [name for name in _LIBRARIES if f"tensorflow/{name}" in names]
        for name in libraries:
            extract_member(archive, f"tensorflow/{name}", scratch / name)
    cudnn = [defined["TF_CUDNN_VERSION"], defined.get("CUDNN_MINOR")]
    return Survey(
        cuda=".".join(defined["TF_CUDA_VERSION"].split(".")[:2]),
        cudnn=".".join(filter(None, cudnn)),
        abi=_abi_of(scratch / libraries[0]),
        includes=[
            folder
            for folder in _INCLUDES
            if any(name.startswith(f"{INCLUDE}/{folder}/") for name in names)
        ],
        libraries=libraries,
        hopper_only=[name for name in libraries if _has_hopper_only_ptx(scratch / name)],
        requirements=list(map(Requirement, read_metadata(wheel).get_all("Requires-Dist", []))),
    )


def _abi_of(library: Path) -> list[str]:
    """The C++ standard decides whose string_view is in the symbols, and the ABI whose string."""
    with library.open("rb") as stream:
        symbols = ELFFile(stream).get_section_by_name(".dynstr")
        names = symbols.data() if symbols else b""
    has_new_strings = re.search(rb"_ZN10tensorflow\w*__cxx11", names) is not None
    standard = "c++17" if b"basic_string_view" in names else "c++14"
    return [f"-std={standard}", f"-D_GLIBCXX_USE_CXX11_ABI={int(has_new_strings)}"]


def _has_hopper_only_ptx(library: Path) -> bool:
    with library.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        return any(is_hopper_only(ptx.text(data)) for ptx in ptx_in(data))
