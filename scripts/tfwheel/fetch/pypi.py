"""pip and uv, on whichever index the machine configures."""

import os
import re
import sys
from functools import cache as memoized
from pathlib import Path

from packaging.utils import parse_wheel_filename
from uv import find_uv_bin

from tfwheel import console, process
from tfwheel.cache import Cache
from tfwheel.errors import FetchError
from tfwheel.fetch.pinned import pinned_file, wrong_digest
from tfwheel.fetch.web import NETWORK_REMEDY, without_credentials
from tfwheel.matrix import Pin

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input")


@memoized
def _index_settings() -> dict[str, str]:
    """uv does not read pip's settings, so pass on the index that this machine gives pip."""
    configured = process.read_secretly([*PIP, "config", "get", "global.index-url"]).strip()
    index = os.environ.get("PIP_INDEX_URL") or configured
    return {"UV_DEFAULT_INDEX": index} if index else {}


def run_uv(cache: Cache, *argv: str | Path) -> process.Finished:
    """Runs uv with pip's index settings and a cache inside ours. A failure is not raised."""
    env = {**_index_settings(), **os.environ, "UV_CACHE_DIR": str(cache.root / "uv")}
    return process.run([find_uv_bin(), *argv], env=env, cwd=cache.root)


def download_wheel(pin: Pin, cache: Cache) -> Path:
    """The cached copy of a wheel from pip's index. Raises FetchError if it differs."""
    return pinned_file(pin, cache, lambda destination: _pip_download(pin, destination))


def _pip_download(pin: Pin, destination: Path) -> None:
    name, version, _, tags = parse_wheel_filename(pin.name)
    tag = min(tags, key=str)
    folder = destination.parent
    request = folder / "request.txt"
    request.write_text(f"{name}=={version} --hash=sha256:{pin.sha256}\n")
    argv: list[str | Path] = [*PIP, "download", "--no-deps", "--no-cache-dir", "--retries=2"]
    argv += ["--progress-bar=raw", "--only-binary=:all:", "--ignore-requires-python"]
    argv += [f"--platform={tag.platform}", f"--abi={tag.abi}"]
    if tag.interpreter.startswith("cp"):
        argv.append(f"--python-version={tag.interpreter.removeprefix('cp')}")
    argv += ["--require-hashes", "-r", request, "--dest", folder]

    with console.download_progress() as report:

        def on_line(line: str) -> None:
            if match := re.fullmatch(r"Progress (\d+) of (\d+)", line):
                report(int(match[1]), int(match[2]))

        # With pip's temporary files in the cache, what a killed run leaves is swept up.
        pip = process.run(argv, env={**os.environ, "TMPDIR": str(folder)}, on_line=on_line)
    request.unlink()
    if not pip.ok or not destination.exists():
        raise _explain(pin, pip)


def _explain(pin: Pin, pip: process.Finished) -> FetchError:
    if match := re.search(r"Got\s+([0-9a-f]{64})", pip.output):
        return wrong_digest(pin.name, pin.sha256, match[1])
    if re.search(r"incomplete-download|IncompleteRead", pip.output):
        reason = "the download was cut short."
    elif re.search(r"Retrying|Connection|ProxyError|connection-failed", pip.output):
        reason = "no connection to pip's index."
    else:
        problem = f"pip's index does not offer {pin.name}:\n{without_credentials(pip.tail(3))}"
        return FetchError(problem, "Check the file name in the matrix, and `pip config list`.")
    return FetchError(f"Could not download {pin.name}: {reason}", NETWORK_REMEDY)
