"""The two ways to a TensorFlow with our kernels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from tfwheel.cache import Cache
from tfwheel.compile import MARKERS_HEADER, TAKE_OVER_HEADER, compile_library
from tfwheel.compile.engine import Engine
from tfwheel.compile.kernels import files_for_kernels, with_kernel_libraries
from tfwheel.fetch import fetch, fetch_sdk
from tfwheel.fetch.kernel_source import fetch_kernel_source
from tfwheel.fetch.source import fetch_source
from tfwheel.fetch.source_tools import SourceTools
from tfwheel.matrix import Pin, Target
from tfwheel.pack import Changes, overlay_pins
from tfwheel.patch import patch_kernel, patch_wheel_files, patch_whole_source
from tfwheel.patch.gpu_code import patch_gpu_code
from tfwheel.patch.kernels import needs_source, patch_kernels
from tfwheel.patch.plan import Plan
from tfwheel.source import compile_tensorflow
from tfwheel.source.recipe import Recipe


class Route(Protocol):
    """One way to make the TensorFlow wheel of a build."""

    def make_tensorflow(self, target: Target, plan: Plan, cache: Cache) -> tuple[Path, Changes]:
        """A wheel under upstream's version, and what the pack stage is to change in it."""


@dataclass(frozen=True)
class OverlayRoute:
    """The official wheel, plus one library that takes over its RNN kernels."""

    engine: Engine
    # The user's own copy of the release's source, for a set's kernels.
    checkout: Path | None = None

    def make_tensorflow(self, target: Target, plan: Plan, cache: Cache) -> tuple[Path, Changes]:
        release, inputs = target.tensorflow, fetch(target, cache)
        tree = patch_kernel(inputs.source, plan, cache)
        python_files = patch_wheel_files(inputs.official_wheel, plan.in_the_wheel, cache)
        pins = overlay_pins([*plan.ports, *plan.in_the_wheel], TAKE_OVER_HEADER, MARKERS_HEADER)
        kernels = None
        if series := plan.added.kernels:
            release = with_kernel_libraries(release)
            inputs = replace(inputs, sdk=fetch_sdk(release, cache))
            wanted = needs_source(series) or self.checkout
            source = fetch_kernel_source(target, self.checkout, cache) if wanted else None
            kernels = patch_kernels(target, series, source, inputs.sdk, cache)
            pins += [*kernels.pins, *overlay_pins([], *files_for_kernels())]
        library = compile_library(release, inputs, tree, self.engine, cache, kernels)
        return inputs.official_wheel, Changes(
            trees=[python_files],
            inputs=[*_compile_inputs(target), *pins],
            library=library.path,
            binaries=patch_gpu_code(
                inputs.official_wheel, release.hopper_only, plan.gpu_code, cache
            ),
            compiled=[tree, *([kernels.tree] if kernels else [])],
            commands=library.commands,
        )


@dataclass(frozen=True)
class SourceRoute:
    """All of TensorFlow, from Bazel."""

    recipe: Recipe
    tools: SourceTools
    image: str

    def make_tensorflow(self, target: Target, plan: Plan, cache: Cache) -> tuple[Path, Changes]:
        recipe, tools = self.recipe, self.tools
        tree = patch_whole_source(
            fetch_source(target.matrix.source, cache), tools.tensorflow, plan, cache
        )
        wheel = compile_tensorflow(target, recipe, tools, tree, self.image, cache)
        settings = tuple(f"{name}={value}" for name, value in recipe.environment().items())
        return wheel, Changes(
            trees=[],
            inputs=[
                Pin(file=wheel.name, sha256=cache.sha256(wheel)),
                *tools.pins,
                *overlay_pins([], MARKERS_HEADER),
            ],
            compiled=[tree],
            commands=(("export", *settings), *(step.argv for step in recipe.steps())),
        )


def _compile_inputs(target: Target) -> list[Pin]:
    release, matrix = target.tensorflow, target.matrix
    wheels = [target.official_wheel, release.wheels[release.python], release.compile.cudnn_headers]
    sources = [Pin(file=name, sha256=digest) for name, digest in matrix.source.files.items()]
    return [*filter(None, wheels), *sources, matrix.source.debian, *matrix.toolchain.packages]
