"""A call that cuDNN fails says so in the exception."""

import os

import pytest
import tensorflow as tf

from rnn_case import Case


@pytest.mark.simulated_only
@pytest.mark.fixes("tensorflow/0011-rnn-call-status", stock="did not match")
@pytest.mark.parametrize("call", ["forward", "backward", "backward_weights"])
def test_the_status_is_given_and_the_next_call_works(call):
    case = Case([3, 2])
    os.environ["SIMGPU_FAIL"] = call
    with pytest.raises(tf.errors.InternalError, match="CUDNN_STATUS_EXECUTION_FAILED"):
        case.forward_and_backward()
    del os.environ["SIMGPU_FAIL"]
    case.assert_close(case.forward_and_backward())
