"""What differs between the TensorFlow releases under test."""

import os
from importlib import metadata

import tensorflow as tf

VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])
# What cuda_dnn.cc was compiled against. `tfwheel verify` says; the default is the base release's.
CUDNN_MAJOR, CUDNN_MINOR = map(int, os.environ.get("TFWHEEL_COMPILED_CUDNN", "8.6").split("."))
RECOMPILES_CUDA_DNN = tf.__version__ == "2.14.1"
# The fault that tensorflow/0005 fixes came with 2.4.
RUNS_PROJECTION = RECOMPILES_CUDA_DNN or VERSION <= (2, 3)
# Later releases abort in the ops that convert params; see ports/0006.
STOCK_CONVERTS_PARAMS = VERSION < (2, 16)
HAS_BFLOAT16 = VERSION >= (2, 13)
HAS_KERAS_WHEEL = VERSION >= (2, 6)
# From 2.16, `tfwheel verify` runs the Keras tests a second time, with tf_keras as tf.keras.
USES_TF_KERAS = os.environ.get("TF_USE_LEGACY_KERAS") == "1"
HAS_KERAS_3 = VERSION >= (2, 16) and not USES_TF_KERAS
KERAS_3_MINOR = int(metadata.version("keras").split(".")[1]) if HAS_KERAS_3 else 0
NAME = f"{tf.__version__} {KERAS_3_MINOR} {USES_TF_KERAS}"
# Before 2.8, Keras keeps ragged batches off cuDNN, and Keras 3 does not take them.
RUNS_RAGGED = VERSION >= (2, 8) and not HAS_KERAS_3
DTYPES = ["bfloat16"] * HAS_BFLOAT16 + ["float16", "float32", "float64"]


def cudnn_code(major, minor, patch=0):
    """A value for SIMGPU_CUDNN_VERSION."""
    return str(major * (10000 if major >= 9 else 1000) + minor * 100 + patch)


def use_full_precision():
    if VERSION >= (2, 4):
        tf.config.experimental.enable_tensor_float_32_execution(False)
