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
    any_mask_with_state,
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
from other_process import on_stock
from release import HAS_KERAS_3, RUNS_RAGGED

cells = pytest.mark.parametrize("cell", ["LSTM", "GRU"])
LAYOUTS = ["batch-major"] + ["time-major"] * (not HAS_KERAS_3) + ["ragged"] * RUNS_RAGGED
NONE_RIGHT_PADDED = MIXED[2:]
LENGTHS = [4, 2, 0, 1, 0, 3, 4]


def expected_on_a_gpu(layer, mask, output, *states):
    """From the slow loop's results. A right-padded row shows what stock's cuDNN path gives it."""
    right = np.c_[[row.any() and sorted(row, reverse=True) == list(row) for row in mask]]
    if layer.go_backwards or isinstance(output, tf.RaggedTensor):
        return [output, *states]
    if not layer.return_sequences:
        return [tf.where(right, states[0], output), *states]
    shown = mask | ~right
    shown = shown.T if getattr(layer, "time_major", False) else shown
    return [output * shown[:, :, None].astype(output.dtype.as_numpy_dtype), *states]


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
                results = layer(tf.RaggedTensor.from_tensor(x, lengths=LENGTHS), **extra)
            else:
                results = layer(x, mask=tf.constant(mask), **extra)
            if tf.executing_eagerly() and not bidirectional:  # The reference.
                rows = np.arange(4) < np.c_[LENGTHS] if layout == "ragged" else MIXED
                return expected_on_a_gpu(layer, rows, *results)
            return results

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


@any_mask_with_state
@pytest.mark.slow_on_stock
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


@any_mask_with_state
@cells
def test_one_trace_serves_random_masks_of_any_shape(cell):
    # With zeros at masked steps, right-padded batches hold the same values on every path.
    layer = built(cell, return_sequences=True, return_state=True, zero_output_for_mask=True)

    def run(x, mask):
        return with_gradients(lambda: layer(x, mask=mask), [x, *layer.trainable_weights])

    signature = [tf.TensorSpec([None, None, 2]), tf.TensorSpec([None, None], tf.bool)]
    traced = tf.function(run, signature, autograph=False)
    draws = np.random.RandomState(0)
    for seed in range(30):
        shape = draws.randint(1, 7, size=2)
        batch = (
            tf.constant(draw(*shape, 2, seed=seed)),
            tf.constant(draws.rand(*shape) < seed / 29),
        )
        with on_the_slow_loop(layer):
            expected = run(*batch)
        with slow_loop_poisoned():
            assert_cudnn_gave(traced(*batch), expected, batch[1])


@any_mask_with_state
@cells
def test_an_eager_call_runs_cudnn_and_gives_a_graphs_values(cell):
    x, mask = tf.constant(draw(*MIXED.shape, 2)), tf.constant(MIXED)
    for options in ({}, {"go_backwards": True}, {"zero_output_for_mask": True}):
        layer = built(cell, return_sequences=True, return_state=True, **options)

        def run(layer=layer):
            return with_gradients(lambda: layer(x, mask=mask), [x, *layer.trainable_weights])

        with slow_loop_poisoned():
            assert_cudnn_gave(run(), tf.function(run, autograph=False)(), options, 1e-6)


@any_mask
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 1e-2), ("float64", 1e-9)])
def test_other_types(dtype, tolerance):
    layer = built(return_sequences=True, dtype=dtype)
    x = tf.constant(draw(*NONE_RIGHT_PADDED.shape, 2).astype(dtype))

    def run():
        return with_gradients(lambda: layer(x, mask=tf.constant(NONE_RIGHT_PADDED)), [x])

    with on_the_slow_loop(layer):
        expected = run()
    with slow_loop_poisoned():
        assert_cudnn_gave(tf.function(run)(), expected, tolerance=tolerance)


@any_mask
def test_nan_at_a_masked_step_reaches_nothing():
    layer, x = built(return_sequences=True, zero_output_for_mask=True), draw(*MIXED.shape, 2)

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
@pytest.mark.fixes(
    "keras/0001-any-mask", stock="correspond to right-padded" if HAS_KERAS_3 else "grows with"
)
def test_the_added_ops_are_a_constant_number():
    short, long = (training_step.counts("left-padded", steps) for steps in (4, 40))
    assert short == long, "the count grows with the steps"
    assert (short["cudnn_calls"], short["ops"] > 0) == (2, True)


@pytest.mark.simulated_only
@pytest.mark.parametrize("sequences", [False, True], ids=["last output", "sequences"])
def test_no_mask_adds_a_copy_to_the_host(sequences):
    stock = on_stock(training_step.copies_to_host, "right-padded", sequences)
    for padding in training_step.PADDINGS:
        assert 0 < training_step.copies_to_host(padding, sequences) <= stock, padding


@cells
@pytest.mark.parametrize("trace", ["eager", "known shapes", "unknown shapes"])
def test_a_mask_of_another_shape_does_what_it_does_on_the_slow_loop(cell, trace):
    x = tf.constant(draw(4, 6, 2))
    unknown = [tf.TensorSpec([None, None, 2]), tf.TensorSpec([None, None], tf.bool)]

    def outcome(layer, mask):
        def run(x, mask):
            return layer(x, mask=mask)

        if trace != "eager":
            run = tf.function(run, unknown if trace == "unknown shapes" else None, autograph=False)
        try:
            return run(x, tf.constant(mask)).numpy()
        except (tf.errors.OpError, ValueError) as error:
            return type(error)

    # An eager slow loop refuses spare steps, which stock's cuDNN path takes.
    shapes = [(4, 1), (4, 3), (2, 6), (1, 6), *[(4, 8)] * (trace != "eager")]
    for number, shape in enumerate(shapes):
        layer = built(
            cell, return_sequences=True, zero_output_for_mask=True, go_backwards=cell == "GRU"
        )
        mask = (
            np.random.RandomState(number).rand(*shape) < 0.6
            if shape[1] > 1
            else np.ones(shape, bool)
        )
        with on_the_slow_loop(layer):
            expected = outcome(layer, mask)
        actual = outcome(layer, mask)
        if isinstance(expected, type):
            assert actual is expected, shape
        else:
            assert_cudnn_gave(actual, expected, shape)
