# Added by tfwheel, under the Apache License 2.0.
"""Completes TensorFlow's gradients for the cuDNN ops, when a layer first uses them."""

from __future__ import annotations

import functools
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels, ops

from .second_order import BACKWARD_OPS, gradient_of_backward

FORWARD_OPS = ("CudnnRNN", "CudnnRNNV3")
KERNEL_FIX = "tfwheel:tensorflow/0017-repeated-backward"
RESERVE_SPACE = 3


def _on_a_copy_of_the_reserve_space(gradient: Any) -> Any:
    """cuDNN overwrites it, so stock's kernel gets a second gradient of one call wrong."""

    def guarded(op: Any, *grads: Any) -> Any:
        outputs = list(op.outputs)
        # DeepCopy is stateful, so no optimizer merges two of them or lifts one out of a loop.
        # It waits for the gradients, so that only one layer's copy is alive at a time.
        with tf.control_dependencies([grad for grad in grads[:2] if isinstance(grad, tf.Tensor)]):
            outputs[RESERVE_SPACE] = tf.raw_ops.DeepCopy(x=outputs[RESERVE_SPACE])
        twin = SimpleNamespace(inputs=op.inputs, outputs=outputs, get_attr=op.get_attr)
        return gradient(twin, *grads)

    return guarded


@functools.lru_cache(maxsize=None)
def register_gradients() -> None:
    for name in BACKWARD_OPS:
        with suppress(KeyError):  # The user, or another Keras, has registered one.
            tf.RegisterGradient(name)(gradient_of_backward)
    markers = kernels.get_registered_kernels_for_op("NoOp").kernel
    if all(marker.label != KERNEL_FIX for marker in markers):
        for name in FORWARD_OPS:
            entry = ops._gradient_registry._registry[name]
            entry["type"] = _on_a_copy_of_the_reserve_space(entry["type"])
