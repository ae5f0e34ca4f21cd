"""What must hold for whole models. A comparison with the slow loop cannot see a shared fault."""

import os

import numpy as np
import pytest
import tensorflow as tf

import device
from keras_case import keras, layers, on_the_slow_loop, seeded
from release import HAS_KERAS_3, KERAS_3_MINOR

WORDS, TAGS, STEPS = 9, 4, 7
batch_mates = pytest.mark.fixes(
    "keras/0001-any-mask",
    stock="depends on its batch mates|correspond to right-padded|CUDNN_STATUS_BAD_PARAM",
)


def sequences(cell, **options):
    return cell(3, return_sequences=True, **options)


def attention(x):
    x = sequences(layers.GRU)(x)
    return layers.LSTM(3)(layers.Attention()([x, x]))


def chain(*makers):
    def apply(x):
        for make in makers:
            x = make()(x)
        return x

    return apply


# Every layer in these respects masks.
RESPECT_MASKS = {
    "stacked": chain(lambda: sequences(layers.LSTM), lambda: layers.GRU(3)),
    "bidirectional": chain(
        lambda: layers.Bidirectional(sequences(layers.LSTM)), lambda: layers.LSTM(3)
    ),
    "time-distributed": chain(
        lambda: sequences(layers.GRU),
        lambda: layers.TimeDistributed(layers.Dense(3)),
        lambda: layers.Bidirectional(layers.GRU(2)),
    ),
    "average pooling": chain(lambda: sequences(layers.LSTM), layers.GlobalAveragePooling1D),
    "attention": attention,
}
if HAS_KERAS_3 and KERAS_3_MINOR < 7:  # These cannot put a masked Attention into a model.
    del RESPECT_MASKS["attention"]
# A documented exception: these releases' metrics count the padded steps.
METRICS = [] if HAS_KERAS_3 and KERAS_3_MINOR < 12 else ["accuracy"]
# These read the masked steps, so padding matters to them. Batch mates still must not.
READ_PADDING = {
    "max pooling": chain(lambda: sequences(layers.LSTM), layers.GlobalMaxPooling1D),
    "last output": chain(lambda: layers.GRU(3, zero_output_for_mask=True)),
    "every step": chain(lambda: sequences(layers.GRU)),
}
TAGGER = chain(lambda: layers.Bidirectional(sequences(layers.GRU)), lambda: layers.Dense(TAGS))


def model_of(body):
    words = keras.Input((None,), dtype="int32")
    model = keras.Model(words, body(layers.Embedding(WORDS, 4, mask_zero=True)(words)))
    model.set_weights([weight * 4 for weight in seeded(model).get_weights()])
    return model


def callers(model):
    signature = [tf.TensorSpec([None, None], tf.int32)]
    return {"eager": model, "traced": tf.function(lambda x: model(x), signature, autograph=False)}


def sentences(random, count=4):
    return [random.randint(1, WORDS, size=random.randint(1, 5)) for _ in range(count)]


def places(random, sentence, style):
    """Where a sentence's words go in a row of STEPS."""
    if style == "gaps":
        return np.sort(random.permutation(STEPS)[: len(sentence)])
    return np.arange(len(sentence)) + (STEPS - len(sentence)) * (style == "left")


def pad(rows, positions, fill):
    padded = np.array(fill)
    for index, (row, where) in enumerate(zip(rows, positions)):
        padded[index, where] = row
    return padded


def batch_of(random, rows, style):
    positions = [places(random, row, style) for row in rows]
    return pad(rows, positions, np.zeros((len(rows), STEPS), np.int32))


def assert_same(actual, expected, message):
    np.testing.assert_allclose(actual, expected, 1e-4, 1e-5, False, message)


@pytest.mark.parametrize("name", RESPECT_MASKS)
def test_padding_changes_nothing(name):
    model, random = model_of(RESPECT_MASKS[name]), np.random.RandomState(0)
    rows = sentences(random)
    with on_the_slow_loop(model):
        alone = np.concatenate([model(tf.constant(row[None], tf.int32)) for row in rows])
    assert np.ptp(alone, axis=0).max() > 1e-3
    for how, call in callers(model).items():
        for style in ("right", "left", "gaps"):
            padded = tf.constant(batch_of(random, rows, style))
            assert_same(call(padded), alone, f"padding changed the answer: {style}, {how}")


def assert_rows_stand_alone(call, how, seed=0):
    random = np.random.RandomState(seed)
    for style in ("right", "gaps"):
        (row,) = batch_of(random, sentences(random, 1), style)
        others = [batch_of(random, sentences(random, 1), kind)[0] for kind in ("right", "left")]
        first, *rest = (
            np.array(call(tf.constant(np.stack([row, mate]))))[0] for mate in [*others, row * 0]
        )
        for answer in rest:
            assert_same(answer, first, f"a row depends on its batch mates: {style}, {how}")


@pytest.mark.parametrize(
    "name", [*RESPECT_MASKS, *(pytest.param(name, marks=batch_mates) for name in READ_PADDING)]
)
def test_batch_mates_change_nothing(name):
    model = model_of({**RESPECT_MASKS, **READ_PADDING}[name])
    for seed, (how, call) in enumerate(callers(model).items()):
        assert_rows_stand_alone(call, how, seed)


def test_batch_mates_change_nothing_where_the_slow_loop_stays(tmp_path):
    model = model_of(READ_PADDING["every step"])
    module = tf.Module()
    module.model, module.serve = model, callers(model)["traced"]
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    assert_rows_stand_alone(loaded.serve, "saved")
    os.environ["TFWHEEL_ANY_MASK"] = "0"
    assert_rows_stand_alone(callers(model)["traced"], "opted out")


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "sample weights"])
def test_a_tagger_learns_nothing_from_padding(weighted):
    model, random = model_of(TAGGER), np.random.RandomState(1)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    device.compile_with_sgd(model, 1.0, loss, METRICS)
    rows, start = sentences(random), model.get_weights()
    tags = [random.randint(TAGS, size=len(row)) for row in rows]
    weights = [random.rand(len(row)) for row in rows]

    def train(style):
        positions, shape = [places(random, row, style) for row in rows], (len(rows), STEPS)
        x = pad(rows, positions, np.zeros(shape, np.int32))
        y = pad(tags, positions, random.randint(TAGS, size=shape))
        sample_weight = pad(weights, positions, random.rand(*shape)) if weighted else None
        model.set_weights(start)
        history = model.fit(x, y, sample_weight=sample_weight, shuffle=False, verbose=0).history
        return [*(history[name] for name in ["loss", *METRICS]), *model.get_weights()]

    expected = train("right")
    assert not np.allclose(expected[-1], start[-1])
    for style in ("right", "left", "gaps"):
        for actual, value in zip(train(style), expected):
            assert_same(actual, value, f"padding changed the training: {style}")
