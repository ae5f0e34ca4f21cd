"""A patch set's own tests, run with the regression suite's markers and helpers."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from tfwheel import resources
from tfwheel.matrix import PatchSet
from tfwheel.patch.sets import TESTS_FOLDER, patch_names
from tfwheel.report import SuiteRun
from tfwheel.verify.runner import Runner
from tfwheel.verify.suite import prefixed, run_suite


def has_tests(patch_set: PatchSet) -> bool:
    """Whether the set has a folder of tests."""
    return (patch_set.folder / TESTS_FOLDER).is_dir()


def run_set_tests(
    patch_set: PatchSet,
    python: Path,
    wheel: Literal["patched", "stock"],
    runner: Runner,
    options: Sequence[str],
) -> SuiteRun:
    """Each test's name starts with the set's. It is no fault if none is for this build."""
    # A copy, so that a container can see it and nothing is written into the user's folder.
    folder = runner.scratch / "sets" / patch_set.name
    if not folder.exists():
        shutil.copytree(resources.REGRESSION_SUITE, folder, ignore=shutil.ignore_patterns("test_*"))
        shutil.copytree(patch_set.folder / TESTS_FOLDER, folder / TESTS_FOLDER)
    known = f"--set-patches={','.join(patch_names(patch_set))}"
    run = run_suite(python, wheel, runner, [*options, known], tests=folder, may_be_empty=True)
    return prefixed(patch_set.name, run)
