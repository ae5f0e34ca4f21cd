"""Masked batches again and again. A race between streams or buffers shows as a rare wrong value."""

import numpy as np
import pytest
import tensorflow as tf

import device
from keras_case import as_arrays, built, draw, on_the_slow_loop, with_gradients
from rnn_case import Case


def repeats():
    # The simulated GPU has no races to find, so there this only tests the test.
    return 3 if device.SIMULATED else 500


@pytest.mark.needs("tensorflow/0003-empty-rows")
def test_empty_rows_with_changing_lengths():
    random = np.random.RandomState(0)
    cases = [Case([0, *random.randint(0, 7, size=7)], steps=6, seed=seed) for seed in range(4)]
    expected = [case.expected() for case in cases]
    for _ in range(repeats()):
        for case, values in zip(cases, expected):
            case.assert_close(case.forward_and_backward(), values)


def test_keras_batches_queued_without_waiting():
    layer = built(return_sequences=True)

    def run(x, mask):
        return with_gradients(lambda: layer(x, mask=mask), [x, *layer.trainable_weights])

    masks = np.random.RandomState(0).rand(4, 64, 16) < np.linspace(0, 1, 64)[:, None]
    batches = [(tf.constant(draw(*mask.shape, 2)), tf.constant(mask)) for mask in masks]
    with on_the_slow_loop(layer):
        expected = as_arrays([run(*batch) for batch in batches])
    traced = tf.function(run, autograph=False)
    for _ in range(repeats()):
        for actual, values in zip(as_arrays([traced(*batch) for batch in batches]), expected):
            np.testing.assert_allclose(actual, values, 1e-3, 1e-3, equal_nan=False)
