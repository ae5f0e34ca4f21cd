"""What TensorFlow compiles at run time, with libdevice and ptxas."""

import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import device
from keras_case import RIGHT_PADDED, draw, keras, layers, seeded
from other_process import on_stock
from release import VERSION

pytestmark = pytest.mark.compiles


def losses_with_the_default_optimizers():
    found = []
    for options in ({}, {"optimizer": "adam"}):
        stack = [keras.Input((4, 2)), layers.Masking(), layers.LSTM(3), layers.Dense(1)]
        model = seeded(keras.Sequential(stack))
        model.compile(loss="mse", **options)
        x = draw(*RIGHT_PADDED.shape, 2) * RIGHT_PADDED[:, :, None]
        found.append(model.fit(x, np.ones((len(x), 1)), epochs=2, verbose=0).history["loss"])
    return found


@pytest.mark.parametrize("wheel", ["ours", "twin"])
def test_keras_trains_with_its_default_optimizers(wheel):
    function = losses_with_the_default_optimizers
    for first, second in function() if wheel == "ours" else on_stock(function):
        assert np.isfinite(first)
        # In a rehearsal, the update that XLA has compiled is not run.
        assert device.SIMULATED or second < first


@pytest.mark.only_if(VERSION >= (2, 14))
def test_compiled_kernels_are_kept_for_the_next_run():
    np.testing.assert_allclose(tf.sigmoid(tf.constant([0.0, 0.0])), 0.5)
    assert any(Path(os.environ["TF_JIT_CACHE_DIR"]).iterdir())
    assert os.access(os.environ["CUDA_CACHE_PATH"], os.W_OK)
