"""Masked batches for Keras layers, and ways to tell cuDNN from the slow loop."""

import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

keras = tf.keras
layers = keras.layers
any_mask = pytest.mark.fixes(
    "keras/0001-any-mask", stock="the slow loop ran|Failed to call ThenRnn"
)

# Full, right-padded, empty, left-padded, with gaps, and with only its last step.
MIXED = np.array(
    [
        [1, 1, 1, 1],
        [1, 1, 0, 0],
        [0, 0, 0, 0],
        [0, 0, 1, 1],
        [0, 1, 0, 1],
        [1, 0, 1, 0],
        [0, 0, 0, 1],
    ],
    bool,
)
RIGHT_PADDED = np.arange(4) < np.array([[4], [2], [1], [3], [4], [1], [2]])


def draw(*shape, seed=0):
    return np.random.RandomState(seed).uniform(-0.8, 0.8, shape).astype(np.float32)


def seeded(model):
    """The same weights in every process."""
    weights = model.get_weights()
    model.set_weights([draw(*old.shape, seed=n) / 3 for n, old in enumerate(weights)])
    return model


def built(cell="LSTM", **options):
    layer = getattr(layers, cell)(3, **options)
    layer.build((None, None, 2))
    return seeded(layer)


@contextmanager
def on_the_slow_loop(model):
    with tf.device("/CPU:0"):
        yield


@contextmanager
def slow_loop_poisoned():
    """While tracing under this, the slow loop gives NaN: a finite result came from cuDNN."""

    def one_poisoned_step(step, inputs, states, time_major=False, **options):
        output, states = step(inputs[0] if time_major else inputs[:, 0], tuple(states))
        axis = 0 if time_major else 1
        outputs = tf.expand_dims(output, axis) * np.nan
        if options.get("return_all_outputs", True):
            outputs += inputs[:, :, :1]
        return output * np.nan, outputs, [state * np.nan for state in states]

    with mock.patch.object(sys.modules[layers.LSTM.__module__].backend, "rnn", one_poisoned_step):
        yield


def as_arrays(results):
    tensors = tf.nest.flatten(results, expand_composites=True)
    return [np.array(tensor) for tensor in tensors]


def with_gradients(function, sources):
    """What `function` returns, and the gradient of a weighted sum of all of it."""
    with tf.GradientTape() as tape:
        tape.watch([source for source in sources if isinstance(source, tf.Tensor)])
        results = [getattr(part, "flat_values", part) for part in tf.nest.flatten(function())]
        loss = 0
        for result in results:
            flat = tf.reshape(result, [-1])
            loss += tf.reduce_sum(flat * tf.sin(tf.cumsum(tf.ones_like(flat))))
    gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
    return results, [tf.convert_to_tensor(gradient) for gradient in gradients]


def assert_cudnn_gave(actual, expected, what="", tolerance=1e-4):
    actual, expected = as_arrays(actual), as_arrays(expected)
    assert all(np.isfinite(array).all() for array in actual), f"the slow loop ran: {what}"
    assert [array.shape for array in actual] == [array.shape for array in expected], what
    for ours, reference in zip(actual, expected):
        np.testing.assert_allclose(ours, reference, tolerance, tolerance, False, str(what))
