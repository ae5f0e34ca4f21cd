"""The compile stage: the patched files, as one library that takes over the RNN kernels."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.compile.audit import audit_library
from tfwheel.compile.clang import CLANG, LINK_SHARED, TENSORFLOW_DEFINES, run_clang
from tfwheel.compile.engine import Engine
from tfwheel.fetch import Inputs
from tfwheel.fetch.sdk import CUDNN_INCLUDE, INCLUDE
from tfwheel.files import digests_in, key_of, sha256_of
from tfwheel.matrix import CompileOptions, TensorFlow
from tfwheel.patch import Tree
from tfwheel.patch.apply import Outcome
from tfwheel.process import in_parallel

LIBRARY_NAME = "libtfwheel_rnn.so"
KERNEL_SOURCE = "cudnn_rnn_ops.cc"
TAKE_OVER_HEADER = "take_over_kernels.h"
MARKERS_HEADER = "patch_markers.h"


@dataclass(frozen=True, kw_only=True)
class Library:
    path: Path
    commands: tuple[tuple[str, ...], ...]


def patch_labels(tree: Tree) -> str:
    """The fixes in force, as C++ strings for overlay/patch_markers.h."""
    return ",".join(
        json.dumps(f"tfwheel:{patch.name}")
        for patch, outcome in tree.patches
        if outcome is not Outcome.NOT_AVAILABLE and patch.is_fix
    )


def compile_command(source: str, options: CompileOptions, tree: Tree) -> tuple[str, ...]:
    includes = [INCLUDE, CUDNN_INCLUDE, *(f"{INCLUDE}/{folder}" for folder in options.includes)]
    argv = [*CLANG, *options.abi, *options.flags, *TENSORFLOW_DEFINES, "-DGOOGLE_CUDA=1"]
    argv += ["-fvisibility=hidden", "-ffile-prefix-map=src/=", "-Isrc"]
    argv += [f"-isystemsdk/{folder}" for folder in includes]
    if PurePosixPath(source).name == KERNEL_SOURCE:
        argv += [
            f"-DTFWHEEL_PATCH_LABELS={patch_labels(tree)}",
            f"-includeoverlay/{TAKE_OVER_HEADER}",
        ]
    return (*argv, "-c", f"src/{source}", "-o", "out/object.o")


def _link_command(options: CompileOptions) -> tuple[str, ...]:
    return (
        *CLANG,
        *LINK_SHARED,
        "-Wl,-z,defs",
        f"-Wl,-soname,{LIBRARY_NAME}",
        "-Wl,-rpath,$ORIGIN/..",
        *(f"object{index}/object.o" for index in range(len(options.sources))),
        "-Lsdk/tensorflow",
        *(f"-l:{library}" for library in options.libraries),
        "-ldl",
        "-lpthread",
        "-o",
        f"out/{LIBRARY_NAME}",
    )


def compile_library(
    release: TensorFlow, inputs: Inputs, tree: Tree, engine: Engine, cache: Cache
) -> Library:
    """Compiles and links `tree` against the release's wheel, or finds that in the cache."""
    options = release.compile
    tools = {"toolchain": inputs.toolchain, "sdk": inputs.sdk}
    digests = digests_in(tree.path)
    headers = {name: digest for name, digest in digests.items() if not name.endswith(".cc")}
    for name in (TAKE_OVER_HEADER, MARKERS_HEADER):
        headers[name] = sha256_of(resources.overlay_file(name))

    def compile_object(source: str, argv: tuple[str, ...]) -> Path:
        def make(out: Path) -> None:
            engine.start()
            name = PurePosixPath(source).name
            with console.step(f"Compile {name}"):
                mounts = {**tools, "src": tree.path, "overlay": resources.OVERLAY}
                run_clang(engine, name, argv, mounts, out)

        key = key_of(argv, digests[source], headers, inputs.toolchain.name, inputs.sdk.name)
        return cache.entry("objects", key, make)

    commands = {source: compile_command(source, options, tree) for source in options.sources}
    objects = in_parallel([partial(compile_object, *command) for command in commands.items()])
    link = _link_command(options)
    official_wheel = release.wheels[release.python].name

    def make(out: Path) -> None:
        with console.step(f"Link {LIBRARY_NAME}"):
            mounts = {f"object{index}": folder for index, folder in enumerate(objects)}
            run_clang(engine, LIBRARY_NAME, link, {**tools, **mounts}, out)
        with console.step("Check the platform tag with auditwheel"):
            audit_library(out / LIBRARY_NAME, official_wheel, options.libraries)

    folder = cache.entry("libraries", key_of(link, [folder.name for folder in objects]), make)
    return Library(path=folder / LIBRARY_NAME, commands=(*commands.values(), link))
