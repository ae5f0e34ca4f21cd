"""The stack and the release that a build from source stands for."""

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfwheel.matrix.model import Matrix
from tfwheel.matrix.packages import Stack, TensorFlow


def source_release(matrix: Matrix, cuda: str, cudnn: str) -> tuple[Stack, TensorFlow]:
    """The base release, requiring and tested on these libraries in place of its own."""
    base, wheel = matrix.base, matrix.from_source.cudnn[cudnn]
    stack, project = matrix.stack_of(base), canonicalize_name(wheel.project)
    others = [text for text in base.require if canonicalize_name(Requirement(text).name) != project]
    changes: dict[str, object] = {
        "require": (*others, f"{project}=={wheel.version}; extra == 'and-cuda'"),
        "compile": base.compile.model_copy(update={"cudnn_headers": wheel}),
    }
    if cuda != stack.cuda:
        # pip has no libraries for most of these, so `and-cuda` gives only cuDNN.
        changes["drop"] = (*base.drop, "nvidia-*")
        stack = stack.model_copy(update={"runtime": (f"cudatoolkit={cuda}",)})
    versions = {"cuda": cuda, "cudnn": cudnn, "selects": base.version, "suffix": "source"}
    stack = stack.model_copy(update=versions)
    return stack, base.model_copy(update={**changes, "stack": stack.name})
