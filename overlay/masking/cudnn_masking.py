# Added by tfwheel, under the Apache License 2.0.
"""Runs an LSTM or a GRU on cuDNN under any mask, or chooses the slow loop where it must not.

Every Keras release gets this same file; patches/keras holds the few lines that call it.
"""

from __future__ import annotations

import inspect
import os
from importlib import import_module
from typing import Any, Callable, Sequence

import tensorflow as tf
from tensorflow.python.util import tf_decorator

from . import cudnn_trust
from .cudnn_compaction import Tensor
from .cudnn_gradients import register_gradients
from .masked_batch import Cudnn, MaskedBatch, Results, marks_whole_steps
from .tracing import is_saving

OPT_OUT = "TFWHEEL_ANY_MASK"

Function = Callable[..., Any]


def _reason_not_to_compact() -> str | None:
    if os.environ.get(OPT_OUT) == "0":
        return f"{OPT_OUT} is 0"
    return cudnn_trust.reason_to_distrust()


def reason_in_keras2() -> str | None:
    """Why only right-padded batches may reach cuDNN, if that is so."""
    # Keras 3 needs a TensorFlow that refuses cuDNN 8.8 and earlier. Keras 2 does not.
    if is_saving() or not tf.config.list_logical_devices("GPU"):
        return "a saved graph may be loaded beside a cuDNN that corrupts masked batches"
    return _reason_not_to_compact()


def _run(
    batch: MaskedBatch,
    reason_not_to_compact: Callable[[], str | None],
    as_stock: Callable[[], Results],
    cudnn: Cudnn,
    slow_loop: Callable[[], Results] | None,
) -> Any:
    """`as_stock` is stock's call of cuDNN. `slow_loop` is None if the user has forbidden it."""
    if tf.executing_eagerly() and batch.is_right_padded():
        return as_stock()
    reason = reason_not_to_compact()
    if reason is None:
        return batch.on_cudnn(cudnn)
    if slow_loop:
        return tf.cond(batch.is_right_padded(), as_stock, lambda: batch.from_slow_loop(slow_loop()))
    refusal = (
        "use_cudnn=True, but a batch with empty rows, left padding or gaps cannot run on cuDNN, "
        f"because {reason}. Pad on the right, or pass use_cudnn='auto'."
    )
    with tf.control_dependencies([tf.Assert(batch.is_right_padded(), [refusal])]):
        return as_stock()


def run_keras2(gpu_rnn: Function, standard_rnn: Function, arguments: dict[str, Any]) -> Any:
    """Takes the place of `gpu_lstm` or `gpu_gru`. `arguments` are those of its standard twin."""
    register_gradients()
    plain = {name: value for name, value in arguments.items() if name != "zero_output_for_mask"}
    inputs, mask, lengths = (arguments[name] for name in ("inputs", "mask", "sequence_lengths"))
    if mask is None and lengths is None:
        return gpu_rnn(**plain)
    if mask is None:  # A ragged batch, which is always batch-major.
        mask = tf.sequence_mask(lengths, tf.shape(inputs)[1])
    if not marks_whole_steps(mask, inputs, arguments["time_major"]):
        return standard_rnn(**arguments)

    names = [name for name in ("init_h", "init_c") if name in arguments]
    batch = MaskedBatch(
        inputs,
        [arguments[name] for name in names],
        mask,
        time_major=arguments["time_major"],
        go_backwards=arguments["go_backwards"],
        zero_output_for_mask=arguments["zero_output_for_mask"],
        return_sequences=arguments.get("return_sequences", True),
    )

    def grouped(flat: Sequence[Tensor]) -> Results:
        # After the states comes a code for the kernel that ran.
        return flat[0], flat[1], list(flat[2:])

    def cudnn(inputs: Tensor, states: Sequence[Tensor], mask: Tensor) -> Results:
        changes = dict(zip(names, states), inputs=inputs, mask=mask, go_backwards=False)
        return grouped(gpu_rnn(**{**plain, **changes}))

    last_output, outputs, final = _run(
        batch,
        reason_in_keras2,
        lambda: grouped(gpu_rnn(**{**plain, "mask": batch.mask})),
        cudnn,
        lambda: grouped(standard_rnn(**arguments)),
    )
    return (last_output, outputs, *final)


def keras2_takes(arguments: dict[str, Any]) -> bool:
    """Whether the batch is masked. Users' own copies of the first Keras 2 patches call this."""
    return arguments["mask"] is not None or arguments["sequence_lengths"] is not None


def replace_keras2_fallback(gpu_rnn: Function, standard_rnn: Function) -> Function:
    """A decorator that gives `gpu_lstm_with_fallback` or its GRU twin the body of `run_keras2`."""

    def decorate(stock: Function) -> Any:
        def run(*positional: Any, **named: Any) -> Any:
            arguments = inspect.signature(stock).bind(*positional, **named).arguments
            return run_keras2(gpu_rnn, standard_rnn, dict(arguments))

        # Its signature must stay that of the standard function, whose place it takes on a GPU.
        return tf_decorator.make_decorator(stock, run)

    return decorate


def suits_keras3(inputs: Tensor, mask: Tensor | None, options: dict[str, Any]) -> bool:
    """Whether cuDNN can take this call of the TensorFlow back end's `lstm` or `gru`."""
    options_suit = import_module("keras.src.backend.tensorflow.rnn").cudnn_ok(
        options["activation"],
        options["recurrent_activation"],
        options["unroll"],
        use_bias=options["bias"] is not None,
        reset_after=options.get("reset_after"),
    )
    return options_suit and (mask is None or marks_whole_steps(mask, inputs, time_major=False))


def keras3_batch(
    layer: Any, inputs: Tensor, states: Sequence[Tensor], mask: Tensor, options: dict[str, Any]
) -> MaskedBatch:
    return MaskedBatch(
        inputs,
        states,
        mask,
        time_major=False,
        go_backwards=options["go_backwards"],
        zero_output_for_mask=layer.zero_output_for_mask,
        return_sequences=options["return_sequences"],
    )


def run_keras3(layer: Any, stock_rnn: Function, slow_loop: Callable[[], Results]) -> Function:
    """Wraps the TensorFlow back end's `lstm` or `gru`."""

    def run(inputs: Tensor, *states_and_mask: Tensor, **options: Any) -> Any:
        *states, mask = states_and_mask
        if not suits_keras3(inputs, mask, options):
            raise NotImplementedError  # Keras's way to ask for the slow loop.
        register_gradients()
        if mask is None:
            return stock_rnn(inputs, *states, mask, **options)
        batch = keras3_batch(layer, inputs, states, mask, options)
        forwards = {**options, "go_backwards": False}
        return _run(
            batch,
            _reason_not_to_compact,
            lambda: stock_rnn(inputs, *states, batch.mask, **options),
            lambda inputs, states, mask: stock_rnn(inputs, *states, mask, **forwards),
            None if layer.use_cudnn is True else slow_loop,
        )

    return run
