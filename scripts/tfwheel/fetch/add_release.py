"""Adds a release of TensorFlow to a matrix file, with all that its wheel can tell."""

import re
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.errors import PatchError, UsageError
from tfwheel.fetch.discover import checked_text, linux_wheels, open_for_editing, wheels_table
from tfwheel.fetch.pypi import download_wheel
from tfwheel.fetch.survey import Survey, survey
from tfwheel.files import write_atomically
from tfwheel.matrix import Matrix, Stack, TensorFlow, load_matrix
from tfwheel.matrix.lookup import agrees, keras_releases, minor_of
from tfwheel.patch.plan import ports_for

KERNEL = "tensorflow/core/kernels/cudnn_rnn_ops.cc"
# The default Python is the newest up to this one, for which every test tool has wheels.
USUAL_PYTHON = Version("3.11")


def add_release(path: Path, version: str, patches: Path, cache: Cache) -> TensorFlow:
    """Edits `path`, keeping its comments, unless the release is there or anything fails."""
    matrix, version = load_matrix(path), version.strip()
    if not re.fullmatch(r"(0|[1-9]\d{0,2})(\.(0|[1-9]\d{0,2})){2}", version, re.ASCII):
        raise UsageError(f"--add takes a whole version, such as 2.17.0, not {version!r}.")
    try:
        ports_for(matrix, version, patches)
    except PatchError as error:
        known = f"{minor_of(matrix.releases[0].version)} to {minor_of(matrix.releases[-1].version)}"
        remedy = f"The matrix has {known}. docs/ports.md says how to port another release."
        raise UsageError(error.problem, remedy) from None
    if all(release.version != version for release in matrix.releases):
        if matrix.format == 1:
            remedy = "Add a [[row]] and run `tfwheel matrix --pin`, or copy today's matrix.toml."
            raise UsageError(f"{path} is in format 1, which has one release for a CUDA.", remedy)
        document = open_for_editing(path)
        _append(document, matrix, version, cache)
        write_atomically(path, checked_text(document, path))
    return next(release for release in load_matrix(path).releases if release.version == version)


def _append(document: Any, matrix: Matrix, version: str, cache: Cache) -> None:
    wheels = linux_wheels(version, cache)
    if not wheels:
        raise UsageError(f"TensorFlow {version} has no Linux wheel for Python 3.8 or later.")
    python = [*wheels][max(sum(Version(each) <= USUAL_PYTHON for each in wheels) - 1, 0)]
    wheel = download_wheel(wheels[python], cache)
    with console.step(f"Read {wheel.name}"), cache.scratch(f"survey-{version}") as scratch:
        found = survey(wheel, scratch)
    stack = _stack_for(matrix, found, version)
    sibling = next((r for r in matrix.releases if minor_of(r.version) == minor_of(version)), None)
    cudnn = found.cudnn if "." in found.cudnn else sibling.compile.cudnn if sibling else stack.cudnn

    entry = tomlkit.table()
    entry.update(version=version, stack=stack.name, revision=1, verified=False, python=python)
    entry["compile"] = _name_of(_compile_options(found, cudnn), document["compile"], version)
    entry.update(_keras_fields(matrix, found, version, python, sibling))
    if found.hopper_only:
        entry["hopper_only"] = found.hopper_only
    if sibling:
        entry.update(_same_corrections(sibling, found))
    entry["wheels"] = wheels_table(wheels)
    entry.trivia.indent = "\n"
    document["tensorflow"].append(entry)


def _stack_for(matrix: Matrix, found: Survey, version: str) -> Stack:
    for stack in matrix.stacks:
        same_cudnn = agrees(stack.cudnn, Version(found.cudnn).release[:1])
        if stack.cuda == found.cuda and same_cudnn and not stack.platform:
            return stack
    raise UsageError(
        f"TensorFlow {version} is for CUDA {found.cuda} and cuDNN {found.cudnn}, and no stack is.",
        "Add a [[stack]]; see docs/matrix.md.",
    )


def _compile_options(found: Survey, cudnn: str) -> dict[str, list[str]]:
    major, minor = f"{cudnn}.0".split(".")[:2]
    return {
        "sources": [KERNEL],
        "abi": found.abi,
        "flags": ["-mavx", f"-DTFWHEEL_CUDNN_MAJOR={major}", f"-DTFWHEEL_CUDNN_MINOR={minor}"],
        "includes": found.includes,
        "libraries": found.libraries,
    }


def _name_of(options: dict[str, list[str]], tables: Any, version: str) -> str:
    """Releases that are compiled alike share a table."""
    for name, table in tables.items():
        if table.unwrap() == options:
            return str(name)
    name = version if minor_of(version) in tables else minor_of(version)
    tables[name] = options
    tables[name].add(tomlkit.nl())
    return name


def _keras_fields(
    matrix: Matrix, found: Survey, version: str, python: str, sibling: TensorFlow | None
) -> dict[str, str]:
    """The newest Keras that fits, and that the matrix does not keep from this minor version."""
    fields = {}
    bounds = SpecifierSet(sibling.accepts_keras if sibling else "")
    upper = ",".join(str(bound) for bound in bounds if bound.operator.startswith("<"))
    for requirement in (each for each in found.requirements if each.name == "keras"):
        accepted = requirement.specifier & upper
        fitting = [
            keras
            for keras in keras_releases(matrix)
            if keras.version in accepted and keras.runs_on(python)
        ]
        # An early patch release may leave the range open, though each Keras 2 suits one minor.
        own = [keras for keras in fitting if minor_of(keras.version) == minor_of(version)]
        if not fitting:
            problem = f"TensorFlow {version} needs {requirement}, and the matrix has none."
            raise UsageError(problem, "Add one to [keras]; see docs/matrix.md.")
        fields["keras"] = (own or fitting)[0].version
        if not own:
            fields["accepts_keras"] = str(accepted)
    for name in matrix.tf_keras:
        if minor_of(name) == minor_of(version):
            fields["tf_keras"] = name
    return fields


def _same_corrections(sibling: TensorFlow, found: Survey) -> dict[str, list[str]]:
    """What we change in the requirements of another release of the same minor version."""
    required = {canonicalize_name(requirement.name) for requirement in found.requirements}
    fields = {
        "require": [text for text in sibling.require if Requirement(text).name in required],
        "drop": [name for name in sibling.drop if name in required],
    }
    return {name: values for name, values in fields.items() if values}
