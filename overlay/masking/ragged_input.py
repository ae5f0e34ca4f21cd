# Added by tfwheel, under the Apache License 2.0.
"""Keras 3's recurrent layers take no ragged input. This says what to give them."""

from __future__ import annotations

from typing import Any

ADVICE = """\
A recurrent layer cannot take a ragged tensor. Pad it, and pass its mask:
    layer(x.to_tensor(), mask=tf.sequence_mask(x.row_lengths()))
For token ids, pad before `Embedding(..., mask_zero=True)`, keeping 0 for the padding:
    ids = ids.to_tensor()"""


def refuse(layer: Any, sequences: Any) -> None:
    """A subclass with its own `call` may pad the input itself."""
    if hasattr(sequences, "row_lengths") and type(layer).call.__module__.startswith("keras."):
        raise ValueError(ADVICE)
