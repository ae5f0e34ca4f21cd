# Added by tfwheel, under the Apache License 2.0.
"""The gradient of cuDNN's backward op, for penalties, Hessians and forward mode.

cuDNN has none, so this runs the same recurrence again in standard ops and differentiates it twice.
"""

from __future__ import annotations

import functools
from typing import Any, Sequence

import tensorflow as tf

from .plain_cells import Tensor, Weights, step

BACKWARD_OPS = ("CudnnRNNBackprop", "CudnnRNNBackpropV3")
# Where each of Keras's gates is among cuDNN's.
GATES = {b"lstm": [0, 1, 2, 3], b"gru": [1, 0, 2]}


def _weights_in(params: Tensor, gates: list[int], features: int, units: int) -> Weights:
    count = len(gates)
    sizes = [units * features] * count + [units * units] * count + [units] * 2 * count
    parts = tf.split(params, sizes)
    kernel, recurrent, input_bias, state_bias = (
        tf.concat([parts[first + gate] for gate in gates], 0)
        for first in range(0, 4 * count, count)
    )
    return Weights(
        tf.transpose(tf.reshape(kernel, [count * units, features])),
        tf.transpose(tf.reshape(recurrent, [count * units, units])),
        input_bias + state_bias if count == 4 else tf.stack([input_bias, state_bias]),
    )


def _forward(x: Tensor, states: list[Tensor], weights: Weights, lengths: Tensor) -> list[Tensor]:
    """The time-major outputs, and then the final states."""
    steps = tf.shape(x)[0]
    valid = tf.transpose(tf.sequence_mask(lengths, steps))[:, :, None]
    inputs = tf.TensorArray(x.dtype, steps).unstack(tf.where(valid, x, tf.zeros([], x.dtype)))

    def advance(t: Tensor, states: list[Tensor], outputs: Any) -> Any:
        stepped = step(inputs.read(t), states, weights)
        states = [tf.where(valid[t], *pair) for pair in zip(stepped, states)]
        return t + 1, states, outputs.write(t, states[0])

    start = (0, states, tf.TensorArray(x.dtype, steps))
    _, states, outputs = tf.while_loop(lambda t, *_: t < steps, advance, start)
    return [tf.where(valid, outputs.stack(), tf.zeros([], x.dtype)), *states]


@functools.lru_cache(maxsize=None)
def _differentiator(mode: bytes, dtype: Any, features: int, units: int) -> Any:
    """Traced once for each kind of layer, whatever the batch."""
    state = [tf.TensorSpec([None, units], dtype)] * (2 if mode == b"lstm" else 1)
    inputs = [tf.TensorSpec([None, None, features], dtype), *state, tf.TensorSpec([None], dtype)]
    outputs = [tf.TensorSpec([None, None, units], dtype), *state]

    def differentiate(given: Any, d_outputs: Any, d_results: Any, lengths: Tensor) -> Any:
        x, *states, params = given
        found = _forward(x, states, _weights_in(params, GATES[mode], features, units), lengths)
        results = tf.gradients(found, given, d_outputs)
        second = tf.gradients(results, [*given, *d_outputs], d_results)
        return [tf.convert_to_tensor(gradient) for gradient in second]

    signature = [inputs, outputs, inputs, tf.TensorSpec([None], tf.int32)]
    return tf.function(differentiate, signature, autograph=False)


def _check_is_as_in_keras(op: Any, layer_axis: int) -> None:
    x, h = op.inputs[:2]
    is_plain = (
        op.get_attr("rnn_mode") in GATES
        and op.get_attr("direction") == b"unidirectional"
        and op.get_attr("input_mode") == b"linear_input"
        and not (op.type.endswith("V3") and op.get_attr("num_proj"))
    )
    # cuDNN's dropout is between layers, so with one layer there is none.
    if not (is_plain and h.shape[layer_axis] in (1, None) and x.shape[2] and h.shape[2]):
        raise LookupError(
            f"{op.type} has a gradient only for one LSTM or GRU layer, in one direction, with no "
            "projection and with known sizes. Use Keras's layers, which call it in that way."
        )


def gradient_of_backward(op: Any, *d_results: Tensor) -> Sequence[Tensor | None]:
    has_lengths = op.type.endswith("V3")
    time_major = not has_lengths or op.get_attr("time_major")
    layer_axis = 0 if time_major else 1
    _check_is_as_in_keras(op, layer_axis)
    x, mode = op.inputs[0], op.get_attr("rnn_mode")
    states = [1, 2] if mode == b"lstm" else [1]
    # These are the places of the forward op's inputs, and of its outputs' gradients.
    given, d_outputs = [0, *states, 3], [7 + has_lengths + index for index in (0, *states)]
    dtype = tf.float64 if x.dtype == tf.float64 else tf.float32

    def swap(sequence: Tensor) -> Tensor:
        return sequence if time_major else tf.transpose(sequence, [1, 0, 2])

    def plain(tensors: Sequence[Tensor], places: list[int]) -> list[Tensor]:
        sequence, *rest = (tf.cast(tf.convert_to_tensor(tensors[n]), dtype) for n in places)
        squeezed = [tf.squeeze(state, layer_axis) for state in rest[: len(states)]]
        return [swap(sequence), *squeezed, *rest[len(states) :]]

    lengths = op.inputs[4] if has_lengths else tf.fill(tf.shape(x)[1:2], tf.shape(x)[0])
    found = _differentiator(mode, dtype, x.shape[2], op.inputs[1].shape[2])(
        plain(op.inputs, given), plain(op.inputs, d_outputs), plain(d_results, given), lengths
    )
    # The forward op's outputs get none: the recurrence above has taken them into account.
    gradients: list[Tensor | None] = [None] * len(op.inputs)
    for place, gradient in zip([*given, *d_outputs], found):
        if place in (0, d_outputs[0]):
            gradient = swap(gradient)
        gradients[place] = tf.reshape(tf.cast(gradient, x.dtype), tf.shape(op.inputs[place]))
    return gradients
