"""Masked batches for Keras layers, and ways to tell cuDNN from the slow loop."""

import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from release import HAS_KERAS_3, KERAS_3_MINOR

keras = tf.keras
layers = keras.layers
STOCK_SYMPTOMS = (
    "the slow loop ran",
    "correspond to right-padded sequences",
    "CUDNN_STATUS_BAD_PARAM|Failed to call (Then|Do)Rnn",
    # What a failed stream does to the rest of its graph.
    "RecvAsync is cancelled|PU Memcpy failed",
)
any_mask = pytest.mark.fixes("keras/0001-any-mask", stock="|".join(STOCK_SYMPTOMS))

# With return_state=True, stock's faults of keras/0010 and keras/0012 may come first.
SYMPTOMS_WITH_STATE = list(STOCK_SYMPTOMS)
STOCK_SPLITS_GRU_STATE = HAS_KERAS_3 and KERAS_3_MINOR < 11
if STOCK_SPLITS_GRU_STATE:
    SYMPTOMS_WITH_STATE += ["len is not well defined", "Iterating over a symbolic"]
if HAS_KERAS_3 and KERAS_3_MINOR < 16:
    SYMPTOMS_WITH_STATE += ["'generator' and 'int'"]
any_mask_with_state = pytest.mark.fixes("keras/0001-any-mask", stock="|".join(SYMPTOMS_WITH_STATE))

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
    layer = getattr(layers, cell)(3, recurrent_initializer="zeros", **options)
    layer.build((None, None, 2))
    return seeded(layer)


@contextmanager
def on_the_slow_loop(model):
    with ExitStack() as stack:
        # Keras 3 calls cuDNN whatever the device.
        for layer in model._flatten_layers() if HAS_KERAS_3 else []:
            if hasattr(layer, "use_cudnn"):
                stack.callback(setattr, layer, "use_cudnn", layer.use_cudnn)
                layer.use_cudnn = False
        stack.enter_context(tf.device("/CPU:0"))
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

    module = sys.modules[layers.LSTM.__module__]
    backend = getattr(module, "backend", None) or module.K
    with mock.patch.object(
        backend.rnn if KERAS_3_MINOR >= 16 else backend, "rnn", one_poisoned_step
    ):
        yield


def as_arrays(results):
    tensors = tf.nest.flatten(results, expand_composites=True)
    return [np.array(tensor) for tensor in tensors]


def with_gradients(function, sources):
    """What `function` returns, and the gradient of a weighted sum of all of it."""
    sources = [
        source.value if HAS_KERAS_3 and isinstance(source, keras.Variable) else source
        for source in sources
    ]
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
