"""Applying a patch with git, which allows no fuzz."""

import os
import re
import tempfile
from enum import StrEnum
from pathlib import Path

from tfwheel import process
from tfwheel.errors import PatchError
from tfwheel.patch.series import Patch


class Outcome(StrEnum):
    """What became of a patch. NOT_AVAILABLE means that it cannot act on this release."""

    APPLIED = "applied"
    ALREADY_PRESENT = "already present"
    NOT_AVAILABLE = "not available"


def apply_patch(patch: Patch, tree: Path) -> Outcome:
    """Applies all of `patch` or none. Raises PatchError, naming the hunk, on a conflict."""
    forward = _git_apply(patch, tree)
    if forward.ok:
        return Outcome.APPLIED
    if _git_apply(patch, tree, "--reverse", "--check").ok:
        return Outcome.ALREADY_PRESENT
    raise _conflict(patch, forward)


def reverse_patch(patch: Patch, tree: Path, only: str = "*") -> None:
    """Takes `patch` off the files that match `only`. Raises PatchError if it is not on."""
    backward = _git_apply(patch, tree, "--reverse", f"--include={only}")
    if not backward.ok:
        raise _conflict(patch, backward)


def _git_apply(patch: Patch, tree: Path, *options: str) -> process.Finished:
    # Inside another repository git would skip our paths without a word, and the user's
    # settings could change whitespace.
    env = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_DIR": os.devnull,
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    with tempfile.NamedTemporaryFile(suffix=".patch", dir=tree) as file:
        file.write(patch.text.encode())
        file.flush()
        argv = ["git", "apply", "--whitespace=nowarn", *options, file.name]
        return process.run(argv, cwd=tree, env=env)


def _conflict(patch: Patch, git: process.Finished) -> PatchError:
    if match := re.search(r"patch failed: (.+):(\d+)$", git.output, re.MULTILINE):
        detail = f"{patch.hunk_at(match[1], int(match[2]))} of {match[1]} does not match"
    else:
        detail = git.output.strip().splitlines()[-1].removeprefix("error: ")
    remedy = "Refresh it against the tree with the earlier patches applied; see docs/patches.md."
    if patch.in_set:
        remedy = (
            "Make it against this release's files, with any earlier patch to them applied, or give "
            "it an Applies-To line for its own releases. See docs/patch-sets.md."
        )
    if detail.endswith(": No such file or directory") and patch.in_set:
        detail = f"this release has no {detail.rpartition(':')[0]} to change"
    return PatchError(f"Patch {patch.name} does not apply: {detail}.", remedy)
