"""The patches of a build's own sets, each split by what becomes of its files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfwheel.errors import PatchError
from tfwheel.files import read_edited_text
from tfwheel.matrix import PatchSet, Target
from tfwheel.matrix.patch_set import SETTINGS_FILE, plain_name
from tfwheel.patch.diffs import REMAKE, Diff, FileDiff, read_diffs
from tfwheel.patch.fates import Decision, Fate, decide
from tfwheel.patch.series import Patch, parse_patch, patch_files_in

TESTS_FOLDER = "tests"
_NEEDS_NO_NOTE = re.compile(rf"\..*|README.*|LICENSE.*|NOTICE.*|{SETTINGS_FILE}")


@dataclass(frozen=True, kw_only=True)
class Additions:
    """A patch that touches several kinds of file has a part, of the same name, in each list."""

    # To the Python files of each project's wheel.
    edits: dict[str, list[Patch]] = field(default_factory=dict)
    # To the source that is compiled anyway: our kernel, or on the source route all of it.
    on_top: list[Patch] = field(default_factory=list)
    # To other kernels.
    kernels: list[Patch] = field(default_factory=list)
    # What is left out, or may surprise.
    notes: list[str] = field(default_factory=list)


def refusal(target: Target, patch: str, path: str, reason: str) -> PatchError:
    """The error for a change that only a build from source could carry."""
    return PatchError(f"{patch} cannot change {path}: {reason}.", from_source_remedy(target))


def from_source_remedy(target: Target) -> str:
    """The command that builds `target`'s sets from source."""
    base = target.matrix.base
    python = target.python if target.python in base.wheels else None
    source = Target.select_source(target.matrix, python=python)
    command = f"make wheel {source.model_copy(update={'sets': target.sets}).variables}"
    remedy = f"A build from source takes it, in some hours: {command}"
    if target.tensorflow.version != base.version:
        remedy += f"\nThat builds TensorFlow {base.version}, the only release that we build so."
    return remedy


def additions_for(target: Target) -> Additions:
    """Raises PatchError for a damaged patch, or one with a path that the route cannot carry."""
    added = Additions()
    for patch_set in target.sets:
        taken: set[str] = set()
        for name, path, diff in _diffs_in(patch_set, added.notes):
            whole = parse_patch(diff.text(diff.files), path)
            whole = replace(whole, name=f"{patch_set.name}/{name}", in_set=True)
            if not _add(whole, diff, target, added):
                continue
            if name in taken:
                remedy = "Rename one, or give each an Applies-To line for its own releases."
                raise PatchError(f"Two patches are named {whole.name}.", remedy)
            taken.add(name)
    return added


def patch_names(patch_set: PatchSet) -> list[str]:
    """Of all of its patches, whether or not a build takes them."""
    return [f"{patch_set.name}/{name}" for name, _, _ in _diffs_in(patch_set, [])]


def _diffs_in(patch_set: PatchSet, notes: list[str]) -> Iterator[tuple[str, Path, Diff]]:
    folder = patch_set.folder
    paths = [path for path in patch_files_in(folder) if folder / TESTS_FOLDER not in path.parents]
    if not paths:
        raise PatchError(f"{folder} holds no patches.", "Their names end in .patch or .diff.")
    for other in sorted({path for path in folder.iterdir() if path.is_file()} - set(paths)):
        if not _NEEDS_NO_NOTE.fullmatch(other.name):
            notes.append(f"{other} is ignored: a patch's name ends in .patch or .diff.")
    for path in paths:
        diffs = read_diffs(read_edited_text(path), path)
        changes = [diff for diff in diffs if diff.files]
        if not changes and "cover-letter" not in path.name:
            raise PatchError(f"{path} changes no file.", REMAKE)
        for number, diff in enumerate(changes, start=1):
            yield plain_name(path.stem) + f"-{number}" * (len(changes) > 1), path, diff


def _add(whole: Patch, diff: Diff, target: Target, added: Additions) -> bool:
    """Whether any of it is meant for this build."""
    decisions = [decide(file, target) for file in diff.files]
    wanted = [each for each in decisions if each.fate is not Fate.SKIPPED]
    if reason := _why_not_for(target, whole, wanted):
        added.notes.append(f"{whole.name} is skipped: {reason}.")
        return False
    for each in decisions:
        if each.fate is Fate.REFUSED:
            raise _refused(each, whole, target)
        if each.fate is Fate.SKIPPED:
            added.notes.append(f"{whole.name}: {each.diff.path} is skipped: {each.reason}.")
        elif each.fate is Fate.EDITED:
            added.notes.extend(f"{whole.name}: {text}" for text in _surprises(each.diff, target))
    parts: dict[str, list[FileDiff]] = {}
    for each in wanted:
        on_top = target.route == "source" or each.diff.path in target.tensorflow.compile.sources
        place = each.project if each.fate is Fate.EDITED else "on top" if on_top else "kernels"
        parts.setdefault(place, []).append(each.diff)
    for place, files in parts.items():
        compiled = {"on top": added.on_top, "kernels": added.kernels}
        series = compiled[place] if place in compiled else added.edits.setdefault(place, [])
        series.append(replace(whole, text=diff.text(files)))
    return True


def _why_not_for(target: Target, patch: Patch, wanted: Sequence[Decision]) -> str:
    if not wanted:
        return "it changes only tests, docs or BUILD files"
    versions = {package.project: package.version for package in target.packages}
    projects = {each.project for each in wanted}
    if absent := sorted(projects - versions.keys()):
        return f"it changes {absent[0]}, and this build makes no wheel of that"
    project = "tensorflow" if "tensorflow" in projects else min(projects)
    if versions[project] not in patch.applies_to:
        return f"it applies to {patch.applies_to}, and this is {project} {versions[project]}"
    return ""


def _refused(decision: Decision, patch: Patch, target: Target) -> PatchError:
    path = decision.diff.path
    error = refusal(target, patch.name, path, decision.reason)
    if decision.project != "tensorflow" or not decision.diff.is_text:
        return PatchError(error.problem, "No route carries that. Take it out of the patch.")
    if path.endswith((".py", ".cc", ".h")) and not path.startswith(("tensorflow/", "third_party/")):
        remedy = "Give paths as in the repository, such as tensorflow/python/ops/nn_ops.py."
        return PatchError(f"{patch.name} changes {path}, which is in no package.", remedy)
    return error


def _surprises(diff: FileDiff, target: Target) -> Iterator[str]:
    if re.search(r"^[-+].*\b(tf|keras)_export\(", diff.hunks, re.MULTILINE):
        yield (
            f"public names such as tf.nn.relu are fixed when upstream builds, so a name that "
            f"{diff.path} newly exports must be imported from that module."
        )
    if diff.path.startswith("tensorflow/python/keras/") and target.keras:
        yield f"tf.keras does not use {diff.path}. It is the package keras: patch keras/..."
