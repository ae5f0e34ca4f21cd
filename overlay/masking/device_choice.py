# Added by tfwheel, under the Apache License 2.0.
"""Lets a model that Keras 3 exports beside a GPU run without one, and lets XLA compile it."""

from __future__ import annotations

import functools
from typing import Any, Callable

import tensorflow as tf
from tensorflow.python.ops import cond_v2

from .cudnn_compaction import usual_gradients
from .cudnn_masking import Function, keras3_batch, suits_keras3
from .masked_batch import Results
from .plain_cells import Tensor, Weights
from .portable_loop import run_loop
from .tracing import has_tangents, is_for_export, is_for_xla, is_kept_off_the_gpu

LOOP, CUDNN = 0, 1


@functools.lru_cache(maxsize=None)
def _branch_number_on(device: str) -> Any:
    """Two twins of one function. Grappler swaps in the one for the device that calls it."""
    attributes = {"api_implements": "tfwheel_rnn_branch", "api_preferred_device": device}

    def rnn_branch() -> Tensor:
        return tf.constant(CUDNN if device == "GPU" else LOOP)

    twin = tf.function(rnn_branch, autograph=False, experimental_attributes=attributes)
    return twin.get_concrete_function()


def _by_device(loop: Callable[[], Results], cudnn: Callable[[], Results]) -> Any:
    """Unlike `execute_fn_for_device`'s op, the branch number is one that tf2onnx can fold."""

    def stateful_loop() -> Results:
        # Grappler folds only a stateful Case.
        tf.raw_ops.Assert(condition=True, data=[0])
        return loop()

    def exportable_cudnn() -> Results:
        with usual_gradients():
            return cudnn()

    _branch_number_on("GPU").add_to_graph()
    number = _branch_number_on("CPU")()
    # Lowered, both branches would be placed, and a CPU has no place for cuDNN's op.
    return cond_v2.indexed_case(number, [stateful_loop, exportable_cudnn], "by_device", False)


def anywhere(layer: Any, on_cudnn: Function, slow_loop: Callable[[], Results]) -> Function:
    """Wraps a function that is called as the TensorFlow back end's `lstm` or `gru` is."""

    def run(inputs: Tensor, *states_and_mask: Tensor, **options: Any) -> Any:
        *states, mask = states_and_mask
        if tf.executing_eagerly() or not suits_keras3(inputs, mask, options):
            return on_cudnn(inputs, *states_and_mask, **options)

        def batch() -> Any:
            return keras3_batch(layer, inputs, states, mask, options)

        if is_for_xla() and layer.use_cudnn is not True:
            # On a GPU, compiling must not change what a right-padded row shows.
            as_is = mask is None or is_kept_off_the_gpu()
            return slow_loop() if as_is else batch().from_slow_loop(slow_loop())

        # A graph that only runs here is quicker to trace and to differentiate without a branch.
        if not is_for_export():
            return on_cudnn(inputs, *states_and_mask, **options)

        # Read here, or the Case would be placed with the variables and not with the layer.
        weights = Weights(*(tf.convert_to_tensor(options[name]) for name in Weights._fields))
        options.update(weights._asdict())
        if has_tangents([inputs, *states, *weights]):  # Forward mode cannot follow a new Case.
            return on_cudnn(inputs, *states_and_mask, **options)
        return _by_device(
            lambda: run_loop(
                inputs,
                states,
                None if mask is None else batch().mask,
                weights,
                go_backwards=options["go_backwards"],
                zero_output_for_mask=layer.zero_output_for_mask,
                return_sequences=options["return_sequences"],
            ),
            lambda: on_cudnn(inputs, *states_and_mask, **options),
        )

    return run
