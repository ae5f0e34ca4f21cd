"""The series against someone's own TensorFlow checkout."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfwheel.errors import PatchError
from tfwheel.fetch.source import release_of
from tfwheel.files import partial_name, write_files
from tfwheel.patch.apply import apply_patch, reverse_patch
from tfwheel.patch.series import Patch, load_series

APPLIES, PRESENT, CONFLICTS = "applies", "already present", "conflicts"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Whether one patch applies, is present already, or conflicts."""

    patch: Patch
    state: str
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class Rehearsal:
    """What applying the series would do. The tree has not been touched."""

    release: str
    verdicts: list[Verdict]
    changes: dict[Path, bytes]


def rehearse(tree: Path, patches: Path) -> Rehearsal:
    """Tries the series for the tree's release on a copy. Raises UsageError if it is no tree."""
    release = release_of(tree)
    series = [p for name in ("tensorflow", "windows") for p in load_series(patches / name, release)]
    names = {name for patch in series for name in patch.files if (tree / name).is_file()}
    before = {name: (tree / name).read_bytes() for name in names}
    crlf = {name for name, text in before.items() if text.count(b"\r\n") == text.count(b"\n")}
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        write_files(copy, before | {name: before[name].replace(b"\r\n", b"\n") for name in crlf})
        # A patch hides the ones under it, so take off all that are there, last first. File by
        # file, so that a run that was cut between two files can be finished.
        present = {
            (patch.name, name)
            for patch in reversed(series)
            for name in patch.files
            if _came_off(patch, copy, name)
        }
        verdicts = [_put_on(patch, copy, present, Version(release)) for patch in series]
        after = {name: (copy / name).read_bytes() for name in names}
    after |= {name: after[name].replace(b"\n", b"\r\n") for name in crlf}
    changes = {
        (tree / name).resolve(): after[name] for name in names if after[name] != before[name]
    }
    return Rehearsal(release=release, verdicts=verdicts, changes=changes)


def _came_off(patch: Patch, tree: Path, file: str) -> bool:
    try:
        reverse_patch(patch, tree, file)
    except PatchError:
        return False
    return True


def _put_on(patch: Patch, tree: Path, present: set[tuple[str, str]], release: Version) -> Verdict:
    try:
        apply_patch(patch, tree)
    except PatchError as error:
        # Later releases hold the fix amid lines that have changed.
        if patch.is_upstream_in(release):
            return Verdict(patch=patch, state=PRESENT)
        return Verdict(patch=patch, state=CONFLICTS, detail=error.problem.partition(": ")[2])
    whole = all((patch.name, name) in present for name in patch.files)
    return Verdict(patch=patch, state=PRESENT if whole else APPLIES)


def refuse_conflicts(rehearsal: Rehearsal) -> None:
    """Raises PatchError for the first patch that conflicts."""
    if failed := [verdict for verdict in rehearsal.verdicts if verdict.state == CONFLICTS]:
        raise PatchError(
            f"{failed[0].patch.name} conflicts: {failed[0].detail} Nothing was changed.",
            "Undo your own edits at that place, or apply the patch by hand.",
        )


def carry_out(rehearsal: Rehearsal) -> None:
    """Every file is written in full before any is replaced."""
    refuse_conflicts(rehearsal)
    staged = {path: partial_name(path) for path in rehearsal.changes}
    try:
        for path, partial in staged.items():
            partial.write_bytes(rehearsal.changes[path])
            shutil.copymode(path, partial)
        for path, partial in staged.items():
            partial.replace(path)
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)
