"""A masked text classifier. Stock TensorFlow stops at the reviews that have no words."""

import tensorflow as tf

layers = tf.keras.layers
REVIEWS = {
    "a warm and funny film": 1,
    "dull and far too long": 0,
    "!!!": 1,
    "not funny": 0,
    "funny from start to finish": 1,
    "too dull to finish": 0,
    ":-)": 1,
}

tf.random.set_seed(0)
to_ids = layers.TextVectorization()
to_ids.adapt(list(REVIEWS))
batches = tf.data.Dataset.from_tensor_slices((list(REVIEWS), list(REVIEWS.values()))).batch(3)

model = tf.keras.Sequential(
    [
        layers.Embedding(to_ids.vocabulary_size(), 8, mask_zero=True),
        layers.Bidirectional(layers.LSTM(8)),
        layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(tf.keras.optimizers.Adam(0.05), "binary_crossentropy", metrics=["accuracy"])
model.fit(batches.map(lambda text, label: (to_ids(text), label)), epochs=10, verbose=2)
