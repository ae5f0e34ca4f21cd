# Added by tfwheel, under the Apache License 2.0.
"""How Keras 3 treats a recurrent layer's `use_cudnn`, on any back end."""

from __future__ import annotations

import inspect
from typing import Any


def saved_use_cudnn(layer: Any) -> dict[str, bool]:
    """For the layer's config. Stock's constructor takes this, so stock opens the file too.

    True is left out, because it would stop the model on a CPU. A subclass that does not name the
    argument may pass it on by itself, and would then get it twice.
    """
    constructor = type(layer).__init__
    takes_it = "use_cudnn" in inspect.signature(constructor).parameters
    return {"use_cudnn": False} if takes_it and layer.use_cudnn is False else {}


def compiles_on_request(layer: Any) -> bool:
    """An LSTM or a GRU declines XLA only to keep cuDNN, which `jit_compile=True` gives up."""
    is_from_keras = type(layer).__module__.startswith("keras.")
    return is_from_keras and getattr(layer, "use_cudnn", True) is not True
