"""Programs from conda-forge that test or serve a wheel. Nothing from here goes into one."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from tfwheel import console, process
from tfwheel.cache import Cache
from tfwheel.errors import FetchError
from tfwheel.fetch.web import NETWORK_REMEDY, without_credentials
from tfwheel.files import key_of

# In a process of its own, so that Ctrl-C stops it. rattler checks each package's sha256.
_INSTALL = """\
import asyncio, os, sys
from rattler import Gateway, Subdir, VirtualPackage, install, solve
folder, prefix, platform, *specs = sys.argv[1:]
async def main():
    records = await solve(
        [os.environ.get("TFWHEEL_CONDA_CHANNEL") or "conda-forge"], specs,
        gateway=Gateway(cache_dir=f"{folder}/.cache"), platforms=[platform, "noarch"],
        virtual_packages=VirtualPackage.detect() if platform == "linux-64" else [])
    await install(records, folder, cache_dir=f"{folder}/.cache", platform=Subdir(platform),
                  alternative_target_prefix=prefix, show_progress=False)
asyncio.run(main())
sys.stdout.flush()
os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.
"""


def install_programs(specs: Sequence[str], cache: Cache, platform: str = "linux-64") -> Path:
    """A conda environment with `specs`, made once."""
    key, what = key_of(specs, platform, str(cache.root)), ", ".join(specs)

    def make(folder: Path) -> None:
        with console.step(f"Install {what} from conda-forge"):
            places = [folder, cache.root / "programs" / key]
            # CUDA's libraries are wanted for a container too, whatever driver this side sees.
            env = {"CONDA_OVERRIDE_CUDA": "12.5", **os.environ}
            done = process.run([sys.executable, "-c", _INSTALL, *places, platform, *specs], env=env)
            if not done.ok:
                problem = f"Could not install {what}:\n{without_credentials(done.tail(3))}"
                raise FetchError(problem, NETWORK_REMEDY)
            shutil.rmtree(folder / ".cache")

    return cache.entry("programs", key, make)


def python_interpreter(version: str, cache: Cache) -> Path:
    """Self-contained, so that it runs in a container as it does on the host."""
    return install_programs([f"python={version}"], cache) / "bin" / "python"
