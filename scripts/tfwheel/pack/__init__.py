"""The pack stage: the official wheels plus our changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfwheel import console, resources
from tfwheel.cache import Cache, exclusively
from tfwheel.errors import UsageError
from tfwheel.files import (
    atomic_file,
    digests_in,
    key_of,
    leftovers_of,
    sha256_of,
)
from tfwheel.matrix import Pin, Row, Target
from tfwheel.pack.metadata import add_console_script, edit_metadata
from tfwheel.pack.provenance import describe_changes
from tfwheel.pack.wheel import Repack
from tfwheel.patch import Tree

# The loader patch looks for the library here.
LIBRARY_FOLDER = "tensorflow/_tfwheel"
DOCTOR = "tf_rnn_doctor"
# Its name in a Keras wheel that our TensorFlow may be beside, so that neither removes the other's.
DOCTOR_IN_KERAS = "keras_rnn_doctor"


@dataclass(frozen=True, kw_only=True)
class Wheel:
    path: Path
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Changes:
    """What makes one of our wheels out of an official one."""

    trees: Sequence[Tree]
    inputs: Sequence[Pin]
    library: Path | None = None
    # What was compiled, and how.
    compiled: Tree | None = None
    commands: tuple[tuple[str, ...], ...] = ()
    # The module that tf-rnn-doctor is installed as, if it is.
    doctor: str | None = None
    require: Sequence[str] = ()
    drop: Sequence[str] = ()


def built_wheels(target: Target, dist: Path) -> list[Path]:
    """Where a build of `target` left its wheels, TensorFlow's first."""
    row, found = target.row, []
    for pin in target.repacked:
        # Any platform tag, because a source build has its own.
        project, version, python, *_ = pin.name.split("-")
        pattern = f"{project}-{version}+{row.local_version}-{python}-*.whl"
        found += sorted((dist / row.stack).glob(pattern))[:1]
        if not found or not found[-1].name.startswith(project):
            remedy = f"Run `make wheel CUDA={row.selector}{' FROM=source' * target.from_source}`."
            raise UsageError(f"{dist / row.stack / pattern} has not been built.", remedy)
    return found


def pack(row: Row, official: Path, changes: Changes, folder: Path, cache: Cache) -> Wheel:
    repack, library = Repack(official, row.local_version), changes.library
    original = repack.official_dist_info
    files = {name: content for tree in changes.trees for name, content in tree.read().items()}
    dist_info = {
        "METADATA": edit_metadata(
            original["METADATA"], version=repack.version, require=changes.require, drop=changes.drop
        )
    }
    if library:
        files[f"{LIBRARY_FOLDER}/{library.name}"] = library.read_bytes()
    if changes.doctor:
        files[f"{changes.doctor}.py"] = resources.overlay_file(f"{DOCTOR}.py")
        dist_info["entry_points.txt"] = add_console_script(
            original.get("entry_points.txt", b""), f"tf-rnn-doctor = {changes.doctor}:main"
        )
    dist_info |= describe_changes(
        repack,
        row,
        files=files,
        trees=[*filter(None, [changes.compiled]), *changes.trees],
        inputs=changes.inputs,
        commands=changes.commands,
    )
    return _write(repack, files, dist_info, folder, cache)


def _write(
    repack: Repack, files: dict[str, bytes], dist_info: dict[str, bytes], folder: Path, cache: Cache
) -> Wheel:
    """Write the wheel, unless the file there is already what these changes give."""
    changes = files | {f"{repack.dist_info}/{name}": data for name, data in dist_info.items()}
    # The manifest among the changes names the official wheel's digest.
    digests = {name: sha256_of(content) for name, content in changes.items()}
    key = key_of(digests, digests_in(Path(__file__).parent))
    path = folder / repack.file_name
    with exclusively(folder / ".lock", str(folder)):
        for leftover in leftovers_of(path):
            leftover.unlink()
        digest = cache.recall(key)
        if digest is None or not path.is_file() or cache.sha256(path) != digest:
            with console.step(f"Pack {path.name}"), atomic_file(path) as stream:
                digest = repack.write(stream, changes)
                cache.remember(key, digest)
            cache.remember_sha256(path, digest)
    return Wheel(path=path, sha256=digest)
