"""Plain gradients in special settings: per example, logged, and deterministic."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import device
import training_step
from keras_case import (
    MIXED,
    RIGHT_PADDED,
    assert_cudnn_gave,
    built,
    draw,
    keras,
    layers,
    on_the_slow_loop,
    with_gradients,
)
from other_process import in_new_process
from release import HAS_KERAS_3, VERSION

X = draw(*MIXED.shape, 2)
CELLS = ("LSTM", "GRU")


def per_example_gradients(layer, mask):
    def of_one(example):
        x, mask = (part[None] for part in example)
        return with_gradients(lambda: layer(x, mask=mask), layer.trainable_weights)[1]

    return of_one, (tf.constant(X), tf.constant(mask))


@pytest.mark.only_if(HAS_KERAS_3)
@pytest.mark.parametrize("cell", CELLS)
def test_vectorized_map_gives_per_example_gradients(cell):
    # The slow loop's values hold for every row that is not right-padded, and with zeros for all.
    for mask, zeros in ((RIGHT_PADDED, True), (MIXED[[2, 3, 4, 5, 6, 3, 4]], False)):
        layer = built(cell, return_sequences=True, zero_output_for_mask=zeros)
        of_one, batch = per_example_gradients(layer, mask)
        with on_the_slow_loop(layer):
            expected = [np.stack(part) for part in zip(*map(of_one, zip(*batch)))]
        assert_cudnn_gave(tf.vectorized_map(of_one, batch), expected)


def log_of_a_masked_fit(path):
    with Path(path).open("w") as log:
        os.dup2(log.fileno(), 2)
        stack = [layers.Embedding(5, 2, mask_zero=True), layers.GRU(3, return_sequences=True)]
        model = keras.Sequential([*stack, layers.LSTM(1)])
        device.compile_with_sgd(model, 0.1)
        model.fit(MIXED.astype("int32"), draw(len(MIXED), 1), batch_size=4, verbose=0)


def test_a_masked_fit_logs_no_failure(tmp_path):
    in_new_process(log_of_a_masked_fit, str(tmp_path / "log"), TF_CPP_MIN_LOG_LEVEL="0")
    log = (tmp_path / "log").read_text()
    assert "device:GPU:0" in log
    assert not re.search("type.inference failed", log, re.IGNORECASE)


def ops_of_a_training_step():
    """Each op that runs, with the device that the real kernel registry lets it be placed on."""
    if VERSION >= (2, 8):
        tf.config.experimental.enable_op_determinism()
        keras.utils.set_random_seed(0)
    found = set()
    for dtype in ("float16", "float32", "float64"):
        layer = built(return_sequences=True, go_backwards=True, dtype=dtype)
        step = tf.function(
            lambda x, mask, layer=layer: with_gradients(lambda: layer(x, mask=mask), [x]),
            [tf.TensorSpec([None, None, 2], dtype), tf.TensorSpec([None, None], tf.bool)],
            autograph=False,
        )
        batch = tf.constant(X.astype(dtype)), tf.constant(MIXED)
        found.update(training_step.ops_run_by(lambda step=step, batch=batch: step(*batch)))
    return found


def test_every_op_has_a_deterministic_gpu_kernel():
    """The simulated GPU would run any op, on its CPU kernel. So the ops themselves are judged."""
    placed = in_new_process(ops_of_a_training_step, **training_step.LOG_EACH_OP)
    ops = {op for op, _, _ in placed}
    assert {"CudnnRNNBackpropV3", "GatherV2"} <= ops
    assert not [op for op in ops if re.search("Segment|Scatter|Bincount|Sparse", op)]
    # Shapes are int32, and stay on the host.
    on_data = re.compile("T(params)?=DT_(HALF|FLOAT|DOUBLE|INT64|BOOL)")
    on_host = {op for op, details, kind in placed if kind != "GPU" and on_data.search(details)}
    assert {op for op in on_host if not op.startswith("_")} <= {"Identity", "Shape"}
