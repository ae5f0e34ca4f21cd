"""Two tests that the stock wheel passes, shown to fail on a library that lacks what they guard."""

import shutil
import subprocess

import pytest

from tfwheel import resources
from tfwheel.compile import compile_library
from tfwheel.fetch.environments import stock_python
from tfwheel.patch import Tree, patch_source
from tfwheel.patch.apply import Outcome, reverse_patch
from tfwheel.patch.series import load_series


@pytest.fixture
def run_with(target, inputs, engine, cache, on_simulator):
    """Compiles one file of a tree, loads it over stock TensorFlow and calls a regression test."""

    def run(tree, source, module, test, **options):
        sources = [name for name in target.tensorflow.compile.sources if name.endswith(source)]
        options = target.tensorflow.compile.model_copy(update={"sources": sources, **options})
        release = target.tensorflow.model_copy(update={"compile": options})
        library = compile_library(release, inputs, tree, engine, cache).path
        script = f"import sys, tensorflow as tf, {module}; tf.load_library(sys.argv[1]); "
        argv = [stock_python(target, inputs, cache), "-c", f"{script}{module}.{test}()", library]
        environment = {**on_simulator, "PYTHONPATH": str(resources.REGRESSION_SUITE)}
        return subprocess.run(argv, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def series(target):
    return load_series(resources.PATCHES / "tensorflow", target.matrix.source.tensorflow)


def test_the_reported_sequence_fails_with_patch_1_reversed(run_with, series, inputs, tmp_path):
    path = shutil.copytree(inputs.source, tmp_path / "tree")
    reverse_patch(series[0], path)
    tree = Tree(path=path, patches=((series[0], Outcome.APPLIED),))
    test = "test_a_longer_batch_with_a_short_row_after_a_full_one"
    result = run_with(tree, "cudnn_rnn_ops.cc", "test_descriptor_cache", test)
    assert "CUDNN_STATUS_EXECUTION_FAILED" in result.stderr
    assert "[1, 2, 3, 1, 75, 2, 3]" in result.stderr


def test_a_refused_plan_crashes_without_the_official_options(
    run_with, series, target, inputs, cache
):
    flags = [flag for flag in target.tensorflow.compile.flags if "DISABLE_EXCEPTION" not in flag]
    test = "test_a_refused_convolution_plan_is_an_exception_not_a_crash"
    tree = patch_source(inputs.source, series, cache)
    result = run_with(tree, "cuda_dnn.cc", "test_other_cudnn_ops", test, flags=flags)
    assert result.returncode < 0, result.stderr
