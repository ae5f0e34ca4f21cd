"""What worked on stock Keras gives the same on ours."""

import collections
import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from keras_case import (
    MIXED,
    RIGHT_PADDED,
    STOCK_SPLITS_GRU_STATE,
    as_arrays,
    assert_cudnn_gave,
    built,
    draw,
    keras,
    layers,
    seeded,
    with_gradients,
)
from other_process import in_new_process, on_stock
from release import HAS_KERAS_3, KERAS_3_MINOR

X = draw(*MIXED.shape, 2)
CELLS = ("LSTM", "GRU")


def eager_and_traced(mask, **options):
    results = []
    for cell in CELLS:
        with_state = not (cell == "GRU" and STOCK_SPLITS_GRU_STATE)
        layer = built(cell, return_sequences=True, return_state=with_state, **options)

        def run(x, mask, layer=layer):
            return with_gradients(lambda: layer(x, mask=mask), [x, *layer.trainable_weights])

        batch = tf.constant(X), None if mask is None else tf.constant(mask)
        results += [run(*batch), tf.function(run, autograph=False)(*batch)]
    return as_arrays(results)


def batches_that_stock_runs_on_cudnn():
    return [
        eager_and_traced(None),
        eager_and_traced(RIGHT_PADDED),
        eager_and_traced(RIGHT_PADDED, go_backwards=True),
        eager_and_traced(RIGHT_PADDED, zero_output_for_mask=True),
    ]


def test_batches_that_stock_ran_on_cudnn_are_bit_identical():
    function = batches_that_stock_runs_on_cudnn
    np.testing.assert_equal(function(), on_stock(function))


def without_a_gpu():
    os.environ.update(CUDA_VISIBLE_DEVICES="", SIMGPU_DEVICE_COUNT="0")
    assert not tf.config.list_physical_devices("GPU")
    results = [eager_and_traced(MIXED), eager_and_traced(RIGHT_PADDED)]
    if not HAS_KERAS_3:
        layer = built(time_major=True, return_sequences=True)
        results.append(tf.function(layer)(X.swapaxes(0, 1), mask=tf.constant(MIXED.T)).numpy())
    return results


def test_a_machine_with_no_gpu():
    np.testing.assert_equal(without_a_gpu(), on_stock(without_a_gpu))


def oddly_shaped_masks():
    masks = [mask[:, :, None] for mask in (MIXED, RIGHT_PADDED, MIXED | True)] + [MIXED[4:5]]
    return [
        built(cell, return_sequences=True)(tf.constant(X), mask=tf.constant(mask)).numpy()
        for cell in CELLS
        for mask in masks
    ]


def test_masks_with_a_feature_axis_or_one_row():
    """Stock runs these on the slow loop, and ours on cuDNN."""
    assert_cudnn_gave(oddly_shaped_masks(), on_stock(oddly_shaped_masks), tolerance=1e-6)


def save(path):
    # Side by side, because stock Keras 3.16 would drop the mask between them.
    x = keras.Input((4, 2))
    masked = layers.Masking()(x)
    both = layers.Concatenate()([layers.GRU(3)(masked), layers.LSTM(3)(masked)])
    model = keras.Model(x, both)
    if path.endswith(".h5") and HAS_KERAS_3 and KERAS_3_MINOR < 16:
        # These cannot read a functional model's masks from HDF5, whoever wrote it.
        stack = [layers.Masking(), layers.GRU(3, return_sequences=True), layers.LSTM(3)]
        model = keras.Sequential([keras.Input((4, 2)), *stack])
    seeded(model)
    predictions = model.predict(X * MIXED[:, :, None], verbose=0)
    (model.export if HAS_KERAS_3 and "." not in Path(path).name else model.save)(path)
    return predictions


def load_and_predict(path):
    if not HAS_KERAS_3:
        return keras.models.load_model(path).predict(X * MIXED[:, :, None], verbose=0)
    # Stock Keras 3 takes these masks only in an eager call.
    model = keras.models.load_model(path) if "." in Path(path).name else tf.saved_model.load(path)
    return getattr(model, "serve", model)(X * MIXED[:, :, None]).numpy()


@pytest.mark.parametrize("name", ["saved_model", "model.h5", "model.keras"])
def test_stock_loads_what_we_save(name, tmp_path):
    predictions = save(str(tmp_path / name))
    loaded = on_stock(load_and_predict, str(tmp_path / name))
    np.testing.assert_allclose(loaded, predictions, atol=1e-5, equal_nan=False)


def ops_in_a_saved_model(path):
    save(path)
    saved = saved_model_pb2.SavedModel.FromString(Path(path, "saved_model.pb").read_bytes())
    functions = saved.meta_graphs[0].graph_def.library.function
    return collections.Counter(node.op for function in functions for node in function.node_def)


@pytest.mark.only_if(not HAS_KERAS_3)
def test_a_saved_model_holds_no_rerouting(tmp_path):
    """It may be loaded beside a cuDNN that corrupts masked batches."""
    ours = in_new_process(ops_in_a_saved_model, str(tmp_path / "ours"))
    assert ours["CudnnRNNV3"] > 0
    assert "TopKV2" not in ours
