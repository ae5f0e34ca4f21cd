"""The stages from a row to its wheels, in order."""

from pathlib import Path

from tfwheel import resources
from tfwheel.cache import Cache
from tfwheel.compile import TAKE_OVER_HEADER, compile_library
from tfwheel.compile.engine import Engine
from tfwheel.fetch import fetch
from tfwheel.files import read_edited_text, sha256_of
from tfwheel.matrix import Pin, Target
from tfwheel.pack import DOCTOR, Changes, Wheel, pack
from tfwheel.patch import patch_source, patch_wheel_files
from tfwheel.patch.series import load_series


def build(
    target: Target, *, dist: Path, engine: Engine, cache: Cache, patches: Path = resources.PATCHES
) -> list[Wheel]:
    row = target.row
    # Before any download, so that a malformed patch is reported at once.
    fixes = load_series(patches / "tensorflow", target.matrix.source.tensorflow)
    loader_patches = load_series(patches / "overlay", row.tensorflow)
    keras_patches = load_series(patches / "keras", row.keras.version)

    inputs = fetch(target, cache)
    tree = patch_source(inputs.source, fixes, cache)
    loader = patch_wheel_files(inputs.official_wheel, loader_patches, cache)
    masking = patch_wheel_files(inputs.keras_wheel, keras_patches, cache)
    library = compile_library(row, inputs, tree, engine, cache)

    folder = dist / row.stack
    keras = Changes(trees=[masking], inputs=[row.keras, *_overlay_files("cudnn_masking.py")])
    tensorflow = Changes(
        trees=[loader],
        inputs=_compile_inputs(target),
        library=library,
        doctor=True,
        require=[*row.require, f"keras=={row.keras.version}+{row.local_version}"],
        drop=row.drop,
    )
    # Keras first, so that the folder never offers a TensorFlow that cannot be installed.
    keras_wheel = pack(row, inputs.keras_wheel, keras, folder, cache)
    return [pack(row, inputs.official_wheel, tensorflow, folder, cache), keras_wheel]


def _compile_inputs(target: Target) -> list[Pin]:
    row, matrix = target.row, target.matrix
    wheels = [target.official_wheel, row.wheels[row.python], row.cudnn_headers]
    sources = [Pin(file=name, sha256=digest) for name, digest in matrix.source.files.items()]
    ours = _overlay_files(TAKE_OVER_HEADER, f"{DOCTOR}.py")
    sources.append(matrix.source.debian)
    return [*wheels, *sources, *matrix.toolchain.packages, *ours]


def _overlay_files(*names: str) -> list[Pin]:
    texts = {name: read_edited_text(resources.OVERLAY / name) for name in names}
    return [Pin(file=f"overlay/{name}", sha256=sha256_of(texts[name].encode())) for name in names]
