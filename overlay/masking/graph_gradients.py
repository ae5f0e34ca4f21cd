# Added by tfwheel, under the Apache License 2.0.
"""Has Keras 2 call cuDNN directly in a graph that is being differentiated.

Keras 2 traces the slow loop and lets Grappler swap cuDNN in. The swap holds for one plain gradient
only: a persistent tape, a Jacobian, a penalty or forward mode leaves the whole layer on the loop.
"""

from __future__ import annotations

import inspect
from typing import Any

import tensorflow as tf
from tensorflow.python.util import tf_decorator

from .cudnn_masking import Function, keras2_takes, reason_in_keras2, run_keras2
from .tracing import (
    has_tangents,
    is_for_export,
    is_for_xla,
    is_kept_off_the_gpu,
    is_on_a_tape,
    is_vectorized,
)


def _can_call_directly(arguments: dict[str, Any]) -> bool:
    values = list(arguments.values())
    return bool(
        (is_on_a_tape(values) or has_tangents(values))
        and tf.config.list_logical_devices("GPU")
        and not (is_for_export() or is_for_xla() or is_vectorized() or is_kept_off_the_gpu())
        and not (keras2_takes(arguments) and reason_in_keras2())
    )


def cudnn_when_differentiated(gpu_rnn: Function, standard_rnn: Function) -> Function:
    """A decorator for `lstm_with_backend_selection` and its GRU twin."""

    def decorate(stock: Function) -> Any:
        def run(*positional: Any, **named: Any) -> Any:
            arguments = dict(inspect.signature(stock).bind(*positional, **named).arguments)
            if _can_call_directly(arguments):
                return run_keras2(gpu_rnn, standard_rnn, arguments)
            return stock(**arguments)

        return tf_decorator.make_decorator(stock, run)

    return decorate
