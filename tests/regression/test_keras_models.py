"""Whole models from the bug reports, through `fit` and `predict`."""

import numpy as np
import pytest
import tensorflow as tf

import device
from keras_case import (
    any_mask,
    assert_cudnn_gave,
    draw,
    keras,
    layers,
    on_the_slow_loop,
    seeded,
    slow_loop_poisoned,
)
from release import CUDNN_MAJOR


def last_rows_empty():
    """The shapes of https://github.com/tensorflow/tensorflow/issues/33148."""
    x = draw(256, 144, 130)
    x[-3:], x[:100, 100:] = 0, 0
    return [keras.Input((144, 130)), layers.Masking(), layers.LSTM(88)], x


def left_padded_text():
    sentences = [list(range(1, length + 1)) for length in (5, 9, 0, 1, 12, 3)]
    x = keras.preprocessing.sequence.pad_sequences(sentences)
    embedding = layers.Embedding(20, 8, mask_zero=True)
    return [
        keras.Input((None,), dtype="int32"),
        embedding,
        layers.Bidirectional(layers.LSTM(64)),
    ], x


class SentenceEncoder(layers.Layer):
    """Encodes all sentences of all documents as one batch."""

    def __init__(self):
        super().__init__()
        self.embedding, self.words = layers.Embedding(20, 4), layers.GRU(5)

    def call(self, documents):
        sentences = tf.reshape(documents, [-1, documents.shape[2]])
        encoded = self.words(self.embedding(sentences), mask=tf.not_equal(sentences, 0))
        return tf.reshape(encoded, [-1, documents.shape[1], 5])


def empty_sentences():
    x = np.random.RandomState(0).randint(1, 20, size=(4, 3, 6)).astype(np.int32)
    x[0, 2], x[1, 0], x[2], x[3, :, 4:] = 0, 0, 0, 0
    return [
        keras.Input((3, 6), dtype="int32"),
        SentenceEncoder(),
        layers.Masking(),
        layers.LSTM(6),
    ], x


@any_mask
@pytest.mark.slow_on_stock
@pytest.mark.parametrize("make", [last_rows_empty, left_padded_text, empty_sentences])
def test_a_reported_model_predicts_and_trains_on_cudnn(make):
    stack, x = make()
    model = seeded(keras.Sequential([*stack, layers.Dense(1)]))
    y = draw(len(x), 1)
    with on_the_slow_loop(model), tf.GradientTape() as tape:
        predictions = model(tf.constant(x))
        loss = tf.reduce_mean(tf.square(predictions - y))
    with on_the_slow_loop(model):
        gradients = tape.gradient(loss, model.trainable_weights)
        trained = [w - tf.convert_to_tensor(g) for w, g in zip(model.trainable_weights, gradients)]

    device.compile_with_sgd(model, 1.0)
    with slow_loop_poisoned():
        assert_cudnn_gave(model.predict(x, batch_size=len(x), verbose=0), predictions)
        model.fit(x, y, batch_size=len(x), shuffle=False, verbose=0)
    assert_cudnn_gave(model.get_weights(), trained)


@pytest.mark.simulated_only
@any_mask
def test_fit_calls_cudnn_with_nothing_poisoned():
    stack, x = left_padded_text()
    model = keras.Sequential([*stack, layers.Dense(1)])
    device.compile_with_sgd(model, 0.1)
    losses = model.fit(x, draw(len(x), 1), epochs=3, verbose=0).history["loss"]
    assert device.cudnn().simgpu_backward_calls() == 3 * 2, "the slow loop ran"
    assert losses[2] < losses[0]


@pytest.mark.only_if(CUDNN_MAJOR == 7)
@pytest.mark.fixes("tensorflow/0003-empty-rows", stock="CUDNN_STATUS_BAD_PARAM")
def test_the_reported_crash():
    """Masking and an LSTM, with one row fully masked."""
    model = seeded(keras.Sequential([keras.Input((4, 2)), layers.Masking(), layers.LSTM(3)]))
    x = draw(3, 4, 2)
    x[2] = 0
    predictions = model.predict(x)
    assert (predictions[:2].all(), predictions[2].any()) == (True, False)
    assert not device.SIMULATED or device.cudnn().simgpu_forward_calls() == 1
