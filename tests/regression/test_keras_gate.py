"""When the slow loop stays: on a cuDNN that cannot be trusted, and on request."""

import logging.handlers
import os
import sys
from unittest import mock

import pytest
import tensorflow as tf

import device
import release
from keras_case import MIXED, RIGHT_PADDED, assert_cudnn_gave, built, draw, on_the_slow_loop

pytestmark = pytest.mark.simulated_only
with_cudnn_8 = pytest.mark.only_if(release.CUDNN_MAJOR == 8)


def cudnn_calls_and_warnings(mask, wrap=tf.function):
    log = logging.handlers.BufferingHandler(1000)
    tf.get_logger().addHandler(log)
    before = device.cudnn().simgpu_forward_calls()
    for cell in ("LSTM", "GRU"):
        layer, batch = built(cell), (tf.constant(draw(*mask.shape, 2)), tf.constant(mask))
        with on_the_slow_loop(layer):
            expected = layer(batch[0], mask=batch[1])
        actual = wrap(lambda x, mask, layer=layer: layer(x, mask=mask))(*batch)
        assert_cudnn_gave(actual, expected)
    warnings = [record.getMessage() for record in log.buffer if "slow loop" in record.getMessage()]
    return device.cudnn().simgpu_forward_calls() - before, warnings


@with_cudnn_8
@pytest.mark.parametrize(("code", "name"), [(8100, "8.1.0"), (8700, "8.7.0"), (8900, "8.9.0")])
def test_a_corrupting_cudnn_gets_no_new_batch_and_one_warning(code, name):
    os.environ["SIMGPU_CUDNN_VERSION"] = str(code)
    calls, (warning,) = cudnn_calls_and_warnings(MIXED)
    assert calls == 0
    assert f"{name}, can corrupt masked batches" in warning


@with_cudnn_8
def test_a_corrupting_cudnn_still_gets_what_stock_sends_it():
    os.environ["SIMGPU_CUDNN_VERSION"] = "8900"
    assert cudnn_calls_and_warnings(RIGHT_PADDED)[0] == 2


@with_cudnn_8
def test_the_first_sound_cudnn_gets_every_batch():
    os.environ["SIMGPU_CUDNN_VERSION"] = "8901"
    assert cudnn_calls_and_warnings(MIXED) == (2, [])


def test_an_unknown_cudnn_gets_no_new_batch():
    built()
    (trust,) = [sys.modules[name] for name in list(sys.modules) if name.endswith(".cudnn_trust")]
    with mock.patch.object(trust.ctypes, "CDLL", side_effect=OSError):
        assert "unknown" in trust.reason_to_distrust()
    assert cudnn_calls_and_warnings(MIXED)[0] == 0


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "traced"])
def test_the_opt_out(wrap):
    os.environ["TFWHEEL_ANY_MASK"] = "0"
    assert cudnn_calls_and_warnings(MIXED, wrap) == (0, [])
    assert cudnn_calls_and_warnings(RIGHT_PADDED, wrap) == (2, [])


@pytest.mark.only_if(release.HAS_KERAS_3)
@pytest.mark.parametrize("cell", ["LSTM", "GRU"])
@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "traced"])
def test_use_cudnn_true_runs_cudnn_or_raises(cell, wrap):
    layer, x = built(cell, use_cudnn=True), tf.constant(draw(*MIXED.shape, 2))

    def run(mask):
        return wrap(lambda x, mask: layer(x, mask=mask))(x, tf.constant(mask))

    with on_the_slow_loop(layer):
        expected = run(MIXED)
    assert_cudnn_gave(run(MIXED), expected)
    assert device.cudnn().simgpu_forward_calls() == 1

    os.environ["TFWHEEL_ANY_MASK"] = "0"
    run(RIGHT_PADDED)
    assert device.cudnn().simgpu_forward_calls() == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"use_cudnn=True.*ANY_MASK is 0"):
        run(MIXED)
