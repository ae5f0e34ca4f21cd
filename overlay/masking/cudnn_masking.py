# Added by tfwheel, under the Apache License 2.0.
"""Runs an LSTM or a GRU on cuDNN under any mask.

cuDNN knows only a length for each row. So each row's valid steps are moved to its front, and the
outputs are moved back afterwards. A batch that stock Keras sends to cuDNN goes there unchanged.

Every Keras release gets this same file; patches/keras holds the few lines that call it.
"""

from __future__ import annotations

import ctypes
import functools
import logging
import os
import sys
from typing import Any, Callable, Sequence

import tensorflow as tf

OPT_OUT = "TFWHEEL_ANY_MASK"
# 8.1.0 to 8.9.0: https://github.com/tensorflow/tensorflow/issues/60192
CORRUPTING_CUDNN = range(8100, 8901)

Tensor = Any


def loaded_cudnn_version() -> int | None:
    """As cudnnGetVersion gives it. TensorFlow loads the library when it lists the GPUs."""
    build = tf.sysconfig.get_build_info()
    try:
        if sys.platform == "win32":
            library = ctypes.CDLL(build["cudnn_dll_name"])
        else:
            # 2.22 no longer records its cuDNN.
            library = ctypes.CDLL(f"libcudnn.so.{build.get('cudnn_version', 9)}", os.RTLD_NOLOAD)
        return int(library.cudnnGetVersion())
    except (OSError, KeyError, AttributeError):
        return None


@functools.lru_cache(maxsize=None)
def _cudnn_is_trusted() -> bool:
    version = loaded_cudnn_version()
    if version is None:
        reason = "the loaded cuDNN's version is unknown"
    elif version in CORRUPTING_CUDNN:
        name = f"{version // 1000}.{version // 100 % 10}.{version % 100}"
        reason = f"the loaded cuDNN, {name}, can corrupt masked batches. 8.9.1 and later do not"
    else:
        return True
    logging.getLogger("tensorflow").warning(
        "Batches with empty rows, left padding or gaps stay on Keras's slow loop, because %s. "
        "Run tf-rnn-doctor for the remedy.",
        reason,
    )
    return False


def _is_saving() -> bool:
    context = sys.modules.get("tensorflow.python.saved_model.save_context")
    if context is not None:
        return bool(context.in_save_context())
    # TensorFlow 2.3 keeps no record of it.
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "tensorflow.python.saved_model.save":
        frame = frame.f_back
    return frame is not None


def _may_reroute() -> bool:
    # Eager calls keep the slow loop, which has second-order and forward-mode gradients. A
    # SavedModel may be loaded beside any cuDNN.
    if tf.executing_eagerly() or _is_saving() or os.environ.get(OPT_OUT) == "0":
        return False
    return _cudnn_is_trusted()


def _has_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def _marks_whole_steps(mask: Tensor) -> bool:
    shape = tf.convert_to_tensor(mask).shape
    return bool(shape.rank == 2 or (shape.rank == 3 and shape[2] == 1))


def _swap(tensor: Tensor) -> Tensor:
    return tf.transpose(tensor, [1, 0, 2][: tensor.shape.rank])


def _or_zero(condition: Tensor, values: Tensor) -> Tensor:
    return tf.where(condition, values, tf.zeros([], values.dtype))


def _normalize(mask: Tensor, inputs: Tensor, time_major: bool) -> tuple[Tensor, Tensor]:
    """The mask in the shape of the inputs' first two axes, and whether stock's cuDNN takes it."""
    mask = tf.cast(mask, tf.bool)
    had_feature_axis = mask.shape.rank == 3
    mask = tf.broadcast_to(mask[:, :, 0] if had_feature_axis else mask, tf.shape(inputs)[:2])
    if had_feature_axis:
        return mask, tf.reduce_all(mask)
    rows = _swap(mask) if time_major else mask
    never_resumes = tf.reduce_all(tf.logical_or(rows[:, :-1], tf.logical_not(rows[:, 1:])))
    return mask, tf.logical_and(never_resumes, tf.reduce_all(rows[:, :1]))


def _run_compacted(
    cudnn: Callable[[Tensor, list[Tensor], Tensor], tuple[Tensor, Sequence[Tensor]]],
    inputs: Tensor,
    states: Sequence[Tensor],
    mask: Tensor,
    *,
    go_backwards: bool,
    zero_output_for_mask: bool,
    return_sequences: bool,
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The slow loop's last output, outputs and final states, for a batch-major batch."""
    if go_backwards:
        inputs, mask = tf.reverse(inputs, [1]), tf.reverse(mask, [1])
    # int64, because TensorFlow keeps int32 tensors on the host.
    seen = tf.cumsum(tf.cast(mask, tf.int64), axis=1)
    rank = tf.cumsum(tf.ones_like(seen), axis=1)
    lengths, steps = seen[:, -1:], rank[:, -1:]
    filled, has_steps = rank <= lengths, lengths > 0

    source = tf.minimum(tf.searchsorted(seen, rank, out_type=tf.int64), steps - 1)
    compacted = _or_zero(filled[:, :, None], tf.gather(inputs, source, batch_dims=1))
    compacted.set_shape(inputs.shape)
    # An empty row becomes one step of zeros, so that this works on stock's kernel too.
    outputs, final = cudnn(
        compacted,
        [_or_zero(has_steps, state) for state in states],
        tf.logical_or(filled, tf.equal(rank, 1)),
    )

    shown = mask if zero_output_for_mask else seen > 0
    last_output = _or_zero(shown[:, -1:], final[0])
    if return_sequences:
        outputs = tf.gather(outputs, tf.maximum(seen - 1, 0), batch_dims=1)
        outputs = _or_zero(shown[:, :, None], outputs)
        outputs.set_shape(inputs.shape[:2].concatenate(states[0].shape[1:]))
    else:
        outputs = last_output[:, None]
    return last_output, outputs, [tf.where(has_steps, *pair) for pair in zip(final, states)]


def keras2_takes(arguments: dict[str, Any]) -> bool:
    """Whether `run_keras2` has anything to add to stock's choice for these arguments."""
    mask = arguments["mask"]
    masked = arguments["sequence_lengths"] is not None if mask is None else _marks_whole_steps(mask)
    return masked and _has_gpu() and not _is_saving()


def run_keras2(on_cudnn: Callable[..., Any], slow_loop: Callable[..., Any], arguments: Any) -> Any:
    """Chooses between Keras 2's `gpu_lstm` and `standard_lstm`, or their GRU twins."""
    arguments = dict(arguments)
    plain = {name: value for name, value in arguments.items() if name != "zero_output_for_mask"}
    if not keras2_takes(arguments):
        return on_cudnn(**plain)
    inputs, mask, time_major = arguments["inputs"], arguments["mask"], arguments["time_major"]
    if mask is None:  # A ragged batch, which is always batch-major.
        suits_cudnn = tf.reduce_all(arguments["sequence_lengths"] > 0)
    else:
        mask, suits_cudnn = _normalize(mask, inputs, time_major)
    names = [name for name in ("init_h", "init_c") if name in arguments]
    extra = []

    def cudnn(compacted: Tensor, states: list[Tensor], filled: Tensor) -> tuple[Tensor, Any]:
        changes = {"inputs": compacted, "mask": filled, "sequence_lengths": None}
        changes.update(zip(names, states), time_major=False, go_backwards=False)
        _, outputs, *final, runtime = on_cudnn(**{**plain, **changes})
        extra.append(runtime)
        return outputs, final

    def rerouted() -> Any:
        if mask is None:
            rows = tf.sequence_mask(arguments["sequence_lengths"], tf.shape(inputs)[1])
        else:
            rows = _swap(mask) if time_major else mask
        last_output, outputs, final = _run_compacted(
            cudnn,
            _swap(inputs) if time_major else inputs,
            [arguments[name] for name in names],
            rows,
            go_backwards=arguments["go_backwards"],
            zero_output_for_mask=arguments["zero_output_for_mask"],
            return_sequences=arguments.get("return_sequences", True),
        )
        return (last_output, _swap(outputs) if time_major else outputs, *final, extra.pop())

    otherwise = rerouted if _may_reroute() else lambda: slow_loop(**arguments)
    return tf.cond(suits_cudnn, lambda: on_cudnn(**{**plain, "mask": mask}), otherwise)


def run_keras3(layer: Any, on_cudnn: Callable[..., Any], slow_loop: Callable[[], Any]) -> Any:
    """Wraps the TensorFlow back end's `lstm` or `gru`, for a call that has a mask."""

    def run(inputs: Tensor, *states_and_mask: Tensor, **options: Any) -> Any:
        *states, mask = states_and_mask
        if not _has_gpu() or not _marks_whole_steps(mask):
            raise NotImplementedError  # Keras's way to ask for the slow loop.
        mask, suits_cudnn = _normalize(mask, inputs, time_major=False)

        def cudnn(compacted: Tensor, states: list[Tensor], filled: Tensor) -> Any:
            return on_cudnn(compacted, *states, filled, **{**options, "go_backwards": False})[1:]

        def rerouted() -> Any:
            return _run_compacted(
                cudnn,
                inputs,
                states,
                mask,
                go_backwards=options["go_backwards"],
                zero_output_for_mask=layer.zero_output_for_mask,
                return_sequences=options["return_sequences"],
            )

        def slow() -> Any:
            last_output, outputs, final = slow_loop()
            return last_output, outputs, list(final)

        otherwise = rerouted if _may_reroute() else slow
        return tf.cond(suits_cudnn, lambda: on_cudnn(inputs, *states, mask, **options), otherwise)

    return run
