"""Stops make at a misspelt variable, which it would ignore. Standard library only."""

import difflib
import os
import re
import sys
from pathlib import Path

# Ours too, though they reach tfwheel as settings and not as options.
SETTINGS = re.compile(r"TFWHEEL(_[A-Z_]+)?|(AWS|PIP|UV|DOCKER)_[A-Z_]+|CUDA_VISIBLE_DEVICES|CI")


def meant_by(name: str, known: list[str]) -> list[str]:
    """The variable that `name` is a near miss of, if any."""
    stem = re.sub(r"[-_]?(VERSION|VER|URL|DIR)$", "", name.upper()).replace("-", "_")
    swapped = [other for other in known if sorted(other) == sorted(stem)]
    return swapped[:1] or difflib.get_close_matches(stem, known, 1, 0.75)


def is_repeated(name: str) -> bool:
    """Whether make's command line sets `name` twice. Make keeps only the last, without a word."""
    path = Path("/proc", os.environ.get("MAKE_PROCESS", "none"), "cmdline")
    words = path.read_bytes().split(b"\0") if path.is_file() else []
    return len({word for word in words if word.startswith(f"{name}=".encode())}) > 1


def main() -> None:
    """Exits with 2 for a slip that make would ignore, and warns of unknown variables."""
    if is_repeated("WITH"):
        print("error: make keeps only the last WITH. Write WITH=first:second.", file=sys.stderr)
        sys.exit(2)
    known = os.environ["KNOWN_VARIABLES"].split()
    for name in sorted(os.environ["GIVEN_VARIABLES"].split()):
        if name in known or SETTINGS.fullmatch(name):
            continue
        for meant in meant_by(name, known):
            print(f"error: make has no variable {name}. Did you mean {meant}?", file=sys.stderr)
            sys.exit(2)
        print(
            f"warning: tfwheel does not use {name}. Bare `make` lists its variables.",
            file=sys.stderr,
        )


if __name__ == "__main__":
    main()
