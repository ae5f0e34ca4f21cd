"""The pack stage: the official wheel plus our changes."""

from dataclasses import dataclass
from pathlib import Path

from tfwheel import console
from tfwheel.cache import Cache, exclusively
from tfwheel.compile import Library
from tfwheel.errors import UsageError
from tfwheel.files import atomic_file, digests_in, key_of, leftovers_of, sha256_of
from tfwheel.matrix import Pin, Target
from tfwheel.pack.metadata import edit_metadata
from tfwheel.pack.provenance import describe_changes
from tfwheel.pack.wheel import Repack
from tfwheel.patch import Tree

# The loader patch looks for the library here.
LIBRARY_FOLDER = "tensorflow/_tfwheel"


@dataclass(frozen=True, kw_only=True)
class Wheel:
    path: Path
    sha256: str


def built_wheels(target: Target, dist: Path) -> list[Path]:
    """Where a build of `target` left its wheels."""
    row = target.row
    paths = [
        dist / row.stack / Repack(Path(target.official_wheel.name), row.local_version).file_name
    ]
    for path in paths:
        if not path.is_file():
            raise UsageError(f"{path} has not been built.", f"Run `make wheel CUDA={row.cuda}`.")
    return paths


def pack_tensorflow(
    target: Target, official: Path, library: Library, loader: Tree, folder: Path, cache: Cache
) -> Wheel:
    row, matrix = target.row, target.matrix
    repack = Repack(official, row.local_version)
    files = {**loader.read(), f"{LIBRARY_FOLDER}/{library.path.name}": library.path.read_bytes()}
    inputs = [target.official_wheel, row.wheels[row.python], row.cudnn_headers]
    sources = [Pin(file=name, sha256=digest) for name, digest in matrix.source.files.items()]
    dist_info = describe_changes(
        repack,
        row,
        files=files,
        trees=[library.tree, loader],
        inputs=[*inputs, *sources, *matrix.toolchain.packages],
        commands=library.commands,
    )
    dist_info["METADATA"] = edit_metadata(
        repack.official_dist_info()["METADATA"],
        version=repack.version,
        require=row.require,
        drop=row.drop,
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
