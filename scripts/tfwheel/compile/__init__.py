"""The compile stage: the patched files, as one library that takes over the RNN kernels."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.compile.audit import audit_library
from tfwheel.compile.clang import CLANG, LINK_SHARED, run_clang
from tfwheel.compile.engine import Engine
from tfwheel.compile.kernels import kernel_units, refuse_own_type_identities
from tfwheel.compile.objects import OBJECT, Unit, clang_for_tensorflow
from tfwheel.fetch import Inputs
from tfwheel.files import digests_in, key_of, sha256_of
from tfwheel.matrix import CompileOptions, TensorFlow
from tfwheel.patch import Tree
from tfwheel.patch.apply import Outcome
from tfwheel.patch.kernels import Kernels
from tfwheel.process import in_parallel, usable_cores

LIBRARY_NAME = "libtfwheel_rnn.so"
KERNEL_SOURCE = "cudnn_rnn_ops.cc"
TAKE_OVER_HEADER = "take_over_kernels.h"
MARKERS_HEADER = "patch_markers.h"


@dataclass(frozen=True, kw_only=True)
class Library:
    """The linked library in the cache, and the commands that made it."""

    path: Path
    commands: tuple[tuple[str, ...], ...]


def patch_labels(tree: Tree) -> str:
    """The fixes in force, as C++ strings for overlay/patch_markers.h."""
    return ",".join(
        json.dumps(f"tfwheel:{patch.name}")
        for patch, outcome in tree.patches
        if outcome is not Outcome.NOT_AVAILABLE and patch.is_fix and not patch.in_set
    )


def compile_command(source: str, options: CompileOptions, tree: Tree) -> tuple[str, ...]:
    """For one of the RNN sources. Its paths are relative, so every engine runs the same words."""
    argv = clang_for_tensorflow(options)
    if PurePosixPath(source).name == KERNEL_SOURCE:
        argv += [
            f"-DTFWHEEL_PATCH_LABELS={patch_labels(tree)}",
            f"-includeoverlay/{TAKE_OVER_HEADER}",
        ]
    return (*argv, "-c", f"src/{source}", "-o", f"out/{OBJECT}")


def _rnn_units(options: CompileOptions, inputs: Inputs, tree: Tree) -> list[Unit]:
    mounts = {"toolchain": inputs.toolchain, "sdk": inputs.sdk}
    mounts |= {"src": tree.path, "overlay": resources.OVERLAY}
    digests = digests_in(tree.path)
    headers = {name: digest for name, digest in digests.items() if not name.endswith(".cc")}
    for name in (TAKE_OVER_HEADER, MARKERS_HEADER):
        headers[name] = sha256_of(resources.overlay_file(name))
    units = []
    for source in options.sources:
        argv = compile_command(source, options, tree)
        key = key_of(argv, digests[source], headers, inputs.toolchain.name, inputs.sdk.name)
        units.append(Unit(name=PurePosixPath(source).name, argv=argv, mounts=mounts, key=key))
    return units


def _link_command(options: CompileOptions, objects: int) -> tuple[str, ...]:
    folders = dict.fromkeys(PurePosixPath("..", name).parent for name in options.libraries)
    return (
        *CLANG,
        *LINK_SHARED,
        "-Wl,-z,defs",
        f"-Wl,-soname,{LIBRARY_NAME}",
        *(f"-Wl,-rpath,$ORIGIN/{folder}" for folder in folders),
        *(f"object{index}/{OBJECT}" for index in range(objects)),
        "-Lsdk/tensorflow",
        *(f"-l:{library}" for library in options.libraries),
        "-ldl",
        "-lpthread",
        "-o",
        f"out/{LIBRARY_NAME}",
    )


def compile_library(
    release: TensorFlow,
    inputs: Inputs,
    tree: Tree,
    engine: Engine,
    cache: Cache,
    kernels: Kernels | None = None,
) -> Library:
    """Compiles and links `tree`, and a set's `kernels`, against the release's wheel.

    Only what the cache lacks is made. Raises CompileError with the compiler's or linker's errors.
    """
    options = release.compile
    units = _rnn_units(options, inputs, tree)
    units += kernel_units(options, inputs, kernels, engine, cache) if kernels else []
    steps = [partial(unit.compile, engine, cache) for unit in units]
    objects = in_parallel(steps, max(2, usable_cores()))
    link = _link_command(options, len(objects))
    official_wheel = release.wheels[release.python].name

    def make(out: Path) -> None:
        if kernels:
            refuse_own_type_identities(objects[len(options.sources) :], kernels)
        with console.step(f"Link {LIBRARY_NAME}"):
            mounts = {"toolchain": inputs.toolchain, "sdk": inputs.sdk}
            mounts |= {f"object{index}": folder for index, folder in enumerate(objects)}
            run_clang(engine, LIBRARY_NAME, link, mounts, out, kernels.remedy if kernels else "")
        with console.step("Check the platform tag with auditwheel"):
            provided = [PurePosixPath(name).name for name in options.libraries]
            audit_library(out / LIBRARY_NAME, official_wheel, provided)

    folder = cache.entry("libraries", key_of(link, [folder.name for folder in objects]), make)
    commands = [command for unit in units for command in unit.commands]
    return Library(path=folder / LIBRARY_NAME, commands=(*commands, link))
