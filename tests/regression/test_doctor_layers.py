"""What tf-rnn-doctor says of the layers that a script runs."""

import subprocess
import textwrap

import pytest

from release import HAS_KERAS_3, USES_TF_KERAS
from test_doctor import COMMAND, doctor, on_stock

START = """
import numpy as np, tensorflow as tf
keras, layers = tf.keras, tf.keras.layers
LEFT, RIGHT = np.array([[0, 1, 2], [1, 2, 3]]), np.array([[1, 2, 0], [1, 2, 3]])
X = tf.ones([2, 3, 2])
def masked(*stack):
    return keras.Sequential([keras.Input([3]), layers.Embedding(4, 2, mask_zero=True), *stack])
"""


def script(folder, body):
    (folder / "train.py").write_text(START + textwrap.dedent(body))
    return str(folder / "train.py")


def routes(*arguments, **options):
    report, faults = doctor(*arguments, TF_FORCE_GPU_ALLOW_GROWTH="true", **options)
    assert not faults
    return {layer["name"]: (layer["route"], layer["reason"]) for layer in report["layers"]}, report


EVERY_REASON = """
    masked(layers.LSTM(2, name="never_run"))
    masked(layers.Bidirectional(layers.GRU(2, name="both"))).predict(LEFT, verbose=0)
    layers.LSTM(2, name="eager")(X, mask=tf.constant(LEFT > 0))
    layers.LSTM(2, recurrent_dropout=0.2, name="dropout")(X)
    layers.GRU(2, activation="relu", reset_after=False, name="two")(X)
    layers.LSTM(2, unroll=True, use_bias=False, name="unrolled")(X)
    layers.RNN(layers.LSTMCell(2), name="cell")(X)
    layers.SimpleRNN(2, name="simple")(X)
    with tf.device("/CPU:0"):
        layer = layers.GRU(2, name="compiled")
        layer.build(X.shape)
        tf.function(lambda x: layer(x), experimental_compile=True)(X)
        layers.LSTM(2, name="placed", **{"use_cudnn": False} if hasattr(keras, "ops") else {})(X)
"""


def test_each_layer_that_ran_has_a_route_and_a_reason(tmp_path):
    found, report = routes(script(tmp_path, EVERY_REASON))
    on_cudnn = ("cuDNN", "its options allow it")
    assert found == {
        "forward_both": on_cudnn,
        "backward_both": on_cudnn,
        "eager": on_cudnn,
        "dropout": ("slow loop", "recurrent_dropout=0.2"),
        "two": ("slow loop", "activation='relu', reset_after=False"),
        "unrolled": ("slow loop", "unroll=True, use_bias=False"),
        "cell": ("slow loop", "it is an RNN of LSTMCell"),
        "compiled": ("slow loop", "jit_compile=True"),
        "placed": ("slow loop", "use_cudnn=False" if HAS_KERAS_3 else "it is placed on the CPU"),
    }
    assert [finding["code"] for finding in report["findings"]].count("slow-loop") == 6


def test_the_plain_report_has_a_line_for_each_layer(tmp_path):
    body = "layers.LSTM(2, recurrent_dropout=0.2)(X); layers.GRU(2)(X)"
    report = subprocess.run([*COMMAND, script(tmp_path, body)], capture_output=True, text=True)
    assert [line for line in report.stdout.splitlines() if line.startswith("Layer")] == [
        "Layer       lstm (LSTM): slow loop: recurrent_dropout=0.2",
        "Layer       gru (GRU): cuDNN: its options allow it",
    ]
    assert "Pass recurrent_dropout=0" in report.stdout
    assert (report.returncode, "No fault found" in report.stdout) == (0, False)


BY_BATCH = """
    masked(layers.LSTM(2, name="right")).predict(RIGHT, verbose=0)
    masked(layers.LSTM(2, name="some")).predict(LEFT, batch_size=1, verbose=0)
    masked(layers.GRU(2, name="eager"))(LEFT)
    model = masked(layers.GRU(2, name="own_graph"))
    tf.function(lambda x: model(x))(RIGHT)
"""


@pytest.mark.parametrize(
    "cause",
    [
        "TFWHEEL_ANY_MASK is 0",
        pytest.param(
            f"on stock {'tf_keras' if USES_TF_KERAS else 'Keras'}",
            marks=pytest.mark.only_if(not HAS_KERAS_3),
        ),
    ],
)
def test_a_route_that_depends_on_the_batch(cause, tmp_path):
    how = {"command": on_stock(tmp_path)} if "stock" in cause else {"TFWHEEL_ANY_MASK": "0"}
    found, _ = routes(script(tmp_path, BY_BATCH), **how)
    assert {name: route for name, (route, _) in found.items()} == {
        "right": "cuDNN",
        "some": "slow loop",
        "eager": "slow loop",
        "own_graph": "either",
    }
    assert found["some"][1].endswith(f"{cause}; other calls ran on cuDNN")
    assert found["eager"][1].endswith(cause)


READERS = """
    def sequences(name, **options):
        return layers.LSTM(2, return_sequences=True, name=name, **options)

    masked(sequences("a"), layers.Dense(2), layers.GlobalMaxPooling1D(name="pool")).predict(RIGHT)
    masked(sequences("b"), layers.Flatten(name="flat"))(RIGHT)
    masked(sequences("cured", zero_output_for_mask=True), layers.Flatten())(RIGHT)
    masked(sequences("respected"), layers.GlobalAveragePooling1D())(RIGHT)
    masked(sequences("stacked"), layers.GRU(2))(RIGHT)
    masked(layers.Bidirectional(sequences("zeroed")), layers.Flatten())(RIGHT)
    masked(sequences("always_slow", recurrent_dropout=0.1), layers.Flatten())(RIGHT)
    layers.Flatten()(sequences("unmasked")(X))
"""


def test_a_layer_that_reads_padding_gets_a_warning(tmp_path):
    _, report = routes(script(tmp_path, READERS))
    readers = [(reader["name"], reader["after"]) for reader in report["padding_readers"]]
    assert readers == [("pool", "a"), ("flat", "b")]
    first, _ = (finding for finding in report["findings"] if finding["code"] == "padding-read")
    assert "zero_output_for_mask=True to 'a'" in first["remedy"]
