# Added by tfwheel, under the Apache License 2.0.
"""What is known, while a layer is traced, of where its graph will run and what is done to it."""

from __future__ import annotations

import sys
from typing import Any, Sequence

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, forwardprop_util
from tensorflow.python.ops import control_flow_util

Tensor = Any


def _is_called_from(module: str, function: str = "") -> bool:
    """Whether the stack has a frame whose module and function start with these."""
    frame: Any = sys._getframe()
    while frame:
        in_module = str(frame.f_globals.get("__name__")).startswith(module)
        if in_module and frame.f_code.co_name.startswith(function):
            return True
        frame = frame.f_back
    return False


def is_saving() -> bool:
    saving = sys.modules.get("tensorflow.python.saved_model.save_context")
    # TensorFlow 2.3 keeps no record of it.
    if saving is None:
        return _is_called_from("tensorflow.python.saved_model.save")
    return bool(saving.in_save_context())


def is_for_export() -> bool:
    """Savers and converters ask for a concrete function. A function that is called does not."""
    return is_saving() or _is_called_from("tensorflow.python.eager", "get_concrete_function")


def is_for_xla() -> bool:
    return bool(control_flow_util.GraphOrParentsInXlaContext(tf.compat.v1.get_default_graph()))


def is_vectorized() -> bool:
    """Inside `tf.vectorized_map`, or the backward pass of a Jacobian."""
    return _is_called_from("tensorflow.python.ops.parallel_for")


def is_kept_off_the_gpu() -> bool:
    """By a device scope inside the traced function, or around its call."""
    graph: Any = tf.compat.v1.get_default_graph()
    device = tf.constant(0).device
    while not device and getattr(graph, "building_function", False):
        graph = graph.outer_graph
        scopes = [scope.display_name for scope in graph._device_function_stack.peek_objs()]
        device = next((name for name in scopes if "CPU" in name.upper()), "")
    return "CPU" in (device or context.context().device_name).upper()


def _tensors_among(values: Sequence[Any]) -> list[Tensor]:
    return [value for value in values if isinstance(value, tf.Tensor)]


def is_on_a_tape(values: Sequence[Any]) -> bool:
    return bool(pywrap_tfe.TFE_Py_TapeSetPossibleGradientTypes(_tensors_among(values)))


def has_tangents(values: Sequence[Any]) -> bool:
    """Whether a forward accumulator is following any of these."""
    return bool(forwardprop_util.pack_tangents(_tensors_among(values)).tangents)
