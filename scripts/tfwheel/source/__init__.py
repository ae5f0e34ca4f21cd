"""The source route: all of TensorFlow, built by Bazel in a CUDA development image."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from tfwheel import console, docker, resources
from tfwheel.cache import Cache, exclusively
from tfwheel.compile import MARKERS_HEADER, patch_labels
from tfwheel.errors import CompileError
from tfwheel.fetch.source_tools import SourceTools
from tfwheel.files import key_of, sha256_of, write_files
from tfwheel.matrix import Target
from tfwheel.patch import Tree
from tfwheel.source.recipe import WORK, Recipe, Step

KERNEL = "tensorflow/core/kernels/cudnn_rnn_ops.cc"


def work_folder(target: Target, cache: Cache) -> Path:
    """It outlives a build, so that the next one resumes."""
    return cache.root / "bazel" / f"{target.stack.name}-py{target.python}"


def compile_tensorflow(
    target: Target, recipe: Recipe, tools: SourceTools, tree: Tree, image: str, cache: Cache
) -> Path:
    """The repaired wheel, still under upstream's version."""
    work, files = work_folder(target, cache), tree.read()
    # So that tf-rnn-doctor finds the patches in the kernel registry, as on the overlay route.
    labels = f"\n#define TFWHEEL_PATCH_LABELS {patch_labels(tree)}\n".encode()
    files[KERNEL] += labels + resources.overlay_file(MARKERS_HEADER)

    def make(out: Path) -> None:
        with exclusively(work.with_name(f"{work.name}.lock"), work.name):
            _prepare(work, tools.tensorflow, files, tree.removed)
            for step in recipe.steps():
                _run(step, recipe, tools, work, image)
            (wheel,) = (work / "repaired").glob("*.whl")
            shutil.move(wheel, out)

    rc_file = recipe.bazelrc and sha256_of(recipe.bazelrc)
    digests = {name: sha256_of(content) for name, content in files.items()}
    digests |= dict.fromkeys(tree.removed, "removed")
    commands = [step.argv for step in recipe.steps()]
    key = key_of(digests, commands, recipe.environment(), rc_file, image, tools.tensorflow.name)
    return next(cache.entry("compiled", key, make).glob("*.whl"))


def _prepare(work: Path, pristine: Path, files: dict[str, bytes], removed: Sequence[str]) -> None:
    with console.step("Copy the source and patch it"):
        for name in ("src", "built", "repaired", "tmp"):
            shutil.rmtree(work / name, ignore_errors=True)
        shutil.copytree(pristine, work / "src", symlinks=True)
        write_files(work / "src", files)
        for name in removed:
            (work / "src" / name).unlink()
        (work / "tmp").mkdir()


def _run(step: Step, recipe: Recipe, tools: SourceTools, work: Path, image: str) -> None:
    mounts = [docker.mount(work, WORK, writable=True), docker.mount(tools.bazelisk, "/tools/bazel")]
    mounts += [docker.mount(tools.cudnn, "/opt/cudnn"), docker.mount(tools.python, "/opt/python")]
    # Also at their own paths, which conda's scripts name.
    own_bazel = recipe.own_bazel and recipe.own_bazel.parent.parent
    mounts += [docker.mount(path, path) for path in (tools.python, own_bazel) if path]
    mounts += [docker.mount(recipe.bazelrc, "/tools/bazelrc")] if recipe.bazelrc else []

    def show_progress(line: str) -> None:
        if line.startswith(("[", "INFO: ")):
            console.note(f"    {line[:150]}")

    with console.step(step.title):
        options = [*mounts, *step.container_options()]
        finished = docker.run(image, options, step.argv, recipe.environment(), show_progress)
        if not finished.ok:
            raise CompileError(
                f"{step.title} failed:\n{finished.tail()}",
                f"The work so far is kept in {work}. The same command resumes from there.",
            )
