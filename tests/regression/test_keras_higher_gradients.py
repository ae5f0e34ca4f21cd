"""Penalties, Jacobians, persistent tapes and forward mode through cuDNN, against the slow loop."""

import pytest
import tensorflow as tf

from gradient_kinds import KINDS, hessian_vector_product
from keras_case import (
    MIXED,
    SYMPTOMS_WITH_STATE,
    assert_cudnn_gave,
    built,
    draw,
    on_the_slow_loop,
    slow_loop_poisoned,
)
from release import HAS_KERAS_3

# The slow loop's values hold at every step of a row that is full, or is not right-padded.
MASK = MIXED[[0, 2, 3, 4, 5]]
X = draw(*MASK.shape, 2)
SYMPTOMS = "|".join([*SYMPTOMS_WITH_STATE, "no entry for: CudnnRNNBackprop"])
EAGER = pytest.mark.fixes("keras/0001-any-mask", stock=SYMPTOMS)
TRACED = (
    EAGER if HAS_KERAS_3 else pytest.mark.fixes("keras/0005-gradients-in-graphs", stock=SYMPTOMS)
)


def compare_one(differentiate, layer, mask, traced, tolerance):
    x = tf.constant(X, layer.dtype)
    weights = [weight.value if HAS_KERAS_3 else weight for weight in layer.trainable_weights]
    mask = None if mask is None else tf.constant(mask)

    def run(x):
        return differentiate(lambda x: layer(x, mask=mask), x, weights)

    with on_the_slow_loop(layer):
        expected = run(x)
    with slow_loop_poisoned():
        actual = (tf.function(run, autograph=False) if traced else run)(x)
    assert_cudnn_gave(actual, expected, (layer.name, mask is not None), tolerance)


def compare(kind, traced, cells=("LSTM", "GRU"), masks=(MASK, None), tolerance=1e-4, **options):
    for cell in cells:
        layer = built(cell, return_sequences=True, return_state=True, **options)
        for mask in masks:
            compare_one(KINDS.get(kind, kind), layer, mask, traced, tolerance)


@pytest.mark.slow_on_stock
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "traced",
    [pytest.param(False, id="eager", marks=EAGER), pytest.param(True, id="traced", marks=TRACED)],
)
def test_each_kind_of_gradient_matches_the_slow_loop(kind, traced, some_of):
    compare(kind, traced, some_of(["LSTM", "GRU"]))


def test_a_penalty_backwards_and_in_other_types(thorough):
    compare("penalty", False, ["GRU"], [MASK], 1e-9, dtype="float64", go_backwards=True)
    if thorough:
        compare("penalty", True, tolerance=5e-2, dtype="float16")
        compare(hessian_vector_product, False, ["LSTM"], [MASK])


def test_a_penalty_sees_the_dropout_of_its_forward_pass():
    """Dropout scales some inputs by 0, so those must get no gradient of either order."""
    layer, x = built("GRU", dropout=0.5), tf.constant(draw(16, 4, 2))
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            output = layer(x, training=True)
        first = inner.gradient(output, x)
        penalty = tf.reduce_sum(tf.square(first))
    dropped = first.numpy() == 0
    assert 0 < dropped.mean() < 1
    assert ((outer.gradient(penalty, x).numpy() == 0) == dropped).all()


def test_a_stacked_raw_op_is_refused_a_second_order():
    built()(tf.constant(X))
    x, h = tf.ones([2, 1, 3]), tf.zeros([2, 1, 3])

    def stacked(x):
        params = tf.fill([2 * (24 * 3 + 24)], 0.1)
        arguments = {"input": x, "input_h": h, "input_c": h, "params": params}
        return tf.raw_ops.CudnnRNNV3(**arguments, sequence_lengths=[2])[0]

    with pytest.raises(LookupError, match="only for one LSTM or GRU layer"):
        KINDS["penalty"](stacked, x, [])


@pytest.mark.only_if(not HAS_KERAS_3)
def test_keras_2_keeps_a_differentiated_graph_on_the_cpu_when_asked():
    layer, x = built(), tf.constant(X)

    def ops_of(scope):
        def run(x):
            with tf.GradientTape(), tf.device(scope):
                return layer(x)

        traced = tf.function(run, autograph=False)
        traced(x)
        graph = traced.get_concrete_function(x).graph
        return {op.type.replace("V3", "") for op in graph.get_operations()}

    assert "CudnnRNN" in ops_of("/GPU:0")
    assert "CudnnRNN" not in ops_of("/CPU:0")
    with tf.device("/CPU:0"):
        assert "CudnnRNN" not in ops_of("")
