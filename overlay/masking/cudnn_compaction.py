# Added by tfwheel, under the Apache License 2.0.
"""Moves each row's valid steps to its front, which is all that cuDNN takes, and moves them back.

Tensors are batch-major. Nothing here branches or reads a value on the host. A gather's usual
gradient adds with atomics, or is refused under op determinism, so each gather has its own.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

Tensor = Any


def or_zero(condition: Tensor, values: Tensor) -> Tensor:
    """Unlike a product, this also stops NaN."""
    return tf.where(condition, values, tf.zeros([], values.dtype))


def _take(steps: Tensor, positions: Tensor) -> Tensor:
    """`positions` count through the whole batch: batch_dims=1 would copy shapes to the host."""
    taken = tf.gather(tf.reshape(steps, [-1, tf.shape(steps)[2]]), positions)
    taken.set_shape(steps.shape)
    return taken


def _permute(steps: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
    def forward(steps: Tensor, order: Tensor, inverse: Tensor) -> Any:
        return _take(steps, order), lambda dy: (_permute(dy, inverse, order), None, None)

    return tf.custom_gradient(forward)(steps, order, inverse)


def _take_repeating(
    compacted: Tensor, latest: Tensor, mask: Tensor, filled: Tensor, order: Tensor, inverse: Tensor
) -> Any:
    def gradient(dy: Tensor) -> Any:
        # The repeats of a step lie between it and the next valid one, so their sum is the
        # difference of two running sums. float64 keeps that difference accurate.
        repeats = tf.cast(or_zero(tf.logical_not(mask), dy), tf.float64)
        after = or_zero(filled, _permute(tf.cumsum(repeats, 1, reverse=True), order, inverse))
        between = after - tf.pad(after[:, 1:], [[0, 0], [0, 1], [0, 0]])
        own = or_zero(filled, _permute(dy, order, inverse))
        return (own + tf.cast(between, dy.dtype), *[None] * 5)

    return _take(compacted, latest), gradient


class Compaction:
    """The permutation for one [rows, steps] mask. For a right-padded row it changes nothing."""

    def __init__(self, mask: Tensor) -> None:
        # int64, because TensorFlow keeps int32 tensors on the host.
        seen = tf.cumsum(tf.cast(mask, tf.int64), axis=1)
        step = tf.cumsum(tf.ones_like(seen), axis=1, exclusive=True)
        lengths = seen[:, -1:]
        row_start = tf.cumsum(step[:, -1:] + 1, axis=0, exclusive=True)
        destination = tf.where(mask, seen - 1, lengths + step - seen)
        source = tf.math.top_k(0 - destination, tf.shape(mask)[1]).indices

        self.mask = mask
        self.has_begun = seen > 0
        self.has_steps = lengths > 0
        self._filled = step < lengths
        # An empty row becomes one step of zeros, so that this works on stock's kernel too.
        self.compacted_mask = tf.logical_or(self._filled, tf.equal(step, 0))
        self._order = row_start + tf.cast(source, tf.int64)
        self._inverse = row_start + destination
        self._latest = row_start + tf.maximum(seen - 1, 0)

    def compact(self, steps: Tensor) -> Tensor:
        """The valid steps first, and then zeros."""
        return or_zero(self._filled[:, :, None], _permute(steps, self._order, self._inverse))

    def spread(self, compacted: Tensor, repeating_rows: Tensor | None = None) -> Tensor:
        """Puts each step back. A masked one holds 0, or in `repeating_rows` the last valid one."""
        mask = self.mask[:, :, None]
        if repeating_rows is None:
            return or_zero(mask, _permute(compacted, self._inverse, self._order))
        taken = tf.custom_gradient(_take_repeating)(
            compacted, self._latest, mask, self._filled[:, :, None], self._order, self._inverse
        )
        shown = tf.logical_or(self.mask, tf.logical_and(repeating_rows, self.has_begun))
        return or_zero(shown[:, :, None], taken)
