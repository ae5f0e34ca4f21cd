"""LSTM and GRU layers on cuDNN, under any mask, against Keras's slow loop."""

import itertools
import random

import numpy as np
import pytest
import tensorflow as tf

import training_step
from keras_case import (
    MIXED,
    any_mask,
    as_arrays,
    assert_cudnn_gave,
    built,
    draw,
    layers,
    on_the_slow_loop,
    seeded,
    slow_loop_poisoned,
    with_gradients,
)
from release import HAS_KERAS_3, RUNS_RAGGED

cells = pytest.mark.parametrize("cell", ["LSTM", "GRU"])
LAYOUTS = ["batch-major"] + ["time-major"] * (not HAS_KERAS_3) + ["ragged"] * RUNS_RAGGED
LENGTHS = [4, 2, 0, 1, 0, 3, 4]


def compare(cell, layout, bidirectional, initial_state, **options):
    x, mask = draw(*MIXED.shape, 2), MIXED
    if layout == "time-major":
        x, mask, options["time_major"] = x.swapaxes(0, 1), mask.T, True
    layer = getattr(layers, cell)(3, return_state=True, **options)
    layer = layers.Bidirectional(layer) if bidirectional else layer
    count = initial_state * (1 + bidirectional) * (2 if cell == "LSTM" else 1)
    tensors = [tf.constant(x), *(tf.constant(draw(len(MIXED), 3, seed=n)) for n in range(count))]
    layer.build(tensors[0].shape)
    seeded(layer)

    def run(x, *states):
        def call():
            extra = {"initial_state": list(states)} if states else {}
            if layout == "ragged":
                ragged = tf.RaggedTensor.from_tensor(x, lengths=LENGTHS)
                return layer(ragged, **extra)
            return layer(x, mask=tf.constant(mask), **extra)

        return with_gradients(call, [x, *states, *layer.trainable_weights])

    def results(function):
        if not options["stateful"]:
            return function(*tensors)
        layer.reset_states()
        return [function(*tensors), function(*tensors)]

    with on_the_slow_loop(layer):
        expected = results(run)
    with slow_loop_poisoned():
        actual = results(tf.function(run, autograph=False))
    assert_cudnn_gave(actual, expected, {"initial_state": initial_state, **options})


KINDS = list(itertools.product(LAYOUTS, ["LSTM", "GRU"], [False, True], [False, True]))


@any_mask
@pytest.mark.parametrize(("layout", "cell", "bidirectional", "stateful"), KINDS)
def test_every_combination_matches_the_slow_loop(layout, cell, bidirectional, stateful, thorough):
    names = ("go_backwards", "return_sequences", "zero_output_for_mask", "initial_state")
    choices = [dict(zip(names, values)) for values in itertools.product([False, True], repeat=4)]
    if bidirectional:  # It sets zero_output_for_mask itself, and in Keras 3 refuses go_backwards.
        fixed = ["zero_output_for_mask"] + ["go_backwards"] * HAS_KERAS_3
        choices = [options for options in choices if not any(options[name] for name in fixed)]
    # Tracing takes a second each. In turns, every choice still meets every layout.
    turn = 2 * (cell == "GRU") + stateful
    random.Random(layout).shuffle(choices)
    for options in choices if thorough else choices[turn::4]:
        compare(cell, layout, bidirectional, stateful=stateful, **options)


@any_mask
@cells
def test_one_trace_serves_random_masks_of_any_shape(cell):
    # With zeros at masked steps, right-padded batches hold the same values on every path.
    layer = built(cell, return_sequences=True, return_state=True, zero_output_for_mask=True)

    def run(x, mask):
        return with_gradients(lambda: layer(x, mask=mask), [x, *layer.trainable_weights])

    signature = [tf.TensorSpec([None, None, 2]), tf.TensorSpec([None, None], tf.bool)]
    with slow_loop_poisoned():
        traced = tf.function(run, signature, autograph=False).get_concrete_function()
    draws = np.random.RandomState(0)
    for seed in range(30):
        shape = draws.randint(1, 7, size=2)
        batch = (
            tf.constant(draw(*shape, 2, seed=seed)),
            tf.constant(draws.rand(*shape) < seed / 29),
        )
        with on_the_slow_loop(layer):
            expected = run(*batch)
        assert_cudnn_gave(traced(*batch), expected, batch[1])


@any_mask
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 1e-2), ("float64", 1e-9)])
def test_other_types(dtype, tolerance):
    layer, x = built(return_sequences=True, dtype=dtype), draw(*MIXED.shape, 2).astype(dtype)

    def run():
        return layer(tf.constant(x), mask=tf.constant(MIXED))

    with on_the_slow_loop(layer):
        expected = run()
    with slow_loop_poisoned():
        assert_cudnn_gave(tf.function(run)(), expected, tolerance=tolerance)


@any_mask
def test_nan_at_a_masked_step_reaches_nothing():
    layer, x = built(return_sequences=True), draw(*MIXED.shape, 2)

    def run(x):
        return with_gradients(lambda: layer(x, mask=tf.constant(MIXED)), layer.trainable_weights)

    with on_the_slow_loop(layer):
        expected = run(tf.constant(x))
    x[~MIXED] = np.nan
    with slow_loop_poisoned():
        assert_cudnn_gave(tf.function(run)(tf.constant(x)), expected)


@pytest.mark.fixes("keras/0001-any-mask", stock="the last output is not 0")
@pytest.mark.only_if(RUNS_RAGGED)
@cells
@pytest.mark.parametrize("traced", [False, True], ids=["eager", "traced"])
def test_a_ragged_empty_row_has_last_output_0(cell, traced):
    layer = built(cell, return_state=True)
    states = [tf.constant(draw(len(LENGTHS), 3))] * (2 if cell == "LSTM" else 1)

    def run(x):
        return layer(x, initial_state=states)

    x = tf.RaggedTensor.from_tensor(draw(len(LENGTHS), 4, 2), lengths=LENGTHS)
    output, state, *_ = as_arrays((tf.function(run) if traced else run)(x))
    empty = np.equal(LENGTHS, 0)
    assert not output[empty].any(), "the last output is not 0"
    np.testing.assert_array_equal(state[empty], states[0].numpy()[empty])
    np.testing.assert_array_equal(output[~empty], state[~empty])


@pytest.mark.simulated_only
@pytest.mark.fixes("keras/0001-any-mask", stock="non-zero exit" if HAS_KERAS_3 else "grows with")
def test_the_added_ops_are_a_constant_number():
    short, long = (training_step.counts("left-padded", steps) for steps in (4, 40))
    assert short == long, "the count grows with the steps"
    assert (short["cudnn_calls"], short["ops"] > 0) == (2, True)
