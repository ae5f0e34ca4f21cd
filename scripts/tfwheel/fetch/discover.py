"""Finding the official wheels of a release, and filling them into a matrix file."""

import re
import sys
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomlkit
from packaging.version import Version
from tomlkit.items import InlineTable, Table

from tfwheel.cache import Cache
from tfwheel.errors import FetchError, UsageError
from tfwheel.fetch.pypi import download_wheel, run_uv
from tfwheel.fetch.survey import read_metadata
from tfwheel.fetch.web import without_credentials
from tfwheel.files import read_edited_text, write_atomically
from tfwheel.matrix import WheelPin
from tfwheel.matrix.model import parse_matrix

PYTHONS = [f"3.{minor}" for minor in range(8, 15)]


def official_wheels(project: str, version: object, cache: Cache) -> list[WheelPin]:
    """All that pip's index has of that release, for Python 3.8 and later."""
    if not re.fullmatch(r"\d+(\.\d+)*", str(version)):
        raise UsageError(f"{project} needs a version, such as '2.11.0', not {version!r}.")
    with cache.scratch(f"discover-{project}-{version}") as scratch:
        (scratch / "in").write_text(f"{project}=={version}")
        lock = scratch / "pylock.toml"
        # uv lists the wheels for one Python and later, and refuses a Python that is too old.
        for python in PYTHONS:
            options = ["--no-deps", "--universal", f"--python-version={python}"]
            options.append(f"--python={sys.executable}")  # Or uv would download that Python.
            listing = run_uv(cache, "pip", "compile", *options, scratch / "in", "-o", lock)
            if listing.ok:
                break
        else:
            problem = f"Cannot list {project} {version}:\n{without_credentials(listing.tail(3))}"
            raise FetchError(problem, "Check that version, and the network.")
        wheels = tomllib.loads(lock.read_text())["packages"][0].get("wheels", [])
    return [
        WheelPin(
            file=wheel.get("name") or unquote(wheel["url"]).rpartition("/")[2],
            sha256=wheel["hashes"]["sha256"],
        )
        for wheel in wheels
    ]


def linux_wheels(version: object, cache: Cache) -> dict[str, WheelPin]:
    """TensorFlow's, by Python, oldest first."""
    found = {}
    for pin in official_wheels("tensorflow", version, cache):
        if match := re.search(r"-cp3(\d+)-cp3\1-manylinux.*x86_64\.whl", pin.name):
            found[f"3.{match[1]}"] = pin
    return {python: found[python] for python in sorted(found, key=Version)}


def inline(**fields: Any) -> InlineTable:
    """A TOML table that is written on one line."""
    table = tomlkit.inline_table()
    table.update(fields)
    return table


def wheels_table(wheels: dict[str, WheelPin]) -> Table:
    """A release's `wheels` table, with a line for each Python."""
    table = tomlkit.table()
    table.update({python: inline(**dict(pin)) for python, pin in wheels.items()})
    table.add(tomlkit.nl())
    return table


def open_for_editing(path: Path) -> tomlkit.TOMLDocument:
    """A matrix that keeps its comments when it is written back. Raises UsageError."""
    try:
        return tomlkit.parse(read_edited_text(path))
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def checked_text(document: tomlkit.TOMLDocument, path: Path) -> bytes:
    """Raises unless the document is a valid matrix."""
    text = tomlkit.dumps(document).rstrip() + "\n"
    parse_matrix(text, path)
    return text.encode()


def fill_in_pins(path: Path, cache: Cache) -> list[str]:
    """Edits `path`, keeping its comments. Returns the files that are newly pinned."""
    document, added = open_for_editing(path), []
    for row in document.get("row", []):  # Format 1.
        if isinstance(row.get("keras"), str):
            for pin in official_wheels("keras", row["keras"], cache)[:1]:
                row["keras"] = inline(**dict(pin))
                added.append(pin.name)
    for project in ("keras", "tf_keras"):
        for version, entry in list(document.get(project, {}).items()):
            if isinstance(entry, dict) and "file" not in entry:
                for pin in official_wheels(project, version, cache)[:1]:
                    document[project][version] = inline(
                        **entry, requires_python=python_range(pin, cache), **dict(pin)
                    )
                    added.append(pin.name)
    for kind, field in (("row", "tensorflow"), ("tensorflow", "version")):
        for entry in (entry for entry in document.get(kind, []) if "wheels" not in entry):
            wheels = linux_wheels(entry.get(field), cache)
            entry["wheels"] = wheels_table(wheels)
            added += [pin.name for pin in wheels.values()]
    text = checked_text(document, path)
    if added:
        write_atomically(path, text)
    return added


def python_range(pin: WheelPin, cache: Cache) -> str:
    """The wheel's Requires-Python, or "" if it has none. Downloads the wheel."""
    return str(read_metadata(download_wheel(pin, cache)).get("Requires-Python", ""))
