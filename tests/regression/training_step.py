"""One training step of a masked LSTM, and what it costs. `make bench-gpu` uses it too."""

import json
import os
import re
import statistics
import sys
import tempfile
import timeit

import numpy as np
import tensorflow as tf

import device
import release
from other_process import in_new_process

PADDINGS = ("right-padded", "empty-row", "left-padded", "gaps")
LOG_EACH_OP = {"TF_CPP_VMODULE": "executor=1", "TF_CPP_MIN_LOG_LEVEL": "0"}


def mask_for(padding, rows, steps):
    lengths = np.random.RandomState(0).randint(steps // 2, steps + 1, size=(rows, 1))
    lengths[0], lengths[-1] = steps, 0 if padding == "empty-row" else steps // 2
    mask = np.arange(steps) < lengths
    if padding == "gaps":
        mask[::2, 1::3] = False
    return mask[:, ::-1] if padding == "left-padded" else mask


def make_step(padding, rows, steps, features, units, sequences=False):
    """A function that trains once and waits for the result. It has already been traced."""
    layer = tf.keras.layers.LSTM(units, return_sequences=sequences)
    layer.build((None, steps, features))
    x = tf.constant(np.random.RandomState(0).rand(rows, steps, features), tf.float32)
    mask = tf.constant(mask_for(padding, rows, steps))

    # As in `fit`, whose last batch may be smaller.
    signature = [tf.TensorSpec([None, steps, features]), tf.TensorSpec([None, steps], tf.bool)]

    @tf.function(input_signature=signature, autograph=False)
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


def copies_to_host(padding, sequences=False):
    """How many one step makes on the simulated GPU, with the one that fetches its loss."""
    step = make_step(padding, 8, 10, 2, 3, sequences)
    before = device.copies_to_host()
    step()
    return device.copies_to_host() - before


def ops_run_by(function):
    """Each op's name, attributes and device. The process must have started with LOG_EACH_OP."""
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            function()
        finally:
            os.dup2(stderr, 2)
        log.seek(0)
        lines = log.read().decode(errors="replace").splitlines()
    # The ops of a branch that is not taken are called dead.
    lines = [line for line in lines if "Process node: " in line and " is dead" not in line]
    return [re.search(r"}} = (\w+)\[(.*)device:(\w+)", line).groups() for line in lines]


def counts(padding, steps):
    """The ops that one step runs on the simulated GPU, and its calls to cuDNN and the driver."""
    return in_new_process(_count, padding, steps, **LOG_EACH_OP)


def _count(padding, steps):
    def totals():
        calls = device.cudnn().simgpu_forward_calls() + device.cudnn().simgpu_backward_calls()
        return np.array(
            [calls, device.driver().simgpu_device_operations(), device.copies_to_host()]
        )

    step = make_step(padding, 8, steps, 2, 3)
    before = totals()
    ops = len(ops_run_by(step))
    names = ("cudnn_calls", "device_copies", "copies_to_host")
    return {"ops": ops, **dict(zip(names, (totals() - before).tolist()))}


def milliseconds(padding, shape, repeats):
    """The median time of one step, for a real GPU."""
    step = make_step(padding, *shape)
    return 1000 * statistics.median(timeit.repeat(step, number=1, repeat=repeats + 20)[20:])


if __name__ == "__main__":
    import training_step  # By name, so that a new process can import it too.

    # Stock Keras 3 refuses the others.
    paddings = PADDINGS[:1] if sys.argv[2] == "stock" and release.HAS_KERAS_3 else PADDINGS
    if sys.argv[1] == "simulated":
        figures = {kind: [training_step.counts(kind, n) for n in (10, 100)] for kind in paddings}
    else:
        figures = {kind: milliseconds(kind, (256, 144, 130, 88), 100) for kind in paddings}
    print("\nfigures:", json.dumps(figures))
