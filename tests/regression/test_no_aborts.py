"""Whatever its arguments, a CudnnRNN op returns or raises. It never ends the process."""

import math
import os
import random
import sys

import numpy as np
import pytest
import tensorflow as tf

from op_arguments import SHARED, arguments_for, call, registered, values_for
from release import CUDNN_MAJOR
from rnn_case import Case, without_lengths

PATCH = "tensorflow/0013-no-aborts"
CALLS_PER_OP = 100
NUMBERS = [-(2**31), -1, 0, 1, 4, 5, 2**16, 2**29, 2**31 - 1]
# Not skip_input, which the simulated GPU cannot run, nor auto_select, which may choose it.
CHOICES = {
    "rnn_mode": ["lstm", "gru", "rnn_tanh", "rnn_relu"],
    "direction": ["unidirectional", "bidirectional"],
    "dropout": [-1.0, 0.5, 1.0, 2.0, float("nan")],
    "time_major": [False],
    "is_training": [False],
    "T": ["float16", "float64"],
    "S": ["int64"],
}
DEFAULTS = {"dropout": 0, "seed2": 0, "rnn_mode": "lstm", "direction": "unidirectional"}


def spoil_tensor(tensor, draws):
    shape = tensor.shape.as_list()
    axis = draws.randrange(len(shape) + 1)
    if draws.random() < 0.5:
        shape[axis : axis + 1] = draws.choice([[], [0], [1], [7], [0, 2**31], [2**32 + 3, 0]])
    elif draws.random() < 0.3:
        shape = draws.choice([[], [0], [2**31, 0, 2], [0, 2**31, 2], [2, 0, 2**31 - 1]])
    fill = draws.choice([-128, -2, 0, 3, 127]) if tensor.dtype.is_integer else 0.5
    # Reshaped, because some NumPy releases refuse an empty array with a huge axis.
    flat = np.full(math.prod(shape), fill).astype(tensor.dtype.as_numpy_dtype)
    return tf.reshape(flat, tf.constant(shape, tf.int64))


def spoil(name, value, draws):
    if name in CHOICES:
        return draws.choice(CHOICES[name])
    if isinstance(value, list):
        index = draws.randrange(len(value))
        middle = draws.choice([[], [value[index]] * 2, [spoil_tensor(value[index], draws)]])
        return value[:index] + middle + value[index + 1 :]
    if isinstance(value, tf.Tensor):
        return spoil_tensor(value, draws)
    if name.startswith("num_params"):  # Python makes a list of this length.
        return draws.choice([1, 2, 15, 17, 32])
    if name in ("num_layers", "num_units", "input_size") and draws.random() < 0.2:
        return [value, value]
    # So many layers are valid, and take minutes to describe.
    return draws.choice([n for n in NUMBERS if (name, n) != ("num_layers", 2**16)])


@pytest.mark.simulated_only  # Nonsense that reaches a real GPU can spoil its context.
@pytest.mark.needs(PATCH)
@pytest.mark.parametrize("seed", range(2))
def test_random_arguments_return_or_raise(seed):
    draws, returned, raised = random.Random(seed), 0, 0
    for op in sorted({op for op, _ in registered()}):
        dtypes = [dtype for name, dtype in registered() if name == op]
        good = [
            arguments_for(op, values_for(dtype, {**attributes, "input_mode": "linear_input"}))
            for dtype in dtypes
            for attributes in draws.sample(SHARED, 2)
        ]
        for _ in range(CALLS_PER_OP):
            arguments = {**DEFAULTS, **draws.choice(good)}
            names = draws.sample(sorted(set(arguments) - {"input_mode"}), draws.randint(1, 3))
            arguments.update({name: spoil(name, arguments[name], draws) for name in names})
            # If the process dies, this is the last line of its log.
            print("Spoiling", names, "of", op, file=sys.stderr, flush=True)
            try:
                getattr(tf.raw_ops, op)(**arguments)
                returned += 1
            except (tf.errors.OpError, ValueError):  # Python compares the lists' lengths.
                raised += 1
    assert min(returned, raised) > CALLS_PER_OP
    case = Case([3, 2])
    case.assert_close(case.forward_and_backward())


@pytest.mark.fixes(
    PATCH, stock="Check failed: .*NDIMS|Unsupported Cudnn RNN algorithm|Check failed: .*dimensions"
)
@pytest.mark.only_if(CUDNN_MAJOR < 9)  # There stock fails in the forward call.
@pytest.mark.parametrize("reserved", [0, [9, 0]], ids=["scalar", "unknown algorithm"])
def test_a_wrong_host_reserved_is_named(reserved):
    arguments = arguments_for("CudnnRNNBackpropV2", values_for("float32", {}))
    arguments["host_reserved"] = tf.constant(reserved, tf.int8)
    with pytest.raises(tf.errors.InvalidArgumentError, match="host_reserved must come from"):
        tf.raw_ops.CudnnRNNBackpropV2(**arguments)


@pytest.mark.needs(PATCH)
def test_the_second_op_trains_without_autotuning():
    os.environ["TF_CUDNN_RNN_USE_AUTOTUNE"] = "0"
    case = Case([3, 3])
    case.assert_close(case.forward_and_backward(without_lengths(tf.raw_ops.CudnnRNNV2)))


@pytest.mark.needs(PATCH)
@pytest.mark.parametrize("name", ["num_layers", "num_units", "input_size", "num_proj"])
def test_a_negative_size_is_named(name):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{name} must be between .* -1"):
        call("CudnnRNNParamsSize", {**values_for("float32", {}), name: -1})
