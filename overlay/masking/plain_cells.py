# Added by tfwheel, under the Apache License 2.0.
"""One step of the LSTM and of the GRU that cuDNN runs, in standard ops."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import tensorflow as tf

Tensor = Any


class Weights(NamedTuple):
    """In Keras's layout. A GRU's bias has two rows, for the input and for the state."""

    kernel: Tensor
    recurrent_kernel: Tensor
    bias: Tensor


def step(x: Tensor, states: Sequence[Tensor], weights: Weights) -> list[Tensor]:
    """The next states, the first of which is the output. An LSTM has two, and a GRU one."""
    from_input = tf.matmul(x, weights.kernel)
    from_state = tf.matmul(states[0], weights.recurrent_kernel)
    if len(states) == 2:
        i, f, g, o = tf.split(from_input + from_state + weights.bias, 4, axis=1)
        c = tf.sigmoid(f) * states[1] + tf.sigmoid(i) * tf.tanh(g)
        return [tf.sigmoid(o) * tf.tanh(c), c]
    input_bias, state_bias = tf.unstack(weights.bias, 2)
    x_z, x_r, x_n = tf.split(from_input + input_bias, 3, axis=1)
    h_z, h_r, h_n = tf.split(from_state + state_bias, 3, axis=1)
    new = tf.tanh(x_n + tf.sigmoid(x_r + h_r) * h_n)
    return [new + tf.sigmoid(x_z + h_z) * (states[0] - new)]
