"""Edits of a wheel's METADATA that leave every other line as it was."""

import re
from collections.abc import Sequence
from fnmatch import fnmatch

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfwheel.errors import UsageError


def edit_metadata(
    original: bytes, *, version: str, require: Sequence[str] = (), drop: Sequence[str] = ()
) -> bytes:
    """Each of `require` takes the place of the requirement on that project, or is added.

    `drop` names projects to remove. A name may hold `*`, and never removes one of `require`.
    """
    header, separator, description = original.decode().partition("\n\n")
    replacements = {_project(text): f"Requires-Dist: {text}" for text in require}
    dropped = {canonicalize_name(name) for name in drop}
    seen = set()
    lines = []
    for line in header.splitlines():
        if line.startswith("Version:"):
            line = f"Version: {version}"
        elif line.startswith("Requires-Dist:"):
            project = _project(line.partition(":")[2])
            seen.add(project)
            if project not in replacements and any(fnmatch(project, name) for name in dropped):
                continue
            line = replacements.get(project, line)
        lines.append(line)
    for name in (name for name in dropped - seen if "*" not in name):
        raise UsageError(f"The matrix drops {name}, which the official wheel does not require.")
    lines += [line for project, line in replacements.items() if project not in seen]
    extras = (
        f"Provides-Extra: {name}" for name in re.findall(r"extra == '(.+?)'", " ".join(require))
    )
    lines += [line for line in dict.fromkeys(extras) if line not in lines]
    return ("\n".join(lines) + (separator or "\n") + description).encode()


def add_console_script(entry_points: bytes, script: str) -> bytes:
    """entry_points.txt with the line `script` added. It may have been empty."""
    section = "[console_scripts]\n"
    text = entry_points.decode().replace("\r\n", "\n")
    text = text if section in text else f"{section}\n{text}"
    return text.replace(section, f"{section}{script}\n", 1).encode()


def _project(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement.strip()).name)
