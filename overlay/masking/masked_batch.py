# Added by tfwheel, under the Apache License 2.0.
"""What an LSTM or a GRU gives for a masked batch on a GPU, on cuDNN or on the slow loop.

The two differ at masked steps: cuDNN shows 0, and the slow loop repeats the last output. So that
a row never depends on its batch mates, the row decides and not the route. A right-padded row shows
what cuDNN would, as on stock. Any other row shows what the slow loop would.
"""

from __future__ import annotations

from typing import Any, Callable, List, Sequence, Tuple

import tensorflow as tf

from .cudnn_compaction import Compaction, Tensor, or_zero

# The last output, all outputs, and the final states. What follows the states is passed on.
Results = Tuple[Tensor, Tensor, List[Tensor]]
# Runs forwards over inputs, from initial states, under a right-padded mask with no empty row.
Cudnn = Callable[[Tensor, Sequence[Tensor], Tensor], Results]


def marks_whole_steps(mask: Tensor, inputs: Tensor, time_major: bool) -> bool:
    """False if the shapes show that the mask is of another kind, or is wrong."""
    shape = tf.convert_to_tensor(mask).shape
    if not (shape.rank == 2 or (shape.rank == 3 and shape[2] == 1)):
        return False
    rows, steps = zip(shape[:2], inputs.shape[:2])
    if time_major:
        rows, steps = steps, rows
    return (None in rows or rows[0] in (1, rows[1])) and (None in steps or steps[0] >= steps[1])


class MaskedBatch:
    """One call's tensors and options. Arguments and results are in the caller's layout."""

    def __init__(
        self,
        inputs: Tensor,
        states: Sequence[Tensor],
        mask: Tensor,
        *,
        time_major: bool,
        go_backwards: bool,
        zero_output_for_mask: bool,
        return_sequences: bool,
    ) -> None:
        self._states, self._time_major, self._go_backwards = states, time_major, go_backwards
        self._zero_output_for_mask, self._return_sequences = zero_output_for_mask, return_sequences
        self._inputs = self._swap(inputs)

        mask = tf.cast(mask, tf.bool)
        self._has_feature_axis = mask.shape.rank == 3
        self._mask = self._fit(self._swap(tf.squeeze(mask, 2) if self._has_feature_axis else mask))

    @property
    def mask(self) -> Tensor:
        """Boolean, in the shape of the inputs' first two axes."""
        return self._swap(self._mask)

    def is_right_padded(self) -> Tensor:
        """Whether cuDNN can take the batch as it is."""
        return tf.reduce_all(self._right_padded_rows())

    def on_cudnn(self, cudnn: Cudnn) -> Results:
        """Calls `cudnn` once, whatever the mask."""
        inputs, mask = self._inputs, self._mask
        if self._go_backwards:
            inputs, mask = tf.reverse(inputs, [1]), tf.reverse(mask, [1])
        rows = Compaction(mask)
        _, outputs, final = cudnn(
            self._swap(rows.compact(inputs)),
            [or_zero(rows.has_steps, state) for state in self._states],
            self._swap(rows.compacted_mask),
        )

        shows_last = rows.has_steps
        if self._zero_output_for_mask:
            shows_last = tf.logical_or(self._right_padded_rows(), mask[:, -1:])
        last_output = or_zero(shows_last, final[0])
        if self._return_sequences:
            repeating = None if self._zero_output_for_mask else ~self._right_padded_rows()
            outputs = rows.spread(self._swap(outputs), repeating)
            outputs.set_shape(inputs.shape[:2].concatenate(self._states[0].shape[1:]))
        else:
            outputs = tf.expand_dims(last_output, 1)
        states = [tf.where(rows.has_steps, *pair) for pair in zip(final, self._states)]
        return last_output, self._swap(outputs), [*states, *final[len(states) :]]

    def from_slow_loop(self, results: Results) -> Results:
        """The slow loop's results, with the right-padded rows as cuDNN shows them."""
        last_output, outputs, final = results
        if not self._go_backwards:  # Backwards the padding comes first, and both show 0.
            right_padded = self._right_padded_rows()
            last_output = tf.where(right_padded, final[0], last_output)
            if self._return_sequences:
                shown = tf.logical_or(self._mask, tf.logical_not(right_padded))
                outputs = or_zero(self._swap(shown)[:, :, None], outputs)
        return last_output, outputs, list(final)

    def _right_padded_rows(self) -> Tensor:
        in_order = self._mask
        if not self._has_feature_axis:  # Stock sends no padding of that form to cuDNN.
            never_resumes = tf.logical_or(self._mask[:, :-1], tf.logical_not(self._mask[:, 1:]))
            in_order = tf.concat([self._mask[:, :1], never_resumes], axis=1)
        return tf.reduce_all(in_order, axis=1, keepdims=True)

    def _swap(self, tensor: Tensor) -> Tensor:
        """Between the caller's layout and batch-major, either way."""
        return tf.transpose(tensor, [1, 0, 2][: tensor.shape.rank]) if self._time_major else tensor

    def _fit(self, mask: Tensor) -> Any:
        """As in the slow loop, one row serves all, spare steps are unread, and too few fail."""
        if mask.shape.is_fully_defined() and mask.shape == self._inputs.shape[:2]:
            return mask
        shape = tf.shape(self._inputs)[:2]
        if mask.shape[1] is None or mask.shape[1] != self._inputs.shape[1]:
            steps = shape[1]
            first = tf.shape(mask)[1] - steps if self._go_backwards else 0
            mask = tf.slice(mask, [0, first], [-1, steps], name="mask_for_each_input_step")
        mask = tf.broadcast_to(mask, shape)
        mask.set_shape(self._inputs.shape[:2])
        return mask
