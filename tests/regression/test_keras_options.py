"""What Keras 3's recurrent layers do with jit_compile, use_cudnn and ragged input."""

import warnings

import numpy as np
import pytest
import tensorflow as tf

import device
from keras_case import MIXED, assert_cudnn_gave, built, draw, keras, layers, on_the_slow_loop
from other_process import on_stock
from release import HAS_KERAS_3
from test_keras_export import X, model_and_answer

pytestmark = pytest.mark.only_if(HAS_KERAS_3)
cells = pytest.mark.parametrize("cell", ["LSTM", "GRU"])


def xla_device():
    """The simulated GPU cannot run what XLA compiles."""
    return tf.device("/CPU:0" if device.SIMULATED else "/GPU:0")


@pytest.mark.fixes("keras/0006-run-anywhere", stock="CudnnRNNV3")
def test_xla_compiles_a_function():
    with xla_device():
        model, answer = model_and_answer()
        assert_cudnn_gave(tf.function(model, jit_compile=True)(X), answer)


@pytest.mark.fixes("keras/0007-jit-compile", stock="doesn't support `jit_compile=True`")
def test_a_model_trains_under_xla_only_when_asked():
    def weights_after_a_step(jit_compile):
        model, answer = model_and_answer()
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model.compile(keras.optimizers.SGD(0.5), "mse", jit_compile=jit_compile)
        assert model.jit_compile is (jit_compile is True)
        model.train_on_batch(X, answer + 1)
        return model.get_weights()

    with xla_device():
        compiled = weights_after_a_step(True)
    assert_cudnn_gave(compiled, weights_after_a_step("auto"))


def test_xla_on_a_gpu_shows_padding_as_cudnn_does():
    with xla_device():
        layer, batch = built(return_sequences=True), (tf.constant(X), tf.constant(MIXED))
    compiled = tf.function(lambda x, mask: layer(x, mask=mask), jit_compile=True)
    expected, traced_for_the_gpu = layer(X, mask=batch[1]), compiled.get_concrete_function(*batch)
    with xla_device():
        assert_cudnn_gave(traced_for_the_gpu(*batch), expected)


def choices_in(path):
    model = keras.models.load_model(path)
    return [layer.use_cudnn for layer in model._flatten_layers() if hasattr(layer, "use_cudnn")]


@pytest.mark.fixes("keras/0008-save-use-cudnn", stock="use_cudnn was lost")
@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_use_cudnn_false_survives_saving(name, tmp_path):
    declining = {"return_sequences": True, "use_cudnn": False}
    backward = layers.GRU(2, go_backwards=True, **declining)
    stack = [
        layers.LSTM(2, **declining),
        layers.GRU(2, **declining),
        layers.Bidirectional(layers.LSTM(2, **declining)),
        layers.Bidirectional(layers.GRU(2, return_sequences=True), backward_layer=backward),
        layers.GRU(2, use_cudnn=True),
    ]
    model, path = keras.Sequential([keras.Input((4, 2)), *stack]), str(tmp_path / name)
    model.save(path)
    # True is not saved: it would stop the model on a CPU.
    expected = [False] * 4 + ["auto", False, "auto"]
    assert sorted(map(str, choices_in(path))) == sorted(map(str, expected)), "use_cudnn was lost"
    assert_cudnn_gave(keras.models.load_model(path)(X), model(X))
    assert on_stock(choices_in, path).count(False) == 4


def test_declining_cudnn_changes_nothing_else():
    class OnTheLoop(layers.LSTM):
        def __init__(self, units, **options):
            super().__init__(units, use_cudnn=False, **options)

    assert OnTheLoop.from_config(OnTheLoop(2).get_config()).use_cudnn is False
    model = keras.Sequential([layers.Bidirectional(layers.LSTM(2, use_cudnn=False))])
    model.compile("sgd", "mse")
    assert model.jit_compile is False


@pytest.mark.fixes("keras/0009-ragged-input", stock="inner ragged dimension|Index 1 is not uniform")
@cells
def test_ragged_input_is_refused_with_a_line_that_works(cell):
    rows = [draw(length, 2, seed=length) for length in (3, 1, 4)]
    x, layer = tf.RaggedTensor.from_row_lengths(np.concatenate(rows), [3, 1, 4]), built(cell)
    with pytest.raises(ValueError, match="cannot take a ragged tensor") as refusal:
        layer(x)
    (line,) = [line for line in str(refusal.value).splitlines() if "layer(x" in line]
    with on_the_slow_loop(layer):
        expected = np.concatenate([layer(row[None]) for row in rows])
    assert_cudnn_gave(eval(line.strip()), expected)

    wholly_ragged = tf.ragged.constant([row.tolist() for row in rows])
    for unbuilt in (getattr(layers, cell)(3), layers.Bidirectional(getattr(layers, cell)(3))):
        with pytest.raises(ValueError, match="to_tensor"):
            unbuilt(wholly_ragged)


def test_a_subclass_that_pads_ragged_input_itself_still_runs():
    class Padding(layers.GRU):
        def call(self, sequences, initial_state=None):
            mask = tf.sequence_mask(sequences.row_lengths())
            return super().call(sequences.to_tensor(), mask=mask)

    assert Padding(3)(tf.RaggedTensor.from_row_lengths(draw(4, 2), [3, 1])).shape == (2, 3)


@pytest.mark.fixes("keras/0010-gru-state", stock="the state came in pieces")
def test_a_grus_state_is_one_tensor():
    layer = built("GRU", return_state=True)
    output, *states = layer(X)
    assert [state.shape for state in states] == [output.shape], "the state came in pieces"
    assert_cudnn_gave(states[0], output)


@pytest.mark.fixes("keras/0011-dropout-only-in-training", stock="inputs were dropped")
@cells
def test_dropout_changes_nothing_outside_training(cell):
    plain, dropping = built(cell), built(cell, dropout=0.5)
    assert_cudnn_gave(dropping(X), plain(X), "inputs were dropped")
    assert not np.allclose(dropping(X, training=True), plain(X))
