"""The stages from a row to its wheels, in order."""

from dataclasses import replace
from pathlib import Path

from tfwheel import resources
from tfwheel.cache import Cache
from tfwheel.compile import TAKE_OVER_HEADER, compile_library
from tfwheel.compile.engine import Engine
from tfwheel.fetch import fetch
from tfwheel.files import sha256_of
from tfwheel.matrix import Pin, Target
from tfwheel.pack import DOCTOR, Changes, Wheel, pack
from tfwheel.patch import patch_kernel, patch_wheel_files
from tfwheel.patch.plan import Plan, plan_for
from tfwheel.patch.series import Patch
from tfwheel.resources import overlay_file


def build(
    target: Target, *, dist: Path, engine: Engine, cache: Cache, patches: Path = resources.PATCHES
) -> list[Wheel]:
    row, folder = target.row, dist / target.row.stack
    # Before any download, so that a malformed patch is reported at once.
    plan = plan_for(target.matrix, row, patches)

    inputs = fetch(target, cache)
    tree = patch_kernel(inputs.source, plan, cache)
    loader = patch_wheel_files(inputs.official_wheel, plan.loader, cache)
    # Before 2.6, Keras is part of the TensorFlow wheel.
    masking = patch_wheel_files(inputs.keras_wheel or inputs.official_wheel, plan.keras, cache)
    library = compile_library(row, inputs, tree, engine, cache)

    shared = _overlay_files(plan.keras)
    tensorflow = Changes(
        trees=[loader],
        inputs=_compile_inputs(target, plan),
        library=library,
        doctor=True,
        require=row.require,
        drop=row.drop,
    )
    if row.keras is None or inputs.keras_wheel is None:
        both = replace(tensorflow, trees=[loader, masking], inputs=[*tensorflow.inputs, *shared])
        return [pack(row, inputs.official_wheel, both, folder, cache)]
    # Keras first, so that the folder never offers a TensorFlow that cannot be installed.
    changes = Changes(trees=[masking], inputs=[row.keras, *shared])
    keras = pack(row, inputs.keras_wheel, changes, folder, cache)
    pinned = replace(
        tensorflow, require=[*row.require, f"keras=={row.keras.version}+{row.local_version}"]
    )
    return [pack(row, inputs.official_wheel, pinned, folder, cache), keras]


def _compile_inputs(target: Target, plan: Plan) -> list[Pin]:
    row, matrix = target.row, target.matrix
    wheels = [target.official_wheel, row.wheels[row.python], row.compile.cudnn_headers]
    sources = [Pin(file=name, sha256=digest) for name, digest in matrix.source.files.items()]
    ours = _overlay_files(plan.ports, TAKE_OVER_HEADER, f"{DOCTOR}.py")
    return [
        *filter(None, wheels),
        *sources,
        matrix.source.debian,
        *matrix.toolchain.packages,
        *ours,
    ]


def _overlay_files(patches: list[Patch], *others: str) -> list[Pin]:
    names = [*(Path(patch.overlay_file).name for patch in patches if patch.overlay_file), *others]
    return [Pin(file=f"overlay/{name}", sha256=sha256_of(overlay_file(name))) for name in names]
