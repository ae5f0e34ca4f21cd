"""Each way to differentiate `function(x)` that takes more than one backward pass."""

import tensorflow as tf


def _score(results):
    """Curved, and different for each element."""
    flat = tf.concat([tf.reshape(part, [-1]) for part in tf.nest.flatten(results)], 0)
    return tf.reduce_sum(tf.square(flat + tf.sin(tf.cumsum(tf.ones_like(flat)))))


def _gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        score = _score(function(x))
    return tape.gradient(score, x)


def penalty(function, x, weights):
    with tf.GradientTape() as tape:
        tape.watch(x)
        score = _score(_gradient(function, x))
    return tape.gradient(score, [x, *weights])


def persistent_tape(function, x, weights):
    with tf.GradientTape(persistent=True) as tape:
        scores = [_score(part) for part in function(x)]
    return [tape.gradient(score, weights) for score in [*scores, scores[0]]]


def jacobian(function, x, weights):
    with tf.GradientTape() as tape:
        tape.watch(x)
        by_unit = tf.reduce_sum(function(x)[0], [0, 1])
    return tape.jacobian(by_unit, [x, *weights])


def forward_mode(function, x, weights):
    primals = [x, *weights]
    with tf.autodiff.ForwardAccumulator(primals, [tf.cos(part) for part in primals]) as forward:
        results = function(x)
    return results, forward.jvp(results)


def hessian_vector_product(function, x, weights):
    with tf.autodiff.ForwardAccumulator(x, tf.cos(x)) as forward:
        gradient = _gradient(function, x)
    return forward.jvp(gradient)


KINDS = {kind.__name__: kind for kind in (penalty, persistent_tape, jacobian, forward_mode)}
