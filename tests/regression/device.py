"""The GPU under test, and the simulated one's counters."""

import ctypes

import tensorflow as tf

from release import CUDNN_MAJOR

SIMULATED = False  # Set by conftest.py.


def cudnn():
    return ctypes.CDLL(f"libcudnn.so.{CUDNN_MAJOR}")


def cudnn_calls(function):
    return cudnn().simgpu_call_count(function.encode())


def descriptors_created():
    return cudnn_calls("cudnnCreateRNNDescriptor")


def live_descriptors():
    return cudnn().simgpu_live_rnn_descriptors()


def device_operations_of(function):
    """How many copies and memsets a second call of `function` makes."""
    counter = ctypes.CDLL("libcuda.so.1").simgpu_device_operations
    function()
    before = counter()
    function()
    return counter() - before


def compile_with_sgd(model, rate):
    """Without XLA, which the simulated GPU cannot run."""
    optimizer = tf.keras.optimizers.SGD(rate)
    optimizer.jit_compile = False
    model.compile(optimizer, "mse")
