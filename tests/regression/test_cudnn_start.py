"""Why cuDNN did not start is in the exception."""

import os
import re

import pytest
import tensorflow as tf

from release import CUDNN_MAJOR as MAJOR
from release import CUDNN_MINOR as MINOR
from release import VERSION, cudnn_code
from rnn_case import Case

PATCH = "tensorflow/0004-dnn-init-cause"
pytestmark = pytest.mark.simulated_only
ERROR, WORDS = tf.errors.UnknownError, "Fail to find the dnn implementation"
if VERSION >= (2, 16):
    ERROR, WORDS = tf.errors.InvalidArgumentError, "Dnn is not supported"
no_cause = pytest.mark.fixes(PATCH, stock=f"AssertionError.*{WORDS}")


def failure_of(op="CudnnRNN"):
    state = tf.zeros([1, 1, 1])
    with pytest.raises(ERROR) as raised:
        getattr(tf.raw_ops, op)(input=state, input_h=state, input_c=state, params=tf.zeros([16]))
    assert WORDS in raised.value.message
    return raised.value.message


def leave_cudnn_too_little_memory():
    os.environ.update(SIMGPU_MEMORY_MB="2048", SIMGPU_CUDNN_HANDLE_MB="1536")
    del os.environ["TF_FORCE_GPU_ALLOW_GROWTH"]


@pytest.mark.parametrize(
    "op",
    [
        pytest.param("CudnnRNN", marks=no_cause),
        pytest.param(
            "CudnnRNNV2",
            marks=pytest.mark.fixes(PATCH, stock="Check failed: .*GetRnnAlgorithms|No DNN found"),
        ),
    ],
)
def test_no_memory_left(op):
    leave_cudnn_too_little_memory()
    message = failure_of(op)
    for part in ("ALLOC", "MiB free of 2048 MiB", "TF_FORCE_GPU_ALLOW_GROWTH"):
        assert part in message, message


@no_cause
def test_the_params_ops_give_the_cause_too():
    leave_cudnn_too_little_memory()
    with pytest.raises(ERROR) as raised:
        tf.raw_ops.CudnnRNNParamsSize(
            num_layers=1, num_units=1, input_size=1, T="float32", S="int32"
        )
    assert "ALLOC" in raised.value.message, raised.value.message


def test_the_remedy_works():
    leave_cudnn_too_little_memory()
    tf.config.experimental.set_memory_growth(tf.config.list_physical_devices("GPU")[0], True)
    case = Case([2])
    case.assert_close(case.forward())


@no_cause
@pytest.mark.parametrize("loaded", [(MAJOR - 1, 0, 5), *[(MAJOR, 0, 5)] * (MINOR > 0)], ids=str)
def test_another_version(loaded):
    os.environ["SIMGPU_CUDNN_VERSION"] = cudnn_code(*loaded)
    message = failure_of()
    assert re.search(rf" {loaded[0]}\.0\.5 .* {MAJOR}\.{MINOR}\b", message), message


def test_the_oldest_cudnn_that_stock_accepts_still_starts():
    os.environ["SIMGPU_CUDNN_VERSION"] = cudnn_code(MAJOR, MINOR)
    case = Case([2])
    case.assert_close(case.forward())
