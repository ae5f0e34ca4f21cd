"""The patch stage: upstream's files with a series applied."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZipFile

from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.files import digests_in, key_of, sha256_of, write_files
from tfwheel.patch.apply import Outcome, apply_patch
from tfwheel.patch.plan import Plan, not_compiled
from tfwheel.patch.series import Patch


@dataclass(frozen=True, kw_only=True)
class Tree:
    """A folder in the cache with some files of a source or a wheel, after `patches`."""

    path: Path
    patches: tuple[tuple[Patch, Outcome], ...]
    removed: tuple[str, ...] = ()

    def read(self) -> dict[str, bytes]:
        """Each file's content, by its relative path."""
        return _read_folder(self.path)


def patch_source(source: Path, series: Sequence[Patch], cache: Cache) -> Tree:
    """All of the folder `source`, patched."""
    return patch_files(_read_folder(source), series, cache)


def patch_kernel(source: Path, plan: Plan, cache: Cache) -> Tree:
    """The fixes, the ports and a set's patches, with the outcomes that hold for the wheel."""
    tree = patch_source(source, [*plan.fixes, *plan.ports, *plan.added.on_top], cache)
    _refuse_unused_headers(tree, plan)
    if not plan.ports:
        return tree
    # The library's markers name these too, which is how the doctor knows of them.
    listed = [*tree.patches, *((patch, Outcome.APPLIED) for patch in plan.gpu_code)]
    outcomes = tuple(
        (patch, found if patch.in_set else plan.outcome_of(patch)) for patch, found in listed
    )
    return Tree(path=tree.path, patches=outcomes)


def _refuse_unused_headers(tree: Tree, plan: Plan) -> None:
    for patch in plan.fixes:
        for header in (name for name in patch.files if name.endswith(".h")):
            if not any(f'{Path(header).name}"'.encode() in text for text in tree.read().values()):
                raise not_compiled(patch, header)


def patch_whole_source(source: Path, whole: Path, plan: Plan, cache: Cache) -> Tree:
    """The pinned files in `source`, and each file of `whole` that a patch touches."""
    series = [*plan.fixes, *plan.added.on_top]
    names = {name for patch in series for name in patch.files if (whole / name).is_file()}
    files = {name: (whole / name).read_bytes() for name in names} | _read_folder(source)
    return patch_files(files, series, cache)


def patches_to_record(trees: Sequence[Tree]) -> list[tuple[Patch, Outcome]]:
    """Ours with their outcomes. Of a set's, only what took effect, with its parts as one patch."""
    entries = [entry for tree in trees for entry in tree.patches]
    added: dict[str, Patch] = {}
    for part, outcome in entries:
        if part.in_set and outcome is Outcome.APPLIED:
            header, rule, diff = part.text.partition("\n---\n")
            start = added[part.name].text if part.name in added else header + rule
            added[part.name] = replace(part, text=start + diff)
    ours = [(patch, outcome) for patch, outcome in entries if not patch.in_set]
    return [*ours, *((added[name], Outcome.APPLIED) for name in sorted(added))]


def patch_wheel_files(wheel: Path, series: Sequence[Patch], cache: Cache) -> Tree:
    """Only the files of `wheel` that the series changes or adds."""
    with ZipFile(wheel) as archive:
        names = {name for patch in series for name in patch.files} & set(archive.namelist())
        return patch_files({name: archive.read(name) for name in names}, series, cache)


def _read_folder(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in digests_in(folder)}


def patch_files(files: Mapping[str, bytes], series: Sequence[Patch], cache: Cache) -> Tree:
    """`files` with the series applied. Raises PatchError, naming the hunk, if one conflicts."""
    files = dict(files)
    for name in (name for patch in series for name in patch.overlay_files):
        files[name] = resources.overlay_file(Path(name).name)

    def make(folder: Path) -> None:
        (folder / "tree").mkdir()
        write_files(folder / "tree", files)
        outcomes = []
        with console.step(f"Apply {len(series)} patch{'' if len(series) == 1 else 'es'}"):
            for patch in series:
                outcomes.append(apply_patch(patch, folder / "tree"))
                found = " in the source" * (outcomes[-1] is Outcome.ALREADY_PRESENT)
                console.note(f"    {patch.name}: {outcomes[-1]}{found}")
        (folder / "outcomes.json").write_text(json.dumps(outcomes))

    digests = {name: sha256_of(content) for name, content in files.items()}
    folder = cache.entry("trees", key_of(digests, [patch.sha256 for patch in series]), make)
    outcomes = map(Outcome, json.loads((folder / "outcomes.json").read_text()))
    patches = tuple(zip(series, outcomes, strict=True))
    for patch in (p for p, outcome in patches if p.in_set and outcome is not Outcome.APPLIED):
        files_of_it = ", ".join(patch.files)
        console.note(f"note: {patch.name} is left out of {files_of_it}, which has it already.")
    removed = tuple(name for name in sorted(files) if not (folder / "tree" / name).exists())
    return Tree(path=folder / "tree", patches=patches, removed=removed)
