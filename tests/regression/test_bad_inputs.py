"""A bad input is named in an InvalidArgumentError, and the next call works."""

import pytest
import tensorflow as tf

from rnn_case import Case, without_lengths

unchecked = pytest.mark.fixes(
    "tensorflow/0008-validate-inputs",
    stock="DID NOT RAISE|BAD_PARAM|did not match|Failed to call (Then|Do)Rnn|"
    "No algorithm worked|The slice is not within the region|Check failed: d < dims",
)
V3 = tf.raw_ops.CudnnRNNV3

# The input, how to spoil it, and what the message must say.
BAD_INPUTS = {
    "too few lengths": ("sequence_lengths", lambda n: n[:1], r"shape \[3\].* has shape \[1\]"),
    "too many lengths": ("sequence_lengths", lambda n: [1] * 4, r"shape \[3\].* has shape \[4\]"),
    "lengths of rank 2": ("sequence_lengths", lambda n: n[:, None], r"has shape \[3,1\]"),
    "negative length": ("sequence_lengths", lambda n: [4, -1, 2], r"\[1\] is -1"),
    "length past the end": ("sequence_lengths", lambda n: [4, 2, 5], r"\[2\] is 5.* 4"),
    "short params": ("params", lambda p: p[:-8], r"shape \[84\].* has shape \[76\]"),
    "long params": ("params", lambda p: tf.tile(p, [2]), r"shape \[84\].* has shape \[168\]"),
    "params of rank 2": ("params", lambda p: p[None], r"has shape \[1,84\]"),
    "input_c of rank 2": ("input_c", lambda c: c[0], r"rank 3.* shape \[3,3\]"),
    "input_c of rank 4": ("input_c", lambda c: c[None], r"rank 3.* shape \[1,1,3,3\]"),
}


def backward(**arguments):
    good = Case([4, 2, 3]).arguments()
    y, h, c, reserve, host = V3(**good)
    results = {"output": y, "output_h": h, "output_c": c}
    seeds = {f"{name}_backprop": value for name, value in results.items()}
    spaces = {"reserve_space": reserve, "host_reserved": host}
    return tf.raw_ops.CudnnRNNBackpropV3(**arguments, **results, **seeds, **spaces)


@unchecked
@pytest.mark.parametrize("fault", BAD_INPUTS)
def test_a_bad_input_is_named(fault):
    name, spoil, message = BAD_INPUTS[fault]
    case = Case([4, 2, 3])
    for op in (V3, backward):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"{name}.*{message}"):
            case.forward(op, **{name: spoil(case.arguments()[name])})
    case.assert_close(case.forward_and_backward())


@unchecked
@pytest.mark.parametrize("op", ["CudnnRNN", "CudnnRNNV2"])
def test_short_params_in_the_ops_without_lengths(op):
    case = Case([4, 4])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"params must have shape \[84\]"):
        case.forward(without_lengths(getattr(tf.raw_ops, op)), params=tf.zeros([76]))


@unchecked
def test_short_params_in_the_conversion_to_canonical():
    sizes = {"num_layers": 1, "num_units": 3, "input_size": 2, "num_params": 8}
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"params must have shape \[84\]"):
        tf.raw_ops.CudnnRNNParamsToCanonical(params=tf.zeros([76]), **sizes)


def test_input_c_of_the_wrong_size():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"input_c.*\[1,2,5\]"):
        Case([4, 2]).forward(input_c=tf.zeros([1, 2, 5]))
