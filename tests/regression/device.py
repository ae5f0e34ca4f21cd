"""The GPU under test, and the simulated one's counters."""

import ctypes
import time

import numpy as np
import tensorflow as tf

from release import CUDNN_MAJOR, HAS_KERAS_3

SIMULATED = False  # Set by conftest.py.


def assert_repeats(actual, expected):
    """For results that take in ops such as BiasAddGrad, whose bits vary on a real GPU."""
    if SIMULATED:
        np.testing.assert_equal(actual, expected)
        return
    tf.nest.assert_same_structure(actual, expected)
    for ours, theirs in zip(tf.nest.flatten(actual), tf.nest.flatten(expected)):
        if isinstance(theirs, str):
            assert ours == theirs
        else:
            np.testing.assert_allclose(ours, theirs, 1e-4, 1e-6, equal_nan=False)


def cudnn():
    return ctypes.CDLL(f"libcudnn.so.{CUDNN_MAJOR}")


def cudnn_calls(function):
    return cudnn().simgpu_call_count(function.encode())


def driver():
    return ctypes.CDLL("libcuda.so.1")


def copies_to_host():
    return sum(driver().simgpu_call_count(name) for name in (b"cuMemcpyDtoH", b"cuMemcpyDtoHAsync"))


def descriptors_created():
    return cudnn_calls("cudnnCreateRNNDescriptor")


def live_descriptors(expected):
    """Waits a while for the count to fall: another thread destroys the evicted ones."""
    deadline = time.monotonic() + 3
    while cudnn().simgpu_live_rnn_descriptors() > expected and time.monotonic() < deadline:
        time.sleep(0.01)
    return cudnn().simgpu_live_rnn_descriptors()


def device_operations_of(function):
    """How many copies and memsets a second call of `function` makes."""
    counter = driver().simgpu_device_operations
    function()
    before = counter()
    function()
    return counter() - before


def compile_with_sgd(model, rate, loss="mse", metrics=None):
    """Without XLA, which the simulated GPU cannot run."""
    optimizer = tf.keras.optimizers.SGD(rate)
    optimizer.jit_compile = False
    model.compile(optimizer, loss, metrics=metrics, **{"jit_compile": False} if HAS_KERAS_3 else {})
