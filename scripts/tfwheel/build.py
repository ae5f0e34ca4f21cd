"""The stages from a row to its wheels, in order."""

from pathlib import Path

from tfwheel import resources
from tfwheel.cache import Cache
from tfwheel.compile import compile_library
from tfwheel.compile.engine import Engine
from tfwheel.fetch import fetch
from tfwheel.matrix import Target
from tfwheel.pack import Wheel, pack_tensorflow
from tfwheel.patch import patch_source, patch_wheel_files
from tfwheel.patch.series import load_series


def build(
    target: Target, *, dist: Path, engine: Engine, cache: Cache, patches: Path = resources.PATCHES
) -> list[Wheel]:
    row = target.row
    # Before any download, so that a malformed patch is reported at once.
    fixes = load_series(patches / "tensorflow", target.matrix.source.tensorflow)
    loader_patches = load_series(patches / "overlay", row.tensorflow)

    inputs = fetch(target, cache)
    tree = patch_source(inputs.source, fixes, cache)
    loader = patch_wheel_files(inputs.official_wheel, loader_patches, cache)
    library = compile_library(row, inputs, tree, engine, cache)
    folder = dist / row.stack
    return [pack_tensorflow(target, inputs.official_wheel, library, loader, folder, cache)]
