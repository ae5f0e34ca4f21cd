"""Why cuDNN did not start is in the exception."""

import os

import pytest
import tensorflow as tf

from rnn_case import Case

PATCH = "tensorflow/0004-dnn-init-cause"
pytestmark = pytest.mark.simulated_only
no_cause = pytest.mark.fixes(PATCH, stock="AssertionError.*Fail to find the dnn implementation")


def failure_of(op="CudnnRNN"):
    state = tf.zeros([1, 1, 1])
    with pytest.raises(tf.errors.UnknownError) as raised:
        getattr(tf.raw_ops, op)(input=state, input_h=state, input_c=state, params=tf.zeros([16]))
    assert "Fail to find the dnn implementation" in raised.value.message
    return raised.value.message


def leave_cudnn_too_little_memory():
    os.environ.update(SIMGPU_MEMORY_MB="2048", SIMGPU_CUDNN_HANDLE_MB="1536")
    del os.environ["TF_FORCE_GPU_ALLOW_GROWTH"]


@pytest.mark.parametrize(
    "op",
    [
        pytest.param("CudnnRNN", marks=no_cause),
        pytest.param("CudnnRNNV2", marks=pytest.mark.fixes(PATCH, stock="SIGABRT")),
    ],
)
def test_no_memory_left(op):
    leave_cudnn_too_little_memory()
    message = failure_of(op)
    for part in ("CUDNN_STATUS_ALLOC_FAILED", "MiB free of 2048 MiB", "TF_FORCE_GPU_ALLOW_GROWTH"):
        assert part in message, message


@no_cause
def test_the_params_ops_give_the_cause_too():
    leave_cudnn_too_little_memory()
    with pytest.raises(tf.errors.UnknownError) as raised:
        Case([1]).arguments()
    assert "CUDNN_STATUS_ALLOC_FAILED" in raised.value.message, raised.value.message


def test_the_remedy_works():
    leave_cudnn_too_little_memory()
    tf.config.experimental.set_memory_growth(tf.config.list_physical_devices("GPU")[0], True)
    case = Case([2])
    case.assert_close(case.forward())


@no_cause
@pytest.mark.parametrize(("code", "version"), [("8500", "8.5.0"), ("7605", "7.6.5")])
def test_another_version(code, version):
    os.environ["SIMGPU_CUDNN_VERSION"] = code
    message = failure_of()
    assert f"library: {version} but source was compiled with: 8.6.0" in message, message


def test_the_oldest_cudnn_that_stock_accepts_still_starts():
    os.environ["SIMGPU_CUDNN_VERSION"] = "8600"
    case = Case([2])
    case.assert_close(case.forward())
