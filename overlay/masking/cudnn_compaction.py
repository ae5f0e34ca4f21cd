# Added by tfwheel, under the Apache License 2.0.
"""Moves each row's valid steps to its front, which is all that cuDNN takes, and moves them back.

Tensors are batch-major. Nothing here branches or reads a value on the host. A gather's usual
gradient adds with atomics, or is refused under op determinism, so each gather has its own.
"""

from __future__ import annotations

import functools
import threading
from contextlib import contextmanager
from typing import Any, Callable, Iterator, NamedTuple

import tensorflow as tf

Tensor = Any
_tracing = threading.local()


@contextmanager
def usual_gradients() -> Iterator[None]:
    """For a graph that is saved, or a branch, where gradients of our own are not safe."""
    _tracing.usual_gradients = True
    try:
        yield
    finally:
        _tracing.usual_gradients = False


def _call(with_gradient: Callable[..., Any], *tensors: Tensor) -> Tensor:
    if getattr(_tracing, "usual_gradients", False):
        return with_gradient(*tensors)[0]
    return tf.custom_gradient(with_gradient)(*tensors)


def or_zero(condition: Tensor, values: Tensor) -> Tensor:
    """Unlike a product, this also stops NaN."""
    return tf.where(condition, values, tf.zeros([], values.dtype))


def _take(steps: Tensor, positions: Tensor) -> Tensor:
    """`positions` count through the whole batch: batch_dims=1 would copy shapes to the host."""
    taken = tf.gather(tf.reshape(steps, [-1, steps.shape[2] or tf.shape(steps)[2]]), positions)
    taken.set_shape(steps.shape)
    return taken


def _permute(steps: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
    def forward(steps: Tensor, order: Tensor, inverse: Tensor) -> Any:
        return _take(steps, order), lambda dy: (_permute(dy, inverse, order), None, None)

    return _call(forward, steps, order, inverse)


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


class _Layout(NamedTuple):
    """Each is [rows, steps]. Positions count through the whole batch."""

    has_begun: Tensor
    filled: Tensor
    compacted_mask: Tensor
    order: Tensor
    inverse: Tensor
    latest: Tensor


def _lay_out(mask: Tensor) -> tuple[_Layout, Tensor]:
    """Also whether each row has a valid step."""
    # int64, because TensorFlow keeps int32 tensors on the host.
    seen = tf.cumsum(tf.cast(mask, tf.int64), axis=1)
    step = tf.cumsum(tf.ones_like(seen), axis=1, exclusive=True)
    lengths = seen[:, -1:]
    row_start = tf.cumsum(step[:, -1:] + 1, axis=0, exclusive=True)
    destination = tf.where(mask, seen - 1, lengths + step - seen)
    source = tf.math.top_k(0 - destination, tf.shape(mask)[1]).indices
    filled = step < lengths
    layout = _Layout(
        has_begun=seen > 0,
        filled=filled,
        # An empty row becomes one step of zeros, so that this works on stock's kernel too.
        compacted_mask=tf.logical_or(filled, tf.equal(step, 0)),
        order=row_start + tf.cast(source, tf.int64),
        inverse=row_start + destination,
        latest=row_start + tf.maximum(seen - 1, 0),
    )
    return layout, lengths > 0


@functools.lru_cache(maxsize=None)
def _traced_once() -> Any:
    """Tracing these ops for every layer would double the time that a model takes to trace."""
    return tf.function(_lay_out, [tf.TensorSpec([None, None], tf.bool)], autograph=False)


class Compaction:
    """The permutation for one [rows, steps] mask. For a right-padded row it changes nothing."""

    def __init__(self, mask: Tensor) -> None:
        self._mask = mask
        self._layout, self.has_steps = _traced_once()(mask)
        for part in self._layout:
            part.set_shape(mask.shape)
        self.has_steps.set_shape([mask.shape[0], 1])
        self.compacted_mask = self._layout.compacted_mask
        self._filled = tf.expand_dims(self._layout.filled, 2)

    def compact(self, steps: Tensor) -> Tensor:
        """The valid steps first, and then zeros."""
        return or_zero(self._filled, _permute(steps, self._layout.order, self._layout.inverse))

    def spread(self, compacted: Tensor, repeating_rows: Tensor | None = None) -> Tensor:
        """Puts each step back. A masked one holds 0, or in `repeating_rows` the last valid one."""
        layout, mask = self._layout, tf.expand_dims(self._mask, 2)
        if repeating_rows is None:
            return or_zero(mask, _permute(compacted, layout.inverse, layout.order))
        positions = layout.latest, mask, self._filled, layout.order, layout.inverse
        taken = _call(_take_repeating, compacted, *positions)
        shown = tf.logical_or(self._mask, tf.logical_and(repeating_rows, layout.has_begun))
        return or_zero(tf.expand_dims(shown, 2), taken)
