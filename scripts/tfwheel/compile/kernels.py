"""The commands that compile a patch set's kernels as the official build did."""

import json
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tfwheel import console, resources
from tfwheel.cache import Cache
from tfwheel.compile.clang import run_clang
from tfwheel.compile.engine import Engine
from tfwheel.compile.objects import OBJECT, Unit, clang_for_tensorflow
from tfwheel.errors import PatchError
from tfwheel.fetch import Inputs
from tfwheel.fetch.sdk import INCLUDE
from tfwheel.files import digests_in, key_of, sha256_of, write_files
from tfwheel.matrix import CompileOptions, TensorFlow
from tfwheel.patch.cxx import declarations_in
from tfwheel.patch.kernels import Kernels

_OURS = resources.OVERLAY / "sets"
BEFORE_KERNELS, AFTER_KERNELS = "replace_kernels.cc", "after_kernels.cc"
# From tf_copts in upstream's tensorflow.bzl.
_FLAGS = ("-DEIGEN_AVOID_STL_ARRAY", "-DTENSORFLOW_USE_XLA=1", "-ftemplate-depth=900")
# Where the wheel has a dependency's headers, if not at the top of its folder.
_INNER_FOLDERS = ("icu/icu4c/source/common", "nsync/public", "png", "zlib")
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


def kernel_units(options: CompileOptions, inputs: Inputs, kernels: Kernels) -> list[Unit]:
    """In the order to link them, with the two that put them in the official kernels' places."""
    tools = {"toolchain": inputs.toolchain, "sdk": inputs.sdk}
    tool_keys = [inputs.toolchain.name, inputs.sdk.name]

    def helper(name: str) -> Unit:
        argv = (*clang_for_tensorflow(options), "-c", f"src/{name}", "-o", f"out/{OBJECT}")
        key = key_of(argv, sha256_of(resources.overlay_file(name)), *tool_keys)
        mounts = {**tools, "src": _OURS}
        return Unit(name=name, argv=argv, mounts=mounts, key=key)

    # Last, so that they give only the headers which the wheel lacks.
    external = inputs.sdk / INCLUDE / "external"
    folders = [*sorted(path.name for path in external.iterdir()), *_INNER_FOLDERS]
    start = [*clang_for_tensorflow(options), *_FLAGS, *options.kernel_flags]
    start += ["-includesets/old_symbols.h", "-idirafterupstream"]
    start += [f"-idiraftersdk/{INCLUDE}/external/{folder}" for folder in dict.fromkeys(folders)]
    upstream = {"upstream": kernels.upstream.path} if kernels.upstream else {}
    digests = digests_in(kernels.tree.path)
    headers = {name: digest for name, digest in digests.items() if not name.endswith(".cc")}
    ours = {name: digest for name, digest in digests_in(_OURS).items() if name.endswith(".h")}

    def kernel(source: str) -> Unit:
        is_a_copy = source in kernels.before
        argv = (*start, *["-Isets/done_already"] * is_a_copy, "-c", f"src/{source}")
        argv += ("-o", f"out/{OBJECT}")
        theirs = kernels.upstream and kernels.upstream.headers_key
        return Unit(
            name=PurePosixPath(source).name,
            argv=argv,
            mounts={**tools, "src": kernels.tree.path, "sets": _OURS, **upstream},
            key=key_of(argv, digests[source], headers, ours, theirs, *tool_keys),
            remedy=kernels.remedy,
        )

    units = [kernel(source) for source in kernels.sources]
    return [helper(BEFORE_KERNELS), *units, helper(AFTER_KERNELS)] if units else []


def refuse_lost_kernels(units: list[Unit], kernels: Kernels, engine: Engine, cache: Cache) -> None:
    """Raises PatchError if a patch drops a registration, since the official one would stay."""
    after = kernels.tree.read()
    was, now = (
        {each.text for text in files.values() for each in declarations_in(text.decode())}
        for files in (kernels.before, after)
    )
    if not any(re.search(r"REGISTER|TF_CALL|#define", text) for text in was - now):
        return
    before_key = key_of({name: sha256_of(text) for name, text in kernels.before.items()})
    before = cache.entry("trees", before_key, lambda folder: write_files(folder, kernels.before))
    for source, unit in zip(kernels.sources, units[1:-1], strict=True):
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
