"""One training step of a masked LSTM, and what it costs. `make bench-gpu` uses it too."""

import json
import os
import statistics
import sys
import tempfile
import timeit

import numpy as np
import tensorflow as tf

import device
from other_process import in_new_process

PADDINGS = ("right-padded", "empty-row", "left-padded")


def mask_for(padding, rows, steps):
    lengths = np.random.RandomState(0).randint(steps // 2, steps + 1, size=(rows, 1))
    lengths[0], lengths[-1] = steps, 0 if padding == "empty-row" else steps // 2
    mask = np.arange(steps) < lengths
    return mask[:, ::-1] if padding == "left-padded" else mask


def make_step(padding, rows, steps, features, units):
    """A function that trains once and waits for the result. It has already been traced."""
    layer = tf.keras.layers.LSTM(units)
    layer.build((rows, steps, features))
    x = tf.constant(np.random.RandomState(0).rand(rows, steps, features), tf.float32)
    mask = tf.constant(mask_for(padding, rows, steps))

    @tf.function(autograph=False)
    def train(x, mask):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(layer(x, mask=mask))
        weights = layer.trainable_weights
        for weight, gradient in zip(weights, tape.gradient(loss, weights)):
            weight.assign_sub(1e-3 * gradient)
        return loss

    def step():
        return train(x, mask).numpy()

    step()
    return step


def counts(padding, steps):
    """The ops that one step runs on the simulated GPU, and its calls to cuDNN and the driver."""
    settings = {"TF_CPP_VMODULE": "executor=1", "TF_CPP_MIN_LOG_LEVEL": "0"}
    return in_new_process(_count, padding, steps, **settings)


def _count(padding, steps):
    def cudnn_calls():
        return device.cudnn().simgpu_forward_calls() + device.cudnn().simgpu_backward_calls()

    with tempfile.TemporaryFile() as log:
        # The executor logs each op, and calls those of a branch not taken dead.
        os.dup2(log.fileno(), sys.stderr.fileno())
        step = make_step(padding, 8, steps, 2, 3)
        copies = device.device_operations_of(step)
        start, calls = os.fstat(log.fileno()).st_size, cudnn_calls()
        step()
        log.seek(start)
        ops = sum(b"Process node: " in line and b" is dead" not in line for line in log)
    return {"ops": ops, "cudnn_calls": cudnn_calls() - calls, "device_copies": copies}


def milliseconds(padding, shape, repeats):
    """The median time of one step, for a real GPU."""
    step = make_step(padding, *shape)
    return 1000 * statistics.median(timeit.repeat(step, number=1, repeat=repeats + 20)[20:])


if __name__ == "__main__":
    import training_step  # By name, so that a new process can import it too.

    if sys.argv[1] == "simulated":
        figures = {kind: [training_step.counts(kind, n) for n in (10, 100)] for kind in PADDINGS}
    else:
        figures = {kind: milliseconds(kind, (256, 144, 130, 88), 100) for kind in PADDINGS}
    print("\nfigures:", json.dumps(figures))
