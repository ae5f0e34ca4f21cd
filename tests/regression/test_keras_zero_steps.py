"""A batch with no steps is a batch of empty rows."""

import os

import numpy as np
import pytest
import tensorflow as tf

from keras_case import as_arrays, draw, keras, layers, seeded, with_gradients
from release import HAS_KERAS_3, RUNS_RAGGED, VERSION

pytestmark = [
    pytest.mark.fixes(
        "keras/0002-zero-steps",
        stock="slice index 0 of dimension [01] out of bounds|max_seq_length (<= 0|> 0)|"
        "Tried to stack (list|elements of an empty)|"
        # One direction's failure cancels the other's loop, and either may be reported.
        "Loop execution was cancelled|"
        # Keras 3's check of the mask may come first.
        "correspond to right-padded",
    ),
    pytest.mark.parametrize("gpus", ["a GPU", "no GPU"]),
]


def choose(gpus):
    if gpus == "no GPU":
        os.environ.update(CUDA_VISIBLE_DEVICES="", SIMGPU_DEVICE_COUNT="0")


def test_a_text_model_predicts_on_an_empty_string(gpus):
    choose(gpus)
    preprocessing = layers if VERSION >= (2, 6) else layers.experimental.preprocessing
    words = preprocessing.TextVectorization()
    words.set_vocabulary(["good", "bad"])
    stack = [layers.Embedding(4, 2, mask_zero=True), layers.Bidirectional(layers.LSTM(3))]
    model = keras.Sequential([keras.Input((1,), dtype="string"), words, *stack, layers.Dense(1)])
    for layer in model.layers[1:]:
        seeded(layer)
    alone = model.predict(tf.constant([[""]]), verbose=0)
    beside = model.predict(tf.constant([[""], ["good"]]), verbose=0)
    np.testing.assert_array_equal(alone[0], model.layers[-1].bias.numpy())
    np.testing.assert_array_equal(alone[0], beside[0])


@pytest.mark.parametrize("cell", ["LSTM", "GRU", "SimpleRNN"])
def test_outputs_are_zero_and_states_pass_through(cell, gpus):
    choose(gpus)
    states = [tf.constant(draw(2, 3, seed=n)) for n in range(2 if cell == "LSTM" else 1)]
    x, mask = tf.zeros([2, 0, 4]), tf.zeros([2, 0], tf.bool)
    unknown = [tf.TensorSpec([None, None, 4]), tf.TensorSpec([None, None], tf.bool)]
    for masked, sequences in ((True, True), (False, False), (True, False)):
        layer = getattr(layers, cell)(
            3, return_sequences=sequences, return_state=True, dropout=0.5, bias_initializer="ones"
        )
        layer.build((None, None, 4))

        def run(x, mask, layer=layer, masked=masked):
            options = {"initial_state": states, "mask": mask if masked else None, "training": True}
            return with_gradients(lambda: layer(x, **options), layer.trainable_weights)

        for call in (run, tf.function(run, unknown, autograph=False)):
            (output, *final), gradients = call(x, mask)
            np.testing.assert_array_equal(output, np.zeros((2, 0, 3) if sequences else (2, 3)))
            np.testing.assert_equal(as_arrays(final), as_arrays(states))
            assert not any(gradient.any() for gradient in as_arrays(gradients))


@pytest.mark.only_if(not HAS_KERAS_3)
def test_time_major_and_ragged_batches(gpus):
    choose(gpus)
    layer = layers.LSTM(3, time_major=True, return_sequences=True)
    assert layer(tf.zeros([0, 2, 4])).shape == (0, 2, 3)
    if RUNS_RAGGED:
        empty = tf.RaggedTensor.from_row_lengths(tf.zeros([0, 4]), [0, 0])
        assert layers.GRU(3, return_sequences=True)(empty).to_list() == [[], []]
        np.testing.assert_array_equal(
            layers.GRU(3, bias_initializer="ones")(empty), np.zeros((2, 3))
        )
