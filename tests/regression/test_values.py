"""The ops against the NumPy reference, on batches without an empty row."""

import functools
import os

import numpy as np
import pytest
import tensorflow as tf

from release import CUDNN_MAJOR, RECOMPILES_CUDA_DNN
from rnn_case import PROJECTED, UNPROJECTED, Case, one_kernel, without_lengths

PROJECTION = pytest.mark.fixes("tensorflow/0005-projection-size", stock="ThenRnnForward")


@pytest.mark.parametrize(
    "dtype",
    [
        "float16",
        "float32",
        pytest.param("float64", marks=pytest.mark.needs("tensorflow/0009-float64-padding")),
    ],
)
@pytest.mark.parametrize("time_major", [True, False])
@pytest.mark.parametrize(
    "architectures",
    [
        pytest.param(UNPROJECTED, id="plain"),
        pytest.param(PROJECTED, id="projected", marks=PROJECTION),
    ],
)
def test_random_lengths_match_the_reference(architectures, time_major, dtype):
    for seed, architecture in enumerate(architectures):
        lengths = [*np.random.RandomState(seed).randint(1, 5, size=2), 2]
        case = Case(lengths, steps=4, time_major=time_major, dtype=dtype, seed=seed, **architecture)
        case.assert_close(case.forward_and_backward())


NO_LENGTHS = pytest.mark.fixes("ports/0005-lengths-for-cudnn-9", stock="DoRnnForward|No algorithm")


@pytest.mark.parametrize(
    "op",
    [
        pytest.param(op, marks=[NO_LENGTHS] * (CUDNN_MAJOR >= 9))
        for op in ("CudnnRNN", "CudnnRNNV2")
    ],
)
def test_ops_without_lengths_match_the_reference(op):
    for architecture in UNPROJECTED:
        case = Case([3, 3], **architecture)
        case.assert_close(case.forward_and_backward(without_lengths(getattr(tf.raw_ops, op))))


def two_gradients(case, arguments, seeds):
    sources = [arguments[name] for name in ("input", "input_h", "input_c", "params")]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = tf.raw_ops.CudnnRNNV3(**case.attributes(), **arguments)[:3]
    return outputs, [tape.gradient(list(outputs), sources, seeds) for _ in range(2)]


@pytest.mark.fixes("tensorflow/0017-repeated-backward", stock="gradient is wrong")
@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "traced"])
def test_a_second_gradient_of_one_call_matches_the_reference(wrap):
    case = Case([4, 2, 3], layers=2)
    outputs, both = wrap(functools.partial(two_gradients, case))(case.arguments(), case.seeds())
    for gradients in both:
        case.assert_close(case.read(outputs, gradients))


@pytest.mark.fixes("tensorflow/0006-bfloat16-reserve-space", stock="gradient is wrong")
@pytest.mark.parametrize("mode", ["lstm", "gru"])
def test_bfloat16_gradients_match_the_reference(mode):
    case = Case([4, 2, 3], mode=mode, layers=2, dtype="bfloat16")
    case.assert_close(case.forward_and_backward())


def test_inference_matches_the_reference():
    case = Case([4, 1, 3], layers=2, directions=2)
    case.assert_close(case.forward(is_training=False))


@pytest.mark.fixes("tensorflow/0010-negative-seed2", stock="seed made no difference")
def test_seed_counts_beside_a_negative_seed2():
    case = Case([4] * 8, layers=2)
    one, two = (case.forward(dropout=0.5, seed=seed, seed2=-1)["output"] for seed in (1, 2))
    assert not np.allclose(one, two), "seed made no difference"


@pytest.mark.fixes("tensorflow/0009-float64-padding", stock="padding is not zero")
@pytest.mark.parametrize("time_major", [True, False])
def test_float64_padding_is_exactly_zero(time_major):
    # The official cuda_dnn.cc gives cuDNN a float, where it reads 8 bytes.
    os.environ["SIMGPU_FLOAT_PADDING_FILL"] = str(int(not RECOMPILES_CUDA_DNN))
    case = Case([1, 4, 2, 2, 3], directions=2, time_major=time_major, dtype="float64")
    padding = case.forward()["output"][np.arange(4)[:, None] >= case.lengths]
    assert not padding.any(), f"padding is not zero: {padding}"


def test_dropout_follows_its_seed_and_moves_on():
    case = Case([4] * 8, layers=2)
    first, again, other = (one_kernel(dropout=0.5, seed=1, seed2=n) for n in (2, 2, 3))
    output = case.forward(first)["output"]
    np.testing.assert_array_equal(case.forward(again)["output"], output)
    assert not np.allclose(case.forward(other)["output"], output)
    assert not np.allclose(case.forward(first)["output"], output)
