"""The commands that compile a patch set's kernels as the official build did."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.compile.clang import run_clang
from tfwheel.compile.engine import Engine
from tfwheel.compile.objects import OBJECT, Unit, clang_for_tensorflow
from tfwheel.compile.precompiled import with_precompiled_headers
from tfwheel.errors import CompileError, PatchError
from tfwheel.fetch import Inputs
from tfwheel.fetch.sdk import INCLUDE
from tfwheel.files import digests_in, key_of, sha256_of, write_files
from tfwheel.matrix import CompileOptions, TensorFlow
from tfwheel.patch.cxx import declarations_in
from tfwheel.patch.kernels import Kernels

_OURS = resources.OVERLAY / "sets"
# From tf_copts in upstream's tensorflow.bzl.
_FLAGS = ("-DEIGEN_AVOID_STL_ARRAY", "-DTENSORFLOW_USE_XLA=1", "-ftemplate-depth=900")
# Where the wheel has a dependency's headers, if not at the top of its folder.
_INNER_FOLDERS = ("icu/icu4c/source/common", "nsync/public")
_REGISTRATION = re.compile(r"register_kernel\s*::\s*Name\s*\((.*?)\.\s*Build\s*\(", re.DOTALL)


def files_for_kernels() -> list[str]:
    """The names of the files of overlay/ that a set's kernels are built with."""
    return [PurePosixPath(name).name for name in digests_in(_OURS)]


def with_kernel_libraries(release: TensorFlow) -> TensorFlow:
    """Until they had libtensorflow_cc, kernels and their helpers were in the Python extension."""
    libraries = release.compile.libraries
    if any(name.startswith("libtensorflow_cc") for name in libraries):
        return release
    more = {"libraries": (*libraries, "python/_pywrap_tensorflow_internal.so")}
    return release.model_copy(update={"compile": release.compile.model_copy(update=more)})


def kernel_units(
    options: CompileOptions, inputs: Inputs, kernels: Kernels, engine: Engine, cache: Cache
) -> list[Unit]:
    """In the order to link them, between the two that put them in the official kernels' places.

    Raises PatchError if a patch drops a registration, since the official one would stay.
    """
    if not kernels.sources:
        return []
    units = {source: bare_unit(source, options, inputs, kernels) for source in kernels.sources}
    _refuse_lost_kernels(units, kernels, engine, cache)
    key = _headers_key(inputs, kernels)
    return [
        _helper_unit("replace_kernels.cc", options, inputs),
        *(with_precompiled_headers(unit, source, key, cache) for source, unit in units.items()),
        _helper_unit("after_kernels.cc", options, inputs),
    ]


def bare_unit(source: str, options: CompileOptions, inputs: Inputs, kernels: Kernels) -> Unit:
    """One of `kernels.sources`, in a single command."""
    argv = [*clang_for_tensorflow(options), *_FLAGS, *options.kernel_flags]
    argv += ["-includesets/old_symbols.h", *["-Isets/done_already"] * (source in kernels.before)]
    # Last, so that these give only the headers which the wheel lacks.
    external = sorted(path.name for path in (inputs.sdk / INCLUDE / "external").iterdir())
    folders = [f"sdk/{INCLUDE}/external/{name}" for name in (*external, *_INNER_FOLDERS)]
    argv += [f"-idirafter{folder}" for folder in ("upstream", *folders)]
    argv += ["-c", f"src/{source}", "-o", f"out/{OBJECT}"]
    mounts = {"toolchain": inputs.toolchain, "sdk": inputs.sdk, "src": kernels.tree.path}
    mounts |= {"sets": _OURS} | ({"upstream": kernels.upstream.path} if kernels.upstream else {})
    return Unit(
        name=PurePosixPath(source).name,
        argv=tuple(argv),
        mounts=mounts,
        key=key_of(argv, sha256_of(kernels.tree.path / source), _headers_key(inputs, kernels)),
        remedy=kernels.remedy,
    )


def _headers_key(inputs: Inputs, kernels: Kernels) -> str:
    digests = digests_in(kernels.tree.path) | digests_in(_OURS)
    headers = {name: digest for name, digest in digests.items() if not name.endswith(".cc")}
    upstream = kernels.upstream and kernels.upstream.headers_key
    return key_of(headers, upstream, inputs.toolchain.name, inputs.sdk.name)


def _helper_unit(name: str, options: CompileOptions, inputs: Inputs) -> Unit:
    argv = (*clang_for_tensorflow(options), "-c", f"src/{name}", "-o", f"out/{OBJECT}")
    key = key_of(argv, digests_in(_OURS), inputs.toolchain.name, inputs.sdk.name)
    mounts = {"toolchain": inputs.toolchain, "sdk": inputs.sdk, "src": _OURS}
    return Unit(name=name, argv=argv, mounts=mounts, key=key)


def refuse_own_type_identities(objects: Sequence[Path], kernels: Kernels) -> None:
    """Raises CompileError where a type's identity is an address, which our library can't share."""
    for folder in objects:
        if re.search(rb"TypeIndex4Make\w+hash_bit", (folder / OBJECT).read_bytes()):
            raise CompileError(
                "A patched kernel uses a resource or a variant. In this release only the official "
                "libraries can recognise those.",
                kernels.remedy,
            )


def _refuse_lost_kernels(
    units: dict[str, Unit], kernels: Kernels, engine: Engine, cache: Cache
) -> None:
    after = kernels.tree.read()
    was, now = (
        {each.text for text in files.values() for each in declarations_in(text.decode())}
        for files in (kernels.before, after)
    )
    if not any(re.search(r"REGISTER|TF_CALL|#define", text) for text in was - now):
        return
    before_key = key_of({name: sha256_of(text) for name, text in kernels.before.items()})
    before = cache.entry("trees", before_key, lambda folder: write_files(folder, kernels.before))
    for source, unit in units.items():
        if source not in kernels.before:
            continue
        key = key_of(unit.argv, before_key, unit.mounts["sdk"].name)
        official = replace(unit, mounts={**unit.mounts, "src": before}, key=key)
        if lost := _registered_by(official, engine, cache) - _registered_by(unit, engine, cache):
            raise PatchError(
                f"{kernels.patch_of(source)} cannot change {source}: it removes or alters the "
                f"registration Name({min(lost)}, and the official one would stay.",
                kernels.remedy,
            )


def _registered_by(unit: Unit, engine: Engine, cache: Cache) -> set[str]:
    """Each registration's op, device, types and priority. Macros write them, so ask clang."""

    def make(out: Path) -> None:
        argv = ["-E" if word == "-c" else word for word in unit.argv]
        with console.step(f"List the kernels in {unit.name}"):
            run_clang(engine, unit.name, [*argv, "-P"], unit.mounts, out, unit.remedy)
        found = _REGISTRATION.findall((out / OBJECT).read_text(errors="replace"))
        kept = [re.sub(r'\.HostMemory\("\w+"\)', "", "".join(text.split())) for text in found]
        (out / OBJECT).unlink()
        (out / "kernels.json").write_text(json.dumps(kept))

    folder = cache.entry("objects", key_of("kernels", unit.key), make)
    return set(json.loads((folder / "kernels.json").read_text()))
