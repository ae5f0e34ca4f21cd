"""How long a text classifier takes to trace, for `make bench-gpu`."""

import json
import time

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
REPEATS = 5


def classifier(masked):
    stack = [
        keras.Input([50], dtype="int32"),
        layers.Embedding(100, 16, mask_zero=masked),
        layers.Bidirectional(layers.LSTM(16)),
        layers.Dense(1, activation="sigmoid"),
    ]
    model, optimizer = keras.Sequential(stack), keras.optimizers.Adam()
    optimizer.jit_compile = False
    model.compile(optimizer, "binary_crossentropy", metrics=["accuracy"])
    return model


def seconds(kind, masked):
    model, x = classifier(masked), tf.TensorSpec([None, 50], tf.int32)
    if kind == "training":
        function = tf.function(lambda x, y: model.train_step((x, y)), [x, tf.TensorSpec([None, 1])])
    else:
        function = tf.function(lambda x: model(x), [x])
    started = time.perf_counter()
    if kind == "export":
        function.get_concrete_function()
    else:  # How a call traces, without running anything.
        function._get_concrete_function_garbage_collected()
    return time.perf_counter() - started


if __name__ == "__main__":
    figures = {
        f"for {kind}, {'masked' if masked else 'no mask'}": min(
            seconds(kind, masked) for _ in range(REPEATS)
        )
        for kind in ("training", "prediction", "export")
        for masked in (True, False)
    }
    print("\nfigures:", json.dumps(figures))
