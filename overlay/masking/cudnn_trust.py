# Added by tfwheel, under the Apache License 2.0.
"""Whether the loaded cuDNN may be given batches that stock Keras keeps from it."""

from __future__ import annotations

import ctypes
import functools
import logging
import os
import sys

import tensorflow as tf

# 8.1.0 to 8.9.0: https://github.com/tensorflow/tensorflow/issues/60192
CORRUPTING_CUDNN = range(8100, 8901)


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
def reason_to_distrust() -> str | None:
    """Why the loaded cuDNN is not trusted, or None if it is. The first call logs the reason."""
    version = loaded_cudnn_version()
    if version is None:
        reason = "the loaded cuDNN's version is unknown"
    elif version in CORRUPTING_CUDNN:
        name = f"{version // 1000}.{version // 100 % 10}.{version % 100}"
        reason = f"the loaded cuDNN, {name}, can corrupt masked batches. 8.9.1 and later do not"
    else:
        return None
    logging.getLogger("tensorflow").warning(
        "Batches with empty rows, left padding or gaps stay on Keras's slow loop, because %s. "
        "Run tf-rnn-doctor for the remedy.",
        reason,
    )
    return reason
