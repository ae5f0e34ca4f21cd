"""The stages from a row to its wheels, in order, on each route."""

from dataclasses import replace
from pathlib import Path

from tfwheel import resources
from tfwheel.cache import Cache
from tfwheel.compile import MARKERS_HEADER, TAKE_OVER_HEADER, compile_library
from tfwheel.compile.engine import Engine
from tfwheel.fetch import fetch
from tfwheel.fetch.pypi import download_wheel
from tfwheel.fetch.source import fetch_source
from tfwheel.fetch.source_tools import SourceTools
from tfwheel.files import sha256_of
from tfwheel.matrix import Pin, Row, Target
from tfwheel.pack import DOCTOR, DOCTOR_IN_KERAS, Changes, Wheel, pack
from tfwheel.patch import patch_kernel, patch_wheel_files
from tfwheel.patch.plan import Plan, plan_for
from tfwheel.patch.series import Patch
from tfwheel.source import compile_tensorflow
from tfwheel.source.recipe import Recipe


def build(
    target: Target, *, dist: Path, engine: Engine, cache: Cache, patches: Path = resources.PATCHES
) -> list[Wheel]:
    """The overlay route."""
    row, folder = target.row, dist / target.row.stack
    # Before any download, so that a malformed patch is reported at once.
    plan = plan_for(target.matrix, row, patches)
    if row.windows:
        return [_pack_keras(plan, folder, cache)]

    inputs = fetch(target, cache)
    tree = patch_kernel(inputs.source, plan, cache)
    # Before 2.6, Keras is part of the TensorFlow wheel.
    bundled = [] if row.keras else plan.keras
    python_files = patch_wheel_files(inputs.official_wheel, [*plan.loader, *bundled], cache)
    library = compile_library(row, inputs, tree, engine, cache)
    ours = _overlay_files([*plan.ports, *bundled], TAKE_OVER_HEADER, MARKERS_HEADER)
    changes = Changes(
        trees=[python_files],
        inputs=[*_compile_inputs(target), *ours],
        library=library.path,
        compiled=tree,
        commands=library.commands,
    )
    return _pack_both(plan, inputs.official_wheel, changes, folder, cache)


def build_from_source(
    recipe: Recipe, tools: SourceTools, image: str, *, dist: Path, cache: Cache, patches: Path
) -> list[Wheel]:
    target = recipe.target
    plan = plan_for(target.matrix, target.row, patches)
    tree = patch_kernel(fetch_source(target.matrix.source, cache), plan, cache)
    wheel = compile_tensorflow(target, recipe, tools, tree, image, cache)
    settings = tuple(f"{name}={value}" for name, value in recipe.environment().items())
    changes = Changes(
        trees=[],
        inputs=[
            Pin(file=wheel.name, sha256=cache.sha256(wheel)),
            *tools.pins,
            *_overlay_files([], MARKERS_HEADER),
        ],
        compiled=tree,
        commands=(("export", *settings), *(step.argv for step in recipe.steps())),
    )
    return _pack_both(plan, wheel, changes, dist / target.row.stack, cache)


def _pack_both(
    plan: Plan, wheel: Path, changes: Changes, folder: Path, cache: Cache
) -> list[Wheel]:
    row = plan.row
    # Keras first, so that the folder never offers a TensorFlow that cannot be installed.
    keras = [_pack_keras(plan, folder, cache)] if row.keras else []
    pin = [f"keras=={row.keras.version}+{row.local_version}"] if row.keras else []
    return [pack(row, wheel, _as_the_main_wheel(changes, row, pin), folder, cache), *keras]


def _pack_keras(plan: Plan, folder: Path, cache: Cache) -> Wheel:
    row = plan.row
    assert row.keras is not None
    official = download_wheel(row.keras, cache)
    tree = patch_wheel_files(official, plan.keras, cache)
    changes = Changes(trees=[tree], inputs=[row.keras, *_overlay_files(plan.keras)])
    if row.windows:
        changes = _as_the_main_wheel(changes, row, [])
    elif row.has_keras_3:  # Which may be installed alone.
        changes = _with_the_doctor(changes, DOCTOR_IN_KERAS)
    return pack(row, official, changes, folder, cache)


def _as_the_main_wheel(changes: Changes, row: Row, pins: list[str]) -> Changes:
    """The wheel that users ask for carries the row's requirements, and the doctor."""
    return replace(_with_the_doctor(changes, DOCTOR), require=[*row.require, *pins], drop=row.drop)


def _with_the_doctor(changes: Changes, module: str) -> Changes:
    inputs = [*changes.inputs, *_overlay_files([], f"{DOCTOR}.py")]
    return replace(changes, inputs=inputs, doctor=module)


def _compile_inputs(target: Target) -> list[Pin]:
    row, matrix = target.row, target.matrix
    wheels = [target.official_wheel, row.wheels[row.python], row.compile.cudnn_headers]
    sources = [Pin(file=name, sha256=digest) for name, digest in matrix.source.files.items()]
    return [*filter(None, wheels), *sources, matrix.source.debian, *matrix.toolchain.packages]


def _overlay_files(patches: list[Patch], *others: str) -> list[Pin]:
    names = [*(Path(name).name for patch in patches for name in patch.overlay_files), *others]
    return [
        Pin(file=f"overlay/{name}", sha256=sha256_of(resources.overlay_file(name)))
        for name in names
    ]
