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
from tfwheel.matrix import Label, Pin, Target
from tfwheel.pack.metadata import add_console_script, edit_metadata
from tfwheel.pack.provenance import describe_changes
from tfwheel.pack.wheel import Repack
from tfwheel.patch import Tree
from tfwheel.patch.gpu_code import Deflated
from tfwheel.patch.series import Patch
from tfwheel.wheel_name import WheelName

# The loader patch looks for the library here.
LIBRARY_FOLDER = "tensorflow/_tfwheel"
DOCTOR_FILE = "tf_rnn_doctor.py"


@dataclass(frozen=True, kw_only=True)
class Wheel:
    """A wheel that we built, and the digest of its bytes."""

    path: Path
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Changes:
    """What makes one of our wheels out of an official one."""

    trees: Sequence[Tree]
    inputs: Sequence[Pin]
    library: Path | None = None
    # Official libraries whose GPU code is corrected.
    binaries: Sequence[Deflated] = ()
    # What was compiled, and how.
    compiled: Sequence[Tree] = ()
    commands: tuple[tuple[str, ...], ...] = ()
    # The module that tf-rnn-doctor is installed as, if it is.
    doctor: str | None = None
    require: Sequence[str] = ()
    drop: Sequence[str] = ()


def overlay_pins(patches: Sequence[Patch], *others: str) -> list[Pin]:
    """The files of overlay/ that `patches` bring with them, and `others`."""
    names = [*(Path(name).name for patch in patches for name in patch.overlay_files), *others]
    return [
        Pin(file=f"overlay/{name}", sha256=sha256_of(resources.overlay_file(name)))
        for name in names
    ]


def built_wheels(target: Target, dist: Path) -> list[Path]:
    """Where `build` left its wheels, in the same order. Raises UsageError if one is not there."""
    folder, found = dist / target.stack.name, []
    for package, pin in zip(target.packages, target.repacked, strict=True):
        # Any platform tag, because a source build has its own.
        python = WheelName.parse(pin.name).python
        pattern = f"{package.project}-{target.version_of(package)}-{python}-*.whl"
        if not (paths := sorted(folder.glob(pattern))):
            remedy = f"Run `make wheel {target.variables}`."
            raise UsageError(f"{folder / pattern} has not been built.", remedy)
        found.append(paths[0])
    return found


def pack(label: Label, official: Path, changes: Changes, folder: Path, cache: Cache) -> Wheel:
    """Writes `official` with `changes` into `folder`. The same inputs give the same bytes."""
    repack, library = Repack(official, label.local_version), changes.library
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
        files[f"{changes.doctor}.py"] = resources.overlay_file(DOCTOR_FILE)
        dist_info["entry_points.txt"] = add_console_script(
            original.get("entry_points.txt", b""), f"tf-rnn-doctor = {changes.doctor}:main"
        )
    dist_info |= describe_changes(
        repack,
        label,
        digests={name: sha256_of(content) for name, content in files.items()}
        | {binary.name: binary.sha256 for binary in changes.binaries},
        trees=[*changes.compiled, *changes.trees],
        inputs=changes.inputs,
        commands=changes.commands,
    )
    files |= {f"{repack.dist_info}/{name}": content for name, content in dist_info.items()}
    return _write(repack, files, changes.binaries, folder, cache)


def _write(
    repack: Repack,
    files: dict[str, bytes],
    binaries: Sequence[Deflated],
    folder: Path,
    cache: Cache,
) -> Wheel:
    """Write the wheel, unless the file there is already what these changes give."""
    # The manifest among the files names the digests of the official wheel and of the binaries.
    digests = {name: sha256_of(content) for name, content in files.items()}
    key = key_of(digests, digests_in(Path(__file__).parent))
    path = folder / repack.file_name
    with exclusively(folder / ".lock", str(folder)):
        for leftover in leftovers_of(path):
            leftover.unlink()
        digest = cache.recall(key)
        if digest is None or not path.is_file() or cache.sha256(path) != digest:
            with console.step(f"Pack {path.name}"), atomic_file(path) as stream:
                digest = repack.write(stream, files, binaries)
                cache.remember(key, digest)
            cache.remember_sha256(path, digest)
    return Wheel(path=path, sha256=digest)
