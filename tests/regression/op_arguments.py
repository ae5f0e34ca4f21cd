"""Good arguments for any of the CudnnRNN ops, and a way to call each by name."""

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from rnn_case import Case

SHARED = [
    {},
    {"rnn_mode": "gru", "direction": "bidirectional", "input_mode": "auto_select"},
    {"rnn_mode": "rnn_tanh", "dropout": 0.5, "seed": 1, "seed2": 2},
    {"rnn_mode": "rnn_relu"},
]


def registered():
    found = set()
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.op.startswith("CudnnRNN"):
            (types,) = [c.allowed_values.list.type for c in kernel.constraint if c.name == "T"]
            found.update((kernel.op, tf.as_dtype(number).name) for number in types)
    return sorted(found)


def values_for(dtype, attributes):
    """A value for every input and attribute of every op, by name."""
    directions = 2 if "direction" in attributes else 1
    case = Case(
        [3, 3],
        mode=attributes.get("rnn_mode", "lstm"),
        layers=2,
        directions=directions,
        dtype=dtype,
    )
    weights, biases = (
        [tf.constant(part, dtype) for group in groups for part in group]
        for groups in case.matrices(case.canonical)
    )
    values = {"num_layers": 2, "num_units": case.units, "input_size": case.input_size}
    values.update(weights=weights, biases=biases, num_params=len(weights), T=dtype, S="int32")
    values.update(num_params_weights=len(weights), num_params_biases=len(biases))
    return {
        **values,
        **case.arguments(),
        **attributes,
        "is_training": True,
        "time_major": True,
        "num_proj": 0,
    }


def arguments_for(op, values):
    if "Backprop" in op:
        forward = op.replace("Backprop", "")
        outputs = call(forward, values)._asdict()
        seeds = {f"{name}_backprop": value for name, value in outputs.items()}
        values = {**values, **outputs, **seeds}
    definition = op_def_registry.get(op)
    inferred = {name for arg in definition.input_arg for name in (arg.type_attr, arg.number_attr)}
    names = {entry.name for entry in [*definition.input_arg, *definition.attr]} - inferred
    return {name: values[name] for name in sorted(names & values.keys())}


def call(op, values):
    return getattr(tf.raw_ops, op)(**arguments_for(op, values))
