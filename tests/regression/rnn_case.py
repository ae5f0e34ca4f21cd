"""One seeded call of the cuDNN RNN ops, and what the NumPy reference says it should give."""

import numpy as np
import tensorflow as tf

import reference
from release import RUNS_PROJECTION, STOCK_CONVERTS_PARAMS

# Relative to the largest expected value; a few roundings in each type.
TOLERANCE = {"float64": 1e-7, "float32": 1e-4, "float16": 1e-2, "bfloat16": 3e-2}
RESULTS = ("output", "output_h", "output_c")
GRADIENTS = ("input gradient", "input_h gradient", "input_c gradient", "params gradient")


class Case:
    """Arrays are float64 and time-major, with states as [layers * directions, batch, units]."""

    def __init__(
        self,
        lengths,
        *,
        steps=None,
        mode="lstm",
        layers=1,
        directions=1,
        projection=0,
        time_major=True,
        dtype="float32",
        seed=0,
    ):
        self.lengths = np.array(lengths, np.int32)
        self.mode, self.layers, self.directions = mode, layers, directions
        self.projection, self.time_major, self.dtype = projection, time_major, dtype
        self.steps = max([*lengths, 1]) if steps is None else steps
        self.input_size, self.units = 2, 3
        batch, width, stack = len(lengths), projection or self.units, layers * directions

        gates = reference.GATES[mode]
        self._weight_shapes = [
            [(self.units, self.input_size if index < directions else width * directions)] * gates
            + [(self.units, width)] * gates
            + [(width, self.units)] * bool(projection)
            for index in range(stack)
        ]
        self._bias_shapes = [[(self.units,)] * 2 * gates] * stack
        count = sum(np.prod(s) for part in self._weight_shapes + self._bias_shapes for s in part)

        random = np.random.RandomState(seed)

        def draw(*shape):
            values = random.uniform(-0.8, 0.8, shape)
            return values.astype(tf.as_dtype(dtype).as_numpy_dtype).astype(np.float64)

        states = (stack, batch, width), (stack, batch, self.units)
        self.x = draw(self.steps, batch, self.input_size)
        self.h, self.c = (draw(*shape) for shape in states)
        self.canonical = draw(count)
        self.dy = draw(self.steps, batch, width * directions)
        self.dh, self.dc = (draw(*shape) for shape in states)

    def __repr__(self):
        return f"Case({self.lengths.tolist()}, {self.dtype}, {self.attributes()})"

    def attributes(self):
        direction = "bidirectional" if self.directions == 2 else "unidirectional"
        common = {"rnn_mode": self.mode, "direction": direction}
        return {**common, "num_proj": self.projection, "time_major": self.time_major}

    def arguments(self):
        """The tensors that CudnnRNNV3 takes."""
        return {
            "input": self._sequence(self.x),
            "input_h": self._state(self.h),
            "input_c": self._state(self.c),
            "params": self._tensor(self.canonical[self._params_order()]),
            "sequence_lengths": tf.constant(self.lengths),
        }

    def forward(self, op=None, **overrides):
        op = op or tf.raw_ops.CudnnRNNV3
        outputs = op(**{**self.arguments(), **self.attributes(), **overrides})
        return self._named(RESULTS, outputs)

    def forward_and_backward(self, op=None, **overrides):
        return self.read(*self.queue({**self.arguments(), **overrides}, self.seeds(), op))

    def seeds(self):
        """The gradients of the three outputs."""
        return [self._sequence(self.dy), self._state(self.dh), self._state(self.dc)]

    def queue(self, arguments, seeds, op=None):
        """Forward and backward, without waiting for the device."""
        sources = [arguments[name] for name in ("input", "input_h", "input_c", "params")]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = (op or tf.raw_ops.CudnnRNNV3)(**{**self.attributes(), **arguments})
        used = 3 if self.mode == "lstm" else 2
        return outputs, tape.gradient(list(outputs[:used]), sources, output_gradients=seeds[:used])

    def read(self, outputs, gradients):
        return {**self._named(RESULTS, outputs), **self._named(GRADIENTS, gradients)}

    def expected(self, gradients=True):
        parts = [self.x, self.h, self.c, self.canonical]
        shapes = [part.shape for part in parts]
        point = np.concatenate([part.ravel() for part in parts])

        def results(points):
            x, h, c, canonical = _split(points, shapes)
            weights, biases = self.matrices(canonical)
            return reference.rnn(self.mode, self.directions, self.lengths, x, h, c, weights, biases)

        def loss(points):
            seeds = self.dy, self.dh, self.dc
            return sum((a * b).sum(axis=(1, 2, 3)) for a, b in zip(results(points), seeds))

        values = dict(zip(RESULTS, results(point)))
        if gradients:
            values.update(zip(GRADIENTS, _split(reference.finite_differences(loss, point), shapes)))
        return {name: value for name, value in values.items() if self._has(name)}

    def assert_close(self, actual, expected=None):
        expected = expected or self.expected(gradients=GRADIENTS[0] in actual)
        assert actual.keys() == expected.keys()
        for name, value in expected.items():
            slack = TOLERANCE[self.dtype] * max(1, np.nanmax(np.abs(value)))
            # A NaN passes only where one is expected.
            np.testing.assert_allclose(
                actual[name], value, 0, slack, True, f"{name} is wrong for {self}"
            )

    def _has(self, name):
        return self.mode == "lstm" or name not in ("output_c", "input_c gradient")

    def _named(self, names, tensors):
        values = {}
        for name, tensor in zip(names, tensors):
            if not self._has(name):
                continue
            value = np.array(tensor).astype(np.float64)
            if name == "params gradient":
                value = value[np.argsort(self._params_order())]
            elif name in ("output", "input gradient"):
                value = value if self.time_major else value.swapaxes(0, 1)
            else:
                value = value.reshape(*self.h.shape[:2], value.shape[-1])
            values[name] = value
        return values

    def _tensor(self, array):
        return tf.constant(array.astype(tf.as_dtype(self.dtype).as_numpy_dtype))

    def _sequence(self, array):
        return self._tensor(array if self.time_major else array.swapaxes(0, 1))

    def _state(self, array):
        # Reshaped, not transposed: the op declares [batch, layers, units] for batch-major input,
        # but cuDNN reads the memory in its own order.
        stack, batch, units = array.shape
        return self._tensor(array if self.time_major else array.reshape(batch, stack, units))

    def matrices(self, canonical):
        groups = self._weight_shapes + self._bias_shapes
        pieces = iter(_split(canonical, [shape for group in groups for shape in group]))
        grouped = [[next(pieces) for _ in group] for group in groups]
        return grouped[: len(self._weight_shapes)], grouped[len(self._weight_shapes) :]

    def _params_order(self):
        """Where each value of the opaque params comes from. cuDNN is asked if it can be."""
        if not STOCK_CONVERTS_PARAMS:
            return np.arange(len(self.canonical))
        if not hasattr(self, "_order"):
            weights, biases = self.matrices(np.arange(len(self.canonical), dtype=np.float32))
            attributes = self.attributes()
            del attributes["time_major"]
            params = tf.raw_ops.CudnnRNNCanonicalToParamsV2(
                num_layers=self.layers,
                num_units=self.units,
                input_size=self.input_size,
                weights=[matrix for group in weights for matrix in group],
                biases=[bias for group in biases for bias in group],
                **attributes,
            )
            self._order = params.numpy().astype(int)
        return self._order


def _split(flat, shapes):
    ends = np.cumsum([int(np.prod(shape)) for shape in shapes])
    pieces = np.split(flat, ends[:-1], axis=-1)
    return [piece.reshape(flat.shape[:-1] + shape) for piece, shape in zip(pieces, shapes)]


def one_kernel(dtype="float32", **attributes):
    """CudnnRNNV3 as a single graph node for any shapes, so that all calls share its cache."""
    names = ("input", "input_h", "input_c", "params", "sequence_lengths")
    signature = [tf.TensorSpec([None] * rank, dtype) for rank in (3, 3, 3, 1)]

    @tf.function(input_signature=[*signature, tf.TensorSpec([None], tf.int32)], autograph=False)
    def node(*tensors):
        return tf.raw_ops.CudnnRNNV3(**dict(zip(names, tensors)), **attributes)[:3]

    return lambda **arguments: node(*(arguments[name] for name in names))


def without_lengths(op):
    """CudnnRNN or CudnnRNNV2, called with CudnnRNNV3's arguments."""

    def call(sequence_lengths, time_major, num_proj, **arguments):
        return op(**arguments)

    return call


ARCHITECTURES = [
    {"mode": mode, "layers": layers, "directions": directions, "projection": projection}
    for mode, projection in [("lstm", 0), ("lstm", 2), ("gru", 0), ("rnn_tanh", 0), ("rnn_relu", 0)]
    for layers in (1, 2)
    for directions in (1, 2)
    if RUNS_PROJECTION or not projection
]
UNPROJECTED = [architecture for architecture in ARCHITECTURES if not architecture["projection"]]
PROJECTED = [architecture for architecture in ARCHITECTURES if architecture["projection"]]
