"""What the overlay compiles against: the official wheel's headers and libraries, and cuDNN's."""

import shutil
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.errors import FetchError
from tfwheel.files import CHUNK, key_of
from tfwheel.process import check_cancelled

# Inside the SDK's folder.
INCLUDE = "tensorflow/include"
CUDNN_INCLUDE = f"{INCLUDE}/third_party/gpus/cudnn"


def unpack_sdk(wheel: Path, cudnn: Path | None, libraries: tuple[str, ...], cache: Cache) -> Path:
    def make(folder: Path) -> None:
        with console.step("Unpack headers and libraries"):
            with ZipFile(wheel) as archive:
                names = archive.namelist()
                wanted = [f"tensorflow/{library}" for library in libraries]
                for missing in set(wanted) - set(names):
                    remedy = "Check compile.libraries in the matrix."
                    raise FetchError(f"{wheel.name} lacks {missing}.", remedy)
                for name in wanted + [name for name in names if name.startswith(f"{INCLUDE}/")]:
                    check_cancelled()
                    _extract(archive, name, folder / name)
            if cudnn is None:
                return
            with ZipFile(cudnn) as archive:
                for name in archive.namelist():
                    if name.endswith(".h"):
                        _extract(archive, name, folder / CUDNN_INCLUDE / PurePosixPath(name).name)

    return cache.entry(
        "sdks", key_of(wheel.parent.name, cudnn and cudnn.parent.name, libraries), make
    )


def _extract(archive: ZipFile, name: str, destination: Path) -> None:
    if name.endswith("/") or ".." in PurePosixPath(name).parts:
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(name) as source, destination.open("wb") as target:
        shutil.copyfileobj(source, target, CHUNK)
