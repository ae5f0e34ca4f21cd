"""A set's patches to kernels other than ours: applied, and refused unless they can take effect."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tfwheel.cache import Cache
from tfwheel.errors import PatchError, UsageError
from tfwheel.fetch.kernel_source import KernelSource, checkout_remedy
from tfwheel.fetch.sdk import INCLUDE
from tfwheel.files import key_of, sha256_of, write_files
from tfwheel.matrix import Pin, Target
from tfwheel.patch import Tree, patch_files
from tfwheel.patch.apply import reverse_patch
from tfwheel.patch.cxx import declarations_in
from tfwheel.patch.fates import KERNELS
from tfwheel.patch.series import Patch
from tfwheel.patch.sets import from_source_remedy, refusal
from tfwheel.patch.sharing import PatchedSource

# The official library has done these already, and they cannot be done twice or left out.
_ONLY_ONCE = {
    r"\bREGISTER_COLLECTIVE \(": "a collective",
    r"^[^{]*\bmonitoring :: [^{]* :: New \(": "a metric",
}


@dataclass(frozen=True, kw_only=True)
class Kernels:
    """`tree` has the patched files, and `before` what they were."""

    tree: Tree
    before: dict[str, bytes]
    # The .cc files to compile.
    sources: tuple[str, ...]
    upstream: KernelSource | None
    # For an error that only a build from source would avoid.
    remedy: str

    @property
    def pins(self) -> list[Pin]:
        """What went in, for the manifest."""
        files = [
            Pin(file=name, sha256=sha256_of(self.before[name])) for name in sorted(self.before)
        ]
        archive = self.upstream.archive if self.upstream else None
        return [archive, *files] if archive else files

    def patch_of(self, file: str) -> str:
        """The name of the last patch that changes `file`, or its header."""
        stem = file.rpartition(".")[0]
        patches = [patch for patch, _ in reversed(self.tree.patches)]
        return next(p.name for p in patches if {file, f"{stem}.h"} & set(p.files))


def needs_source(series: Sequence[Patch]) -> bool:
    """False if the patches only add files, which the wheel's own headers can compile."""
    touched = {name for patch in series for name in patch.files}
    return bool(touched - {name for patch in series for name in patch.new_files})


def patch_kernels(
    target: Target, series: Sequence[Patch], source: KernelSource | None, sdk: Path, cache: Cache
) -> Kernels:
    """Raises PatchError for a change that would not reach everything that it should."""
    names = {name for patch in series for name in patch.files}
    # A header's own .cc is compiled with it.
    names |= {f"{name[:-2]}.cc" for name in names if name.endswith(".h")}
    before = {name: text.encode() for name in names if source and (text := source.read(name))}
    if source and not source.archive:
        before = _without(series, before)
    if source:
        source = source.with_files({name: before.get(name, b"").decode() for name in names})
        _check_against_the_wheel(source, sdk, target.tensorflow.version, cache)
    tree = patch_files(before, series, cache)
    after = tree.read()
    changed = {name for name in after if after[name] != before.get(name)}
    sources = [name for name in after if {name, f"{name[:-3]}.h"} & changed and name[-3:] == ".cc"]
    kernels = Kernels(
        tree=tree,
        before=before,
        sources=tuple(sources),
        upstream=source,
        remedy=from_source_remedy(target),
    )
    texts = {name: after[name].decode() for name in sorted({*changed, *sources})}
    view = PatchedSource(source or KernelSource.empty(), texts, cache)
    has_kernels = any(re.search(r"\bREGISTER\w*\(", text) for text in texts.values())
    for name, text in texts.items():
        reason = _why_refused(name, before.get(name, b"").decode(), text, view)
        if not reason and not has_kernels:
            reason = "it registers no kernel, so nothing would run our copy"
        if reason:
            raise refusal(target, kernels.patch_of(name), name, reason)
    return kernels


def _without(series: Sequence[Patch], files: dict[str, bytes]) -> dict[str, bytes]:
    """The checkout that a patch was made in still has it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, files)
        for patch in reversed(series):
            with suppress(PatchError):
                reverse_patch(patch, folder)
        return {name: (folder / name).read_bytes() for name in files if (folder / name).exists()}


def _check_against_the_wheel(source: KernelSource, sdk: Path, version: str, cache: Cache) -> None:
    """Code that was written for other headers can compile, and then corrupt memory."""
    key = key_of("headers match", source.headers_key, sdk.name)
    if cache.recall(key):
        return
    for folder in (KERNELS, "tensorflow/core/framework/"):
        for path in sorted((sdk / INCLUDE / folder).rglob("*.h")):
            name = path.relative_to(sdk / INCLUDE).as_posix()
            # Those that the source lacks were generated by the build.
            if source.read(name) not in ("", path.read_text("utf-8", "replace")):
                raise UsageError(
                    f"{source.path} is not what TensorFlow {version} was built from: its {name} "
                    "differs from the wheel's.",
                    checkout_remedy(version),
                )
    cache.remember(key, "yes")


def _why_refused(name: str, before: str, after: str, view: PatchedSource) -> str:
    if name.endswith(".h"):
        if user := view.official_includer(name):
            return f"it is a header that official code also uses, in {user}"
        if not view.is_included(name):
            return "it is a header that no compiled file includes"
    if any(re.search(r"\bREGISTER_OP \(", each.text) for each in declarations_in(after)):
        return "it defines an op, which would have no Python function"
    for pattern, what in _ONLY_ONCE.items():
        if any(re.search(pattern, each.text) for each in declarations_in(before)):
            return f"it registers {what}, which the official library has done already"
    return view.what_is_shared(name)
