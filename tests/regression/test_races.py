"""Batches queued without waiting. A race between streams or buffers shows as a rare wrong value."""

import os

import numpy as np
import pytest
import tensorflow as tf

import device
from keras_case import (
    as_arrays,
    assert_cudnn_gave,
    built,
    draw,
    on_the_slow_loop,
    slow_loop_poisoned,
    with_gradients,
)
from release import VERSION
from rnn_case import Case

PATCH = "tensorflow/0016-outlive-queued-work"


def rounds():
    """Real races are rare. The simulated GPU is made to lag instead, and counts each one."""
    if device.SIMULATED:
        os.environ["SIMGPU_DELAY_MS"] = "20"
    return range(2 if device.SIMULATED else 500)


def assert_nothing_was_freed_early():
    if device.SIMULATED:
        assert device.driver().simgpu_spoiled_copies() == 0, "a buffer changed before its copy ran"
        in_use = device.cudnn().simgpu_rnn_descriptors_destroyed_in_use()
        assert in_use == 0, "a descriptor was destroyed under a queued call"


def on_the_gpu(tensors):
    """An input that is still on the host would make each call wait for its copy."""
    with tf.device("/GPU:0"):
        return tf.nest.map_structure(tf.identity, tensors)


def back_to_back(call, count, outputs):
    """`call(0)`, `call(1)` and so on, through the same kernels. Eager calls would each wait."""

    @tf.function(autograph=False)
    def loop():
        def body(index, lists):
            results = tf.nest.flatten(call(index))
            return index + 1, [kept.write(index, new) for kept, new in zip(lists, results)]

        lists = [tf.TensorArray(tf.float32, count) for _ in range(outputs)]
        _, lists = tf.while_loop(
            lambda index, _: index < count, body, (0, lists), parallel_iterations=1
        )
        return [kept.stack() for kept in lists]

    return loop.get_concrete_function()


@pytest.mark.parametrize(
    "shortest",
    [
        pytest.param(0, marks=pytest.mark.needs(PATCH), id="empty rows"),
        pytest.param(
            1,
            # Earlier releases do not copy the lengths to the device.
            marks=[pytest.mark.fixes(PATCH, stock="changed before its copy")] * (VERSION >= (2, 5))
            + [pytest.mark.needs(PATCH)],
            id="no empty row",
        ),
    ],
)
def test_changing_lengths_queued_without_waiting(shortest):
    random = np.random.RandomState(0)
    cases = [Case([shortest, *random.randint(shortest, 7, size=7)], steps=6) for _ in range(8)]
    expected = [case.expected() for case in cases]
    # The cases share a seed, so only their lengths differ.
    tensors, seeds = on_the_gpu((cases[0].arguments(), cases[0].seeds()))
    table = tf.constant([case.lengths.tolist() for case in cases])

    def call(index):
        # A new tensor each time, whose memory is free for the next once the kernels have returned.
        lengths = tf.maximum(table[index], 0)
        outputs, gradients = cases[0].queue({**tensors, "sequence_lengths": lengths}, seeds)
        return outputs[:3], gradients

    run = back_to_back(call, len(cases), 7)
    for _ in rounds():
        for values, *results in zip(expected, *as_arrays(run())):
            cases[0].assert_close(cases[0].read(results[:3], results[3:]), values)
    assert not device.SIMULATED or device.cudnn().simgpu_backward_calls() == 2 * len(cases)
    assert_nothing_was_freed_early()


@pytest.mark.simulated_only
@pytest.mark.parametrize(
    "cause",
    [
        pytest.param("replaced", marks=pytest.mark.fixes(PATCH, stock="destroyed under a queued")),
        pytest.param("evicted", marks=pytest.mark.needs(PATCH)),
    ],
)
def test_a_descriptor_outlives_its_queued_call(cause):
    os.environ["TF_CUDNN_RESET_RND_GEN_STATE"] = str(int(cause == "replaced"))
    tensors, count = on_the_gpu(Case([300]).arguments()), 300 if cause == "evicted" else 3

    def call(index):
        steps = index + 1 if cause == "evicted" else 1
        changes = {"input": tensors["input"][:steps], "sequence_lengths": tf.fill([1], steps)}
        return tf.raw_ops.CudnnRNNV3(**{**tensors, **changes})[1]

    run = back_to_back(call, count, 1)
    before = device.descriptors_created()
    os.environ["SIMGPU_DELAY_MS"] = "300"
    assert np.isfinite(run()[0].numpy()).all()
    assert device.descriptors_created() - before == count
    in_use = device.cudnn().simgpu_rnn_descriptors_destroyed_in_use()
    assert in_use == 0, "a descriptor was destroyed under a queued call"
    kept = 256 if cause == "evicted" else 1
    assert device.live_descriptors(kept) == kept


def test_keras_batches_queued_without_waiting(kernel_fixes):
    layer = built(return_sequences=True, zero_output_for_mask=True)

    def run(x, mask):
        return with_gradients(lambda: layer(x, mask=mask), [x, *layer.trainable_weights])

    masks = np.random.RandomState(0).rand(4, 64, 16) < np.linspace(0, 1, 64)[:, None]
    batches = [(tf.constant(draw(*mask.shape, 2)), tf.constant(mask)) for mask in masks]
    with on_the_slow_loop(layer):
        expected = as_arrays([run(*batch) for batch in batches])
    with slow_loop_poisoned():
        traced = tf.function(run, autograph=False).get_concrete_function(*batches[0])
    # In one graph, where no batch waits for the one before.
    queued = tf.function(lambda: [traced(*batch) for batch in batches], autograph=False)
    queued = queued.get_concrete_function()
    for _ in rounds():
        assert_cudnn_gave(queued(), expected, tolerance=1e-3)
    if PATCH in kernel_fixes:
        assert_nothing_was_freed_early()
