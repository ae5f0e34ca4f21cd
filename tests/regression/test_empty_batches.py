"""Inputs with no rows, or no steps."""

import pytest
import tensorflow as tf

from rnn_case import Case, without_lengths

PATCH = "tensorflow/0012-empty-batch"


@pytest.mark.fixes(PATCH, stock="CUDNN_STATUS_BAD_PARAM|No algorithm worked")
@pytest.mark.parametrize("op", ["CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"])
def test_a_batch_of_size_0_gives_empty_outputs(op):
    call = tf.raw_ops.CudnnRNNV3 if op == "CudnnRNNV3" else without_lengths(getattr(tf.raw_ops, op))
    for mode in ("lstm", "gru"):
        case = Case([], steps=4, mode=mode, layers=2)
        result = case.forward_and_backward(call)
        assert result["output"].shape == (4, 0, 3)
        assert result["output_h"].shape == (2, 0, 3)
        assert result["input gradient"].shape == (4, 0, 2)
        assert not result["params gradient"].any()
        assert case.forward(call, is_training=False)["output"].shape == (4, 0, 3)


@pytest.mark.fixes(PATCH, stock="did not match")
@pytest.mark.parametrize("time_major", [True, False])
def test_zero_steps_is_explained(time_major):
    with pytest.raises(tf.errors.InvalidArgumentError, match="zero time steps"):
        Case([0, 0], steps=0, time_major=time_major).forward()
