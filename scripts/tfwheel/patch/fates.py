"""What a build does with each path that a patch set touches."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import PurePosixPath

from packaging.version import Version

from tfwheel.matrix import Target
from tfwheel.patch.diffs import FileDiff

KERNELS = "tensorflow/core/kernels/"
_TEST = re.compile(
    r"_test(\.cu)?\.\w+$|/(kernel_tests|integration_tests?|tests|testdata|golden)/|^tests?/"
)
_DOC = re.compile(r"\.(md|rst|ipynb)$|/g3doc/")
_BUILD = re.compile(r"(^|/)BUILD(\.bazel)?$")
# In order: the first that matches gives the reason.
_OUT_OF_REACH = {
    r"\.cu\.(cc|h)$|/mlir_generated/": "it is GPU code, which only Bazel's build compiles",
    r"/core/(ops|api_def)/": "it defines an op, and the official library has registered its ops",
    r"/core/kernels/mkl/": "it calls oneDNN, which the official libraries do not export",
    r"\.(h|inc)$": "it is a header that official code also uses",
    r"\.cc?$": "it is not a kernel, so official code would go on using its own copy",
    r"\.py$": "it is not part of the wheel",
    r"": "it is neither a Python file nor a kernel",
}


class Fate(Enum):
    EDITED = auto()  # In a wheel.
    COMPILED = auto()  # Into our library, or by Bazel.
    SKIPPED = auto()
    REFUSED = auto()


@dataclass(frozen=True, kw_only=True)
class Decision:
    """One file's fate, in the wheel of `project`. `reason` explains a skip or a refusal."""

    # With its path as it is in the wheel, where that differs from the repository's.
    diff: FileDiff
    fate: Fate
    project: str = "tensorflow"
    reason: str = ""


def decide(diff: FileDiff, target: Target) -> Decision:
    """From the path alone. Whether official code shares a kernel's functions is asked later."""
    path = diff.path
    top = path.partition("/")[0]
    project = top if top in ("keras", "tf_keras") else "tensorflow"
    by_bazel = target.route == "source" and project == "tensorflow"

    def decision(fate: Fate, reason: str = "") -> Decision:
        return Decision(diff=diff, fate=fate, project=project, reason=reason)

    for kind, pattern in {"a test": _TEST, "a doc": _DOC, "a BUILD file": _BUILD}.items():
        if pattern.search(path) and not (by_bazel and pattern is _BUILD):
            return decision(Fate.SKIPPED, f"it is {kind}")
    if not diff.is_text:
        return decision(Fate.REFUSED, "it is not a text file")
    if diff.old == diff.new and not diff.hunks:
        return decision(Fate.SKIPPED, "only its mode changes")
    if by_bazel:
        return decision(Fate.COMPILED)
    if diff.old not in (None, diff.new):
        return decision(Fate.REFUSED, "it is deleted or renamed, and official files stay")
    if path.endswith(".py") and top == project:
        return replace(decision(Fate.EDITED), diff=_as_in_the_wheel(diff, project, target))
    reason = next(text for pattern, text in _OUT_OF_REACH.items() if re.search(pattern, path))
    is_kernel = re.fullmatch(rf"{KERNELS}(?!mkl/|mlir_generated/).+(?<!\.cu)\.(cc|h)", path)
    if is_kernel or path in target.tensorflow.compile.sources:
        return decision(Fate.COMPILED)
    return decision(Fate.REFUSED, reason)


def _as_in_the_wheel(diff: FileDiff, project: str, target: Target) -> FileDiff:
    """From 2.13, Keras 2's packaging moves the repository's files into src/."""
    keras = next((each for each in target.keras_packages if each.project == project), None)
    top, *rest = PurePosixPath(diff.path).parts
    if keras is None or keras.is_keras_3 or Version(keras.version) < Version("2.13"):
        return diff
    path = diff.path if rest[0] == "src" else "/".join([top, "src", *rest])
    return replace(diff, old=diff.old and path, new=path)
