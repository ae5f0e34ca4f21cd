"""The stages from a build's official wheels to ours, in order."""

from dataclasses import replace
from pathlib import Path

from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.compile.engine import Engine
from tfwheel.fetch.pypi import download_wheel
from tfwheel.fetch.source_tools import SourceTools
from tfwheel.matrix import Package, Target
from tfwheel.pack import DOCTOR_FILE, Changes, Wheel, overlay_pins, pack
from tfwheel.patch import patch_wheel_files
from tfwheel.patch.plan import Plan, left_out, plan_for
from tfwheel.routes import OverlayRoute, Route, SourceRoute
from tfwheel.source.recipe import Recipe


def build(
    target: Target,
    *,
    dist: Path,
    engine: Engine,
    cache: Cache,
    patches: Path = resources.PATCHES,
    checkout: Path | None = None,
) -> list[Wheel]:
    """Writes a wheel for each of `target.packages`, in that order, into its stack's folder.

    Whatever is already there, or in the cache, is not made again. `checkout` is the release's
    source, for a patch set's kernels; without it, that is downloaded if it is needed.
    """
    return build_by(OverlayRoute(engine, checkout), target, dist=dist, cache=cache, patches=patches)


def build_from_source(
    recipe: Recipe, tools: SourceTools, image: str, *, dist: Path, cache: Cache, patches: Path
) -> list[Wheel]:
    """As `build`, with Bazel compiling all of TensorFlow."""
    route = SourceRoute(recipe, tools, image)
    return build_by(route, recipe.target, dist=dist, cache=cache, patches=patches)


def build_by(
    route: Route, target: Target, *, dist: Path, cache: Cache, patches: Path
) -> list[Wheel]:
    """As `build`, by either route."""
    # Before any download, so that a malformed patch is reported at once.
    plan = announced_plan(target, patches)
    made: list[tuple[Package, Path, Changes]] = []
    if not target.keras_alone:
        wheel, changes = route.make_tensorflow(target, plan, cache)
        pins = [f"keras=={target.version_of(target.keras)}"] if target.keras else []
        if tf_keras := target.tensorflow.tf_keras:
            pins.append(f"tf_keras=={target.version_of(tf_keras)}; extra == 'tf-keras'")
        made.append((target.tensorflow, wheel, replace(changes, require=pins)))
    for keras in target.keras_packages:
        official, series = download_wheel(keras, cache), plan.keras[keras.project]
        tree = patch_wheel_files(official, series, cache)
        made.append((keras, official, Changes(trees=[tree], inputs=[keras, *overlay_pins(series)])))
    # Keras first, so that the folder never offers a TensorFlow that cannot be installed.
    return [_pack(target, *each, dist, cache) for each in reversed(made)][::-1]


def announced_plan(target: Target, patches: Path) -> Plan:
    """The build's plan, after a note on each patch or path that it leaves out."""
    plan = plan_for(target, patches)
    for text in (*left_out(target, patches), *plan.added.notes):
        console.note(f"note: {text}", style="yellow")
    return plan


def _pack(
    target: Target, package: Package, wheel: Path, changes: Changes, dist: Path, cache: Cache
) -> Wheel:
    changes = replace(changes, require=[*package.require, *changes.require], drop=package.drop)
    if doctor := target.doctor_in(package):
        inputs = [*changes.inputs, *overlay_pins([], DOCTOR_FILE)]
        changes = replace(changes, inputs=inputs, doctor=doctor)
    return pack(target.label(package), wheel, changes, dist / target.stack.name, cache)
