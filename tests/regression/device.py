"""The GPU under test, and the simulated one's counters."""

import ctypes

import tensorflow as tf

SIMULATED = False  # Set by conftest.py.


def cudnn():
    return ctypes.CDLL(f"libcudnn.so.{tf.sysconfig.get_build_info()['cudnn_version']}")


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


def sgd(rate):
    """An optimizer that does not use XLA, which the simulated GPU cannot run."""
    optimizer = tf.keras.optimizers.SGD(rate)
    optimizer.jit_compile = False
    return optimizer
