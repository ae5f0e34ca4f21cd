"""Fills in what a new row of the matrix leaves out: its wheels' names and digests."""

import re
import tomllib
from pathlib import Path
from urllib.parse import unquote

import tomlkit
from tomlkit.items import InlineTable

from tfwheel.cache import Cache
from tfwheel.errors import FetchError, UsageError
from tfwheel.fetch.pypi import run_uv
from tfwheel.fetch.web import without_credentials
from tfwheel.files import read_edited_text, write_atomically
from tfwheel.matrix.model import parse_matrix

PYTHONS = [f"3.{minor}" for minor in range(8, 15)]


def _official_wheels(project: str, version: object, cache: Cache) -> dict[str, InlineTable]:
    if not re.fullmatch(r"\d+(\.\d+)*", str(version)):
        raise UsageError(f"A row needs {project} = a version, such as '2.11.0', not {version!r}.")
    with cache.scratch("discover") as scratch:
        (scratch / "in").write_text(f"{project}=={version}")
        lock = scratch / "pylock.toml"
        # uv lists the wheels for one Python and later, and refuses a Python that is too old.
        for python in PYTHONS:
            options = ["--no-deps", "--universal", f"--python-version={python}"]
            listing = run_uv(cache, "pip", "compile", *options, scratch / "in", "-o", lock)
            if listing.ok:
                break
        else:
            problem = f"Cannot list {project} {version}:\n{without_credentials(listing.tail(3))}"
            raise FetchError(problem, "Check that version, and the network.")
        wheels = tomllib.loads(lock.read_text())["packages"][0].get("wheels", [])
    pins = {}
    for wheel in wheels:
        name = wheel.get("name") or unquote(wheel["url"]).rpartition("/")[2]
        pins[name] = tomlkit.inline_table()
        pins[name].update(file=name, sha256=wheel["hashes"]["sha256"])
    return pins


def fill_in_pins(path: Path, cache: Cache) -> list[str]:
    """Edits `path`, keeping its comments. Returns the files that are newly pinned."""
    try:
        document = tomlkit.parse(read_edited_text(path))
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    added = []
    for row in document.get("row", []):
        if isinstance(row.get("keras"), str):
            for name, pin in list(_official_wheels("keras", row["keras"], cache).items())[:1]:
                row["keras"] = pin
                added.append(name)
        if "wheels" not in row:
            wheels = {}
            for name, pin in _official_wheels("tensorflow", row.get("tensorflow"), cache).items():
                if match := re.search(r"-cp3(\d+)-cp3\1-manylinux.*x86_64\.whl", name):
                    wheels[int(match[1])] = pin
                    added.append(name)
            row["wheels"] = tomlkit.table()
            row["wheels"].update({f"3.{minor}": wheels[minor] for minor in sorted(wheels)})
            row["wheels"].add(tomlkit.nl())
    text = tomlkit.dumps(document).rstrip() + "\n"
    parse_matrix(text, path)
    if added:
        write_atomically(path, text.encode())
    return added
