"""Keras 3 passes the mask on after a recurrent layer, and what follows can take it."""

import numpy as np
import pytest
import tensorflow as tf

import device
from keras_case import MIXED, as_arrays, draw, keras, layers, on_the_slow_loop, seeded
from other_process import on_stock
from release import HAS_KERAS_3

pytestmark = pytest.mark.only_if(HAS_KERAS_3)
dropped = pytest.mark.fixes("keras/0003-propagate-masks", stock="the padding was read")
WORDS = MIXED.astype("int32") * np.arange(1, 5, dtype="int32")


def model_of(*stack, shape=(None,), batch_size=None):
    x = words = keras.Input(shape, batch_size, "int32")
    for layer in [layers.Embedding(5, 4, mask_zero=True), *stack]:
        x = layer(x)
    model = keras.Model(words, x)
    model.set_weights([weight * 4 for weight in seeded(model).get_weights()])
    return model


def lstm(**options):
    return layers.LSTM(3, return_sequences=True, use_cudnn=False, **options)


@dropped
@pytest.mark.parametrize(
    "make",
    [
        lambda: [layers.Bidirectional(lstm())],
        lambda: [lstm(go_backwards=True)],
        lambda: [layers.SimpleRNN(3, return_sequences=True)],
        lambda: [layers.TimeDistributed(layers.Dense(3))],
        lambda: [lstm(), layers.Softmax(axis=1)],
    ],
    ids=["bidirectional", "backwards", "simple", "time-distributed", "softmax over time"],
)
def test_the_next_layer_skips_the_padding(make):
    model = model_of(*make(), layers.LSTM(2, use_cudnn=False))
    short, padded = (model(tf.constant([row])) for row in ([1, 2, 3], [1, 2, 3, 0, 0, 0]))
    np.testing.assert_allclose(padded, short, 1e-5, 1e-6, False, "the padding was read")


@dropped
def test_a_taggers_loss_ignores_the_labels_of_padding():
    model = model_of(lstm(), layers.Dense(1))
    device.compile_with_sgd(model, 0.1)
    one, other = (
        model.evaluate(WORDS, np.where(MIXED, 1.0, label)[:, :, None], verbose=0)
        for label in (0, 9)
    )
    assert one == other, "the padding was read"


@dropped
def test_an_empty_sentence_of_a_document_is_skipped():
    words = layers.TimeDistributed(layers.GRU(3, use_cudnn=False))
    model = model_of(words, layers.LSTM(2, use_cudnn=False), shape=(None, 3))
    model = keras.Sequential(model.layers[1:])
    short = [[1, 2, 0], [3, 0, 0]]
    outputs = [model(tf.constant([document])) for document in (short, [*short, [0, 0, 0]])]
    np.testing.assert_allclose(*outputs, 1e-5, 1e-6, False, "the padding was read")


def what_worked_without_the_mask():
    results = []
    labels, targets = np.tile([[1, 2]], (len(WORDS), 1)), draw(*WORDS.shape, 3)
    losses = [
        (keras.losses.CTC(), labels),
        (keras.losses.ctc, labels),
        (keras.losses.Dice(reduction="sum"), targets),
        (lambda y, outputs: keras.ops.mean((y - outputs) ** 2, axis=(1, 2)), targets),
    ]
    # A square batch would hide a mask that is broadcast along the wrong axis.
    for rows in (len(WORDS), WORDS.shape[1]):
        for loss, y in losses:
            model = model_of(lstm(), layers.Dense(3))
            device.compile_with_sgd(model, 0.1, loss, [loss] if loss is keras.losses.ctc else None)
            with on_the_slow_loop(model):
                results.append(model.test_on_batch(WORDS[:rows], y[:rows].astype("float32")))
    stateful = layers.Bidirectional(lstm(stateful=True, return_state=True))
    results.append(model_of(stateful, batch_size=len(WORDS))(WORDS))
    results.append(model_of(lstm(), layers.Softmax())(WORDS))
    for inner in ([layers.Softmax()], [layers.RepeatVector(2), lstm()]):
        results.append(model_of(lstm(), *map(layers.TimeDistributed, inner))(WORDS))
    results.append(model_of(lstm(), layers.GlobalAveragePooling1D())(WORDS[2:3]))
    return as_arrays(results)


@pytest.mark.needs("keras/0003-propagate-masks")
def test_what_worked_without_the_mask_gives_the_same():
    device.assert_repeats(what_worked_without_the_mask(), on_stock(what_worked_without_the_mask))


@pytest.mark.needs("keras/0003-propagate-masks")
def test_ctc_trains_after_a_masked_layer():
    model = model_of(layers.LSTM(3, return_sequences=True), layers.Dense(3))
    device.compile_with_sgd(model, 0.1, keras.losses.CTC())
    losses = model.fit(WORDS, np.tile([[1, 2]], (len(WORDS), 1)), epochs=2, verbose=0).history[
        "loss"
    ]
    assert losses[1] < losses[0]


@dropped
def test_a_loss_that_keeps_the_feature_axis_is_masked():
    model = model_of(lstm())
    device.compile_with_sgd(model, 0.1, lambda y, outputs: (y - outputs) ** 2)
    targets = [np.where(MIXED[:, :, None], draw(*MIXED.shape, 3), label) for label in (0, 9)]
    one, other = (model.test_on_batch(WORDS, y) for y in targets)
    assert one == other, "the padding was read"


@pytest.mark.fixes(
    "keras/0004-time-distributed-steps", stock="steps were lost|Invalid dtype: NoneType"
)
def test_time_distributed_keeps_every_step_of_an_unknown_number():
    layer, x = layers.TimeDistributed(layers.Dense(3)), tf.constant(draw(2, 5, 4))
    expected = layer(x)
    actual = tf.function(lambda x: layer(x), [tf.TensorSpec([None, None, 4])])(x)
    assert actual.shape == expected.shape, "steps were lost"
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-6)


@pytest.mark.fixes("keras/0013-time-distributed-masks", stock="as a Python `bool`")
def test_time_distributed_takes_a_masked_batch_of_unknown_size():
    layer, x = layers.TimeDistributed(layers.Dense(3)), tf.constant(draw(*MIXED.shape, 2))
    expected = layer(x, mask=tf.constant(MIXED))
    signature = [tf.TensorSpec([None, None, 2]), tf.TensorSpec([None, None], tf.bool)]
    actual = tf.function(lambda x, mask: layer(x, mask=mask), signature)(x, MIXED)
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-6)
    for wrong in (MIXED[:, :3], MIXED[:2], MIXED[:, 0]):
        with pytest.raises(ValueError, match="should be passed a `mask` of shape"):
            layer(x, mask=tf.constant(wrong))


@pytest.mark.fixes("keras/0012-bidirectional-states", stock="'generator' and 'int'")
def test_a_stateful_bidirectional_returns_its_states_without_a_mask():
    layer = layers.Bidirectional(lstm(stateful=True, return_state=True))
    words = layers.Embedding(5, 4, mask_zero=True)(WORDS)
    outputs, *states = layer(words)
    np.testing.assert_array_equal(outputs._keras_mask, MIXED)
    assert [getattr(state, "_keras_mask", None) for state in states] == [None] * 4


@pytest.mark.fixes("keras/0014-attention-masks", stock="a row took its batch mates' masks")
@pytest.mark.parametrize("kind", ["Attention", "AdditiveAttention"])
def test_attention_gives_each_row_its_own_mask(kind):
    """With as many rows as steps, where stock raises nothing."""
    layer, mask = getattr(layers, kind)(use_scale=False), MIXED[[0, 1, 3, 4]]
    x = draw(*mask.shape, 3)

    def attend(rows):
        return layer([tf.constant(x[rows])] * 2, mask=[tf.constant(mask[rows])] * 2)

    alone = np.concatenate([attend([row]) for row in range(len(x))])
    message = "a row took its batch mates' masks"
    np.testing.assert_allclose(attend(slice(None)), alone, 1e-5, 1e-6, False, message)
