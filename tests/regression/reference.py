"""RNNs in NumPy, written from the equations and sharing nothing with the kernel or simulator.

Every array may have extra leading axes, so that one call evaluates many perturbed inputs.
"""

import numpy as np

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _times(x, matrix):
    return x @ np.swapaxes(matrix, -1, -2)


def _step(mode, x, h, c, weights, biases):
    count = GATES[mode]
    from_x = [_times(x, weights[g]) + biases[g][..., None, :] for g in range(count)]
    from_h = [_times(h, weights[g]) + biases[g][..., None, :] for g in range(count, 2 * count)]
    total = [a + b for a, b in zip(from_x, from_h)]
    if mode == "rnn_tanh":
        return np.tanh(total[0]), c
    if mode == "rnn_relu":
        return np.maximum(total[0], 0), c
    if mode == "gru":
        reset, update = _sigmoid(total[0]), _sigmoid(total[1])
        return (1 - update) * np.tanh(from_x[2] + reset * from_h[2]) + update * h, c
    c = _sigmoid(total[1]) * c + _sigmoid(total[0]) * np.tanh(total[2])
    h = _sigmoid(total[3]) * np.tanh(c)
    return (_times(h, weights[8]) if len(weights) == 9 else h), c


def rnn(mode, directions, lengths, x, h, c, weights, biases):
    """x is [time, batch, input]; h and c are [layers * directions, batch, units].

    `weights` and `biases` hold one list for each layer and direction, in cuDNN's canonical order.
    """
    steps = x.shape[-3]
    final_h, final_c = [], []
    for first in range(0, len(weights), directions):
        outputs = []
        for direction in range(directions):
            index = first + direction
            state = h[..., index, :, :], c[..., index, :, :]
            output = [None] * steps
            for t in reversed(range(steps)) if direction else range(steps):
                active = (t < np.asarray(lengths))[:, None]
                new = _step(mode, x[..., t, :, :], *state, weights[index], biases[index])
                output[t] = np.where(active, new[0], 0)
                state = [np.where(active, a, b) for a, b in zip(new, state)]
            outputs.append(np.stack(output, axis=-3))
            final_h.append(state[0])
            final_c.append(state[1])
        x = np.concatenate(outputs, axis=-1)
    return x, np.stack(final_h, axis=-3), np.stack(final_c, axis=-3)


def finite_differences(function, point, step=1e-6):
    """The gradient of `function`, which maps [n, len(point)] to [n], by central differences."""
    nudges = step * np.eye(len(point))
    return (function(point + nudges) - function(point - nudges)) / (2 * step)
