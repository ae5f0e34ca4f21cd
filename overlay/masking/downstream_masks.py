# Added by tfwheel, under the Apache License 2.0.
"""Fits a mask of [rows, steps] to what Keras 3 makes of a sequence, on any back end."""

from __future__ import annotations

from typing import Any

from keras.src import ops

Tensor = Any


def _same_leading_axes(mask: Tensor, values: Tensor) -> bool:
    return all(a in (None, 1, b) or b is None for a, b in zip(mask.shape, values.shape))


def _with_rank(mask: Tensor, rank: int) -> Tensor:
    while len(mask.shape) < rank:
        mask = ops.expand_dims(mask, -1)
    return mask


def for_loss(mask: Tensor, values: Tensor) -> Tensor:
    """None for a loss or a metric that scores whole sequences, as CTC does."""
    if mask is None or not hasattr(mask, "shape") or not hasattr(values, "shape"):
        return mask
    extra_axes = len(values.shape) - len(mask.shape)
    if extra_axes == -1 and mask.shape[-1] == 1:
        return mask  # Keras squeezes this one.
    if extra_axes < 0 or not _same_leading_axes(mask, values):
        return None
    return (
        mask if extra_axes == 1 and values.shape[-1] == 1 else _with_rank(mask, len(values.shape))
    )


def for_softmax(mask: Tensor, inputs: Tensor, axis: Any) -> Tensor:
    """For the mask that came attached to `inputs`. None if the softmax stays within each step."""
    rank, mask_rank = len(inputs.shape), len(mask.shape)
    axes = axis if isinstance(axis, (list, tuple)) else [axis]
    if mask_rank < rank and all(each % rank >= mask_rank for each in axes):
        return None
    return _with_rank(mask, rank)


def for_inner_layer(mask: Tensor, inputs: Tensor, layer: Any) -> Tensor:
    """None where one of Keras's layers would read a step's flag as a mask along its own axis."""
    if mask is None or len(mask.shape) > 2 or not type(layer).__module__.startswith("keras."):
        return mask
    return None if len(inputs.shape) > 3 or type(layer).__name__ == "Softmax" else mask


def for_time_distributed(mask: Tensor, outputs: Tensor) -> Tensor:
    """Where the inner layer has summed up a sequence, a step counts if any part of it did."""
    if mask is None or len(mask.shape) <= 2:
        return mask
    if len(outputs.shape) >= len(mask.shape) + 1 and _same_leading_axes(mask, outputs):
        return mask
    return ops.any(mask, axis=tuple(range(2, len(mask.shape))))
