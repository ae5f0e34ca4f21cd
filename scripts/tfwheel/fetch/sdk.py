"""What the overlay compiles against: the official wheel's headers and libraries, and cuDNN's."""

from array import array
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from elftools.elf.elffile import ELFFile

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.errors import FetchError
from tfwheel.files import key_of
from tfwheel.process import check_cancelled
from tfwheel.unzip import extract_member

# Inside the SDK's folder.
INCLUDE = "tensorflow/include"
CUDNN_INCLUDE = f"{INCLUDE}/third_party/gpus/cudnn"
CUDA_CONFIG = f"{INCLUDE}/external/local_config_cuda/cuda/cuda/cuda_config.h"
# Half of a recent wheel's headers are those of its compilers, which no kernel includes.
_LEFT_OUT = tuple(
    f"{INCLUDE}/{folder}/"
    for folder in (
        "external/cutlass_archive",
        "external/llvm-project",
        "external/local_config_cuda/cuda/cuda/include",
        "external/stablehlo",
        "external/triton",
        "tensorflow/compiler/mlir",
    )
)
_READ_BY_THE_LINKER = (".dyn", ".gnu.version", ".shstrtab")
_GLOBAL = 1  # The version index of a symbol that has no version.


def unpack_sdk(wheel: Path, cudnn: Path | None, libraries: tuple[str, ...], cache: Cache) -> Path:
    """A folder to compile and link against. Its libraries are hollow, and cannot be loaded."""

    def make(folder: Path) -> None:
        with console.step("Unpack headers and libraries"):
            with ZipFile(wheel) as archive:
                names = archive.namelist()
                for name in (f"tensorflow/{library}" for library in libraries):
                    if name not in names:
                        remedy = "Check compile.libraries in the matrix."
                        raise FetchError(f"{wheel.name} lacks {name}.", remedy)
                    _extract(archive, name, whole := folder / "whole")
                    _copy_hollow(whole, folder / name)
                    whole.unlink()
                for name in names:
                    if name.startswith(f"{INCLUDE}/") and not name.startswith(_LEFT_OUT):
                        _extract(archive, name, folder / name)
            if cudnn is None:
                return
            with ZipFile(cudnn) as archive:
                for name in archive.namelist():
                    if name.endswith(".h"):
                        _extract(archive, name, folder / CUDNN_INCLUDE / PurePosixPath(name).name)

    key = key_of(wheel.parent.name, cudnn and cudnn.parent.name, libraries, _LEFT_OUT)
    return cache.entry("sdks", key, make)


def _extract(archive: ZipFile, name: str, destination: Path) -> None:
    check_cancelled()
    if not name.endswith("/") and ".." not in PurePosixPath(name).parts:
        extract_member(archive, name, destination)


def _copy_hollow(library: Path, destination: Path) -> None:
    """Leaves holes where the code and data were, which saves a gigabyte for each release."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with library.open("rb") as whole, destination.open("wb") as hollow:
        elf = ELFFile(whole)
        spans = [(0, elf["e_ehsize"])]
        spans += [(elf[f"e_{t}off"], elf[f"e_{t}num"] * elf[f"e_{t}entsize"]) for t in ("ph", "sh")]
        spans += [
            (section["sh_offset"], section["sh_size"])
            for section in elf.iter_sections()
            if section.name.startswith(_READ_BY_THE_LINKER)
        ]
        hollow.truncate(library.stat().st_size)
        for offset, size in spans:
            whole.seek(offset)
            hollow.seek(offset)
            hollow.write(whole.read(size))
        if versions := elf.get_section_by_name(".gnu.version"):
            # 2.12 has a global symbol whose version is "local", which lld takes for corruption.
            first, *rest = array("H", versions.data())
            hollow.seek(versions["sh_offset"])
            hollow.write(array("H", [first, *(index or _GLOBAL for index in rest)]))
