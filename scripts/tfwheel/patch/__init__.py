"""The patch stage: upstream's files with a series applied."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.files import digests_in, key_of, sha256_of, write_files
from tfwheel.patch.apply import Outcome, apply_patch
from tfwheel.patch.plan import Plan
from tfwheel.patch.series import Patch


@dataclass(frozen=True, kw_only=True)
class Tree:
    path: Path
    patches: tuple[tuple[Patch, Outcome], ...]

    def read(self) -> dict[str, bytes]:
        return _read_folder(self.path)


def patch_source(source: Path, series: Sequence[Patch], cache: Cache) -> Tree:
    return _patch(_read_folder(source), series, cache)


def patch_kernel(source: Path, plan: Plan, cache: Cache) -> Tree:
    """The fixes and then the ports, with each outcome as it holds for the release's wheel."""
    tree = patch_source(source, [*plan.fixes, *plan.ports], cache)
    if not plan.ports:
        return tree
    # The library's markers name these too, which is how the doctor knows of them.
    listed = [*(patch for patch, _ in tree.patches), *plan.gpu_code]
    outcomes = tuple((patch, plan.outcome_of(patch)) for patch in listed)
    return Tree(path=tree.path, patches=outcomes)


def patch_wheel_files(wheel: Path, series: Sequence[Patch], cache: Cache) -> Tree:
    """Only the files of `wheel` that the series changes or adds."""
    with ZipFile(wheel) as archive:
        names = {name for patch in series for name in patch.files} & set(archive.namelist())
        return _patch({name: archive.read(name) for name in names}, series, cache)


def _read_folder(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in digests_in(folder)}


def _patch(files: dict[str, bytes], series: Sequence[Patch], cache: Cache) -> Tree:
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
    return Tree(path=folder / "tree", patches=tuple(zip(series, outcomes, strict=True)))
