# Added by tfwheel, under the Apache License 2.0.
"""Treats a batch with no steps as a batch of empty rows. cuDNN and the slow loop both need one."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

Tensor = Any
HIGHEST_PADDED_RANK = 6  # Of TensorFlow's Pad op.


class AtLeastOneStep:
    """Gives `inputs` and `mask` one step of padding if they have none, without a branch.

    Where the number of steps is known and is not 0, this adds no op.
    """

    def __init__(self, inputs: Any, mask: Any, time_major: bool = False) -> None:
        self.inputs, self.mask = inputs, mask
        self._axis = axis = 0 if time_major else 1
        self._steps: Tensor = None
        parts = tf.nest.flatten(inputs)
        if not all(map(_can_pad, parts)) or parts[0].shape[axis]:
            return
        self._known_steps, self._steps = parts[0].shape[axis], tf.shape(parts[0])[axis]
        missing = tf.maximum(1 - self._steps, 0)

        def pad(tensor: Tensor) -> Tensor:
            widths = [[0, missing if n == axis else 0] for n in range(tensor.shape.rank)]
            return self._with_steps(tf.pad(tensor, widths), tensor, None)

        def pad_mask(mask: Tensor) -> Tensor:
            # Some releases pad booleans only on the CPU.
            mask = tf.convert_to_tensor(mask)
            if mask.shape.rank is None or mask.shape.rank < 2:
                return mask
            return tf.cast(pad(tf.cast(mask, tf.float32)), tf.bool)

        self.inputs = tf.nest.map_structure(pad, inputs)
        self.mask = tf.nest.map_structure(lambda m: m if m is None else pad_mask(m), mask)

    def undo(self, last_output: Any, outputs: Any, states: Any, initial_states: Any) -> Any:
        """The layer's results for the inputs as they were given."""
        if self._steps is None:
            return last_output, outputs, states

        def unless_padded(value: Any, otherwise: Any) -> Any:
            if not isinstance(value, tf.Tensor):
                return value
            kept = tf.where(self._steps > 0, value, tf.cast(otherwise, value.dtype))
            kept.set_shape(value.shape)
            return kept

        def trim(tensor: Tensor) -> Tensor:
            axes = range(tensor.shape.rank)
            # Without return_sequences there is one step here, however many came in.
            steps = tf.minimum(self._steps, tf.shape(tensor)[self._axis])
            sizes = [steps if n == self._axis else -1 for n in axes]
            trimmed = tf.slice(tensor, [0] * len(axes), sizes)
            return self._with_steps(trimmed, tensor, self._known_steps)

        if all(mask is None for mask in tf.nest.flatten(self.mask)):  # Nothing hid the new step.
            last_output = tf.nest.map_structure(lambda x: unless_padded(x, 0), last_output)
            pairs = zip(tf.nest.flatten(states), tf.nest.flatten(initial_states))
            states = tf.nest.pack_sequence_as(states, [unless_padded(*pair) for pair in pairs])
        return last_output, tf.nest.map_structure(trim, outputs), states

    def _with_steps(self, tensor: Tensor, like: Tensor, steps: int | None) -> Tensor:
        shape = like.shape.as_list()
        shape[self._axis] = steps
        tensor.set_shape(shape)
        return tensor


def _can_pad(tensor: Any) -> bool:
    return isinstance(tensor, tf.Tensor) and 3 <= (tensor.shape.rank or 0) <= HIGHEST_PADDED_RANK
