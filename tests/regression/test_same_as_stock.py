"""Batches without an empty row cost and give exactly what they do on stock."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import device
from other_process import on_stock
from rnn_case import UNPROJECTED, Case


def results():
    return [
        Case([4, 1, 3], time_major=time_major, dtype=dtype, **architecture).forward_and_backward()
        for architecture in UNPROJECTED[::3]
        for time_major, dtype in [(True, "float32"), (False, "float16")]
    ]


def gradients_of(case, arguments, seeds):
    return case.queue(arguments, seeds)[1]


def device_operations():
    """Of a forward and a backward pass: eagerly, and in a graph."""
    eager, traced = [], []
    for case in (Case(lengths, layers=2) for lengths in ([5, 1], [4, 4])):
        eager.append(device.device_operations_of(case.forward_and_backward))
        step = tf.function(functools.partial(gradients_of, case), autograph=False)
        given = case.arguments(), case.seeds()
        traced.append(device.device_operations_of(functools.partial(step, *given)))
    return eager, traced


def preferred_rnn_kernels():
    """Each RNN kernel's definition, with the highest priority that it is registered at."""
    found = {}
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.op.startswith("CudnnRNN"):
            priority, kernel.priority = kernel.priority, 0
            found[str(kernel)] = max(priority, found.get(str(kernel), 0))
    return found


def test_results_are_bit_identical():
    np.testing.assert_equal(results(), on_stock(results))


@pytest.mark.simulated_only
def test_no_device_call_is_added_but_an_eager_copy_of_the_reserve_space(kernel_fixes):
    (eager, traced), (stock_eager, stock_traced) = device_operations(), on_stock(device_operations)
    copies = "tensorflow/0017-repeated-backward" in kernel_fixes
    assert (eager, traced) == ([count + copies for count in stock_eager], stock_traced)


@pytest.mark.needs("overlay/0001-load-patched-kernels")
def test_every_stock_rnn_kernel_is_taken_over():
    ours, stock = preferred_rnn_kernels(), on_stock(preferred_rnn_kernels)
    assert set(stock.values()) == {0}
    assert {kernel: ours[kernel] for kernel in stock} == dict.fromkeys(stock, 1)
