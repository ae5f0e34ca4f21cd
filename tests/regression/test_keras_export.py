"""A Keras 3 model that is made beside a GPU, run elsewhere, against the slow loop."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import device
from gradient_kinds import KINDS
from keras_case import (
    MIXED,
    as_arrays,
    assert_cudnn_gave,
    built,
    draw,
    keras,
    layers,
    on_the_slow_loop,
    seeded,
)
from other_process import on_stock
from release import HAS_KERAS_3, KERAS_3_MINOR

pytestmark = pytest.mark.only_if(HAS_KERAS_3)
X = draw(*MIXED.shape, 2) * MIXED[:, :, None]
LAYERS = 5


def anywhere(symptom):
    return pytest.mark.fixes("keras/0006-run-anywhere", stock=symptom)


def model_and_answer(steps=4):
    """Each cell, with and without a mask. No output differs between a CPU and a GPU."""
    x = keras.Input((steps, 2), name="x")
    masked = layers.Masking()(x)
    sequences = [
        layers.LSTM(3, return_sequences=True, zero_output_for_mask=True)(masked),
        layers.GRU(3, return_sequences=True, go_backwards=True)(masked),
        layers.GRU(3, return_sequences=True)(x),
    ]
    last = [layers.GRU(3)(masked), layers.LSTM(3, go_backwards=True)(x)]
    parts = [*sequences, *(keras.ops.expand_dims(part, 1) for part in last)]
    model = seeded(keras.Model(x, keras.ops.concatenate(parts, axis=1)))
    with on_the_slow_loop(model):
        return model, model(X).numpy()


def exported(folder, steps=4):
    model, answer = model_and_answer(steps)
    model.export(str(folder))
    return str(folder), answer


def from_python(path):
    loaded = tf.saved_model.load(path)
    return loaded.serve(X).numpy()


def from_a_session(path):
    """As TF Serving loads it."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], path)
        signature = graph.signature_def["serving_default"]
        return session.run(signature.outputs["output_0"].name, {signature.inputs["x"].name: X})


def served_on_a_cpu(path):
    os.environ.update(CUDA_VISIBLE_DEVICES="", SIMGPU_DEVICE_COUNT="0")
    assert not tf.config.list_physical_devices("GPU")
    return [from_python(path), from_a_session(path)]


def served_on_a_gpu(path, simulated):
    """Each answer, and the calls to cuDNN behind it if they can be counted."""
    count = device.cudnn().simgpu_forward_calls if simulated else int
    results = []
    for serve in (from_python, from_a_session):
        before = count()
        results.append((serve(path), count() - before))
    return results


@anywhere("No OpKernel was registered to support Op 'CudnnRNNV3'")
def test_one_export_serves_on_stock_with_and_without_a_gpu(tmp_path):
    path, answer = exported(tmp_path, steps=None)
    assert_cudnn_gave(on_stock(served_on_a_cpu, path), [answer, answer])
    for actual, calls in on_stock(served_on_a_gpu, path, device.SIMULATED):
        assert_cudnn_gave(actual, answer)
        assert calls == LAYERS * device.SIMULATED

    saved = saved_model_pb2.SavedModel.FromString(Path(path, "saved_model.pb").read_bytes())
    assert not saved.meta_graphs[0].graph_def.library.registered_gradients


def in_litert(flatbuffer):
    from ai_edge_litert.interpreter import Interpreter

    (answer,) = Interpreter(model_content=flatbuffer).get_signature_runner()(x=X).values()
    return answer


def in_onnxruntime(path):
    import onnxruntime

    return onnxruntime.InferenceSession(str(path)).run(None, {"x": X})[0]


@anywhere("CudnnRNNV3")
@pytest.mark.parametrize("steps", [4, None])
def test_an_export_converts_to_tflites_built_in_ops(steps, tmp_path):
    path, answer = exported(tmp_path, steps)
    converter = tf.lite.TFLiteConverter.from_saved_model(path)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    assert_cudnn_gave(in_litert(converter.convert()), answer)


@anywhere("CudnnRNNV3")
def test_an_export_converts_to_onnx(tmp_path):
    path, answer = exported(tmp_path / "saved", steps=None)
    options = ["--saved-model", path, "--output", tmp_path / "model.onnx"]
    subprocess.run([sys.executable, "-m", "tf2onnx.convert", *options], check=True)
    assert_cudnn_gave(in_onnxruntime(tmp_path / "model.onnx"), answer)


@anywhere("CudnnRNNV3")
@pytest.mark.only_if(KERAS_3_MINOR >= 8)
def test_keras_exports_onnx_itself(tmp_path):
    model, answer = model_and_answer()
    model.export(str(tmp_path / "model.onnx"), format="onnx", verbose=False)
    assert_cudnn_gave(in_onnxruntime(tmp_path / "model.onnx"), answer)


def test_saving_traces_a_function_again_that_has_run_on_the_gpu(tmp_path):
    module, layer = tf.Module(), built(use_cudnn=True)
    module.weights = [weight.value for weight in layer.weights]
    module.serve = tf.function(lambda x: layer(x), [tf.TensorSpec([None, 4, 2], name="x")])
    answer = module.serve(X).numpy()
    tf.saved_model.save(module, str(tmp_path), module.serve)
    assert_cudnn_gave(on_stock(served_on_a_cpu, str(tmp_path)), [answer, answer])


def test_an_exported_graph_can_be_differentiated(thorough):
    layer, x = built("GRU", return_sequences=True, return_state=True), tf.constant(X[2:])
    weights = [weight.value for weight in layer.weights]

    def run(x):
        return layer(x, mask=tf.constant(MIXED[2:]))

    concrete = tf.function(run, autograph=False).get_concrete_function(x)
    assert "Case" in {op.type for op in concrete.graph.get_operations()}
    for kind in KINDS if thorough else ["jacobian"]:
        with on_the_slow_loop(layer):
            expected = as_arrays(KINDS[kind](run, x, weights))
        assert_cudnn_gave(KINDS[kind](concrete, x, weights), expected, kind)


@pytest.mark.simulated_only
def test_the_opt_out_reaches_an_export(tmp_path):
    os.environ["TFWHEEL_ANY_MASK"] = "0"
    path, answer = exported(tmp_path)
    assert_cudnn_gave(from_python(path), answer)
    assert device.cudnn().simgpu_forward_calls() == 2  # The layers without a mask.
