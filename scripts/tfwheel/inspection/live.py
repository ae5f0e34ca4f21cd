"""Asks a wheel's own registries. This runs the wheel's code."""

import os
import re
import shutil
from pathlib import Path
from zipfile import ZipFile

from tfwheel import console, process
from tfwheel.cache import Cache
from tfwheel.errors import UsageError, VerifyError
from tfwheel.fetch.programs import install_programs, python_interpreter
from tfwheel.inspection.archive import open_wheel, read_text
from tfwheel.matrix import Model

PROBE = Path(__file__).with_name("ask_registries.py")
# In the order to load them.
_ENTRY_POINTS = ("_pywrap_tensorflow_internal", "_cudnn_rnn_ops", "libtfwheel_rnn")


class Registries(Model):
    """How many CudnnRNN ops and GPU kernels a loaded binary has."""

    ops: int
    gpu_kernels: int
    message: str | None


def ask_registries(wheel: Path, cache: Cache) -> Registries:
    """Runs the wheel's code, under Wine if need be. Raises VerifyError if it won't load."""
    with cache.scratch(f"inspect-{os.getpid()}") as scratch:
        with open_wheel(wheel) as archive, console.step("Unpack the binaries"):
            libraries = _unpack(archive, scratch / "wheel")
            tags = read_text(archive, r"[^/]+\.dist-info/WHEEL") + wheel.name
        tag = re.search(r"\bcp3(\d+)-", tags)
        if not tag or int(tag[1]) < 6 or not libraries:
            raise UsageError(f"--live needs a wheel for Python 3.6 or later, unlike {wheel.name}.")
        run = _under_wine if libraries[0].suffix == ".pyd" else _natively
        finished = run(f"3.{tag[1]}", libraries, scratch, cache)
    said = dict(re.findall(r"^tfwheel (\w+) (.*?)\r?$", finished.output, re.MULTILINE))
    if "done" not in said:
        raise VerifyError(f"{wheel.name} could not be loaded:\n{finished.tail(4)}")
    logged = re.findall(r'op: "CudnnRNN\w*" device_type: "GPU"', finished.output)
    kernels = int(said.get("kernels", len(logged)))
    return Registries(ops=int(said["ops"]), gpu_kernels=kernels, message=said.get("message"))


def _unpack(archive: ZipFile, folder: Path) -> list[Path]:
    names = [name for name in archive.namelist() if re.search(r"\.(so[.\d]*|pyd|dll)$", name)]
    paths = [Path(archive.extract(name, folder)) for name in names]
    return [path for stem in _ENTRY_POINTS for path in paths if path.stem == stem]


def _natively(python: str, libraries: list[Path], scratch: Path, cache: Cache) -> process.Finished:
    interpreter = python_interpreter(python, cache)
    with console.step("Ask the registries"):
        return process.run([interpreter, "-I", PROBE, *libraries], cwd=scratch, env={})


def _under_wine(
    python: str, libraries: list[Path], scratch: Path, cache: Cache
) -> process.Finished:
    import pefile  # Slow to import, and only a Windows wheel needs it.

    if shutil.which("wine") is None:
        raise UsageError("--live on a Windows wheel needs Wine.", "Install wine and wine64.")
    windows = install_programs([f"python={python}"], cache, "win-64")
    with pefile.PE(str(libraries[0]), fast_load=True) as binary:
        binary.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
        imports = [entry.dll.decode() for entry in binary.DIRECTORY_ENTRY_IMPORT]
    # Old releases import CUDA's DLLs. Any DLL will do, because nothing in them is called.
    for name in filter(re.compile(r"nvcuda\.dll|cu[a-z]+64_\d+\.dll").fullmatch, imports):
        shutil.copy(windows / "python3.dll", scratch / name)

    def as_windows(path: Path) -> str:
        return "Z:" + str(path).replace("/", "\\")

    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(scratch), "WINEDEBUG": "-all"}
    env |= {"WINEPREFIX": str(scratch / "wine"), "WINEDLLOVERRIDES": "mscoree,mshtml="}
    argv = ["wine", str(windows / "python.exe"), "-I", as_windows(PROBE), as_windows(libraries[0])]
    with console.step("Ask the registries, under Wine"):
        try:
            return process.run(argv, cwd=scratch, env=env)
        finally:
            process.run(["wineserver", "--kill"], env=env)
