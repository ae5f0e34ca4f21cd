# Added by tfwheel, under the Apache License 2.0.
"""The slow loop's values, in ops that TFLite and ONNX both have for a batch of unknown size."""

from __future__ import annotations

from typing import Any, Sequence

import tensorflow as tf
from tensorflow.python.ops import list_ops

from .masked_batch import Results
from .plain_cells import Tensor, Weights, step


def run_loop(
    inputs: Tensor,
    states: Sequence[Tensor],
    mask: Tensor | None,
    weights: Weights,
    *,
    go_backwards: bool,
    zero_output_for_mask: bool,
    return_sequences: bool,
) -> Results:
    """Batch-major. `mask` is boolean, in the shape of the inputs' first two axes."""
    steps = tf.shape(inputs)[1]

    def advance(done: Tensor, states: list[Tensor], shown: Tensor, lists: list[Tensor]) -> Any:
        t = steps - 1 - done if go_backwards else done
        stepped = step(tf.gather(inputs, t, axis=1), states, weights)
        output = stepped[0]
        if mask is not None:
            valid = tf.expand_dims(tf.gather(mask, t, axis=1), 1)
            output = tf.where(valid, output, blank if zero_output_for_mask else shown)
            stepped = [tf.where(valid, *pair) for pair in zip(stepped, states)]
        for tensor in (*stepped, output):
            tensor.set_shape(blank.shape)
        lists = [list_ops.tensor_list_set_item(each, done, output) for each in lists]
        return done + 1, stepped, output, lists

    blank = tf.zeros_like(states[0])
    # TFLite refuses a TensorArray, which does not pass on the batch size that it finds as it runs.
    shape = tf.shape(blank)
    lists = [list_ops.tensor_list_reserve(shape, steps, blank.dtype)] if return_sequences else []
    start = (0, list(states), blank, lists)
    _, final, last_output, lists = tf.while_loop(lambda done, *_: done < steps, advance, start)
    if not return_sequences:
        return last_output, tf.expand_dims(last_output, 1), final
    stacked = list_ops.tensor_list_stack(lists[0], blank.dtype, inputs.shape[1] or -1, shape)
    outputs = tf.transpose(stacked, [1, 0, 2])
    outputs.set_shape(inputs.shape[:2].concatenate(blank.shape[1:]))
    return last_output, outputs, final
