"""Every op, dtype and attribute that stock registers still works, and gives stock's results."""

import os

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

import device
import release
from other_process import on_stock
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


def call(op, values):
    if "Backprop" in op:
        forward = op.replace("Backprop", "")
        outputs = call(forward, values)._asdict()
        seeds = {f"{name}_backprop": value for name, value in outputs.items()}
        values = {**values, **outputs, **seeds}
    definition = op_def_registry.get(op)
    inferred = {name for arg in definition.input_arg for name in (arg.type_attr, arg.number_attr)}
    names = {entry.name for entry in [*definition.input_arg, *definition.attr]} - inferred
    return getattr(tf.raw_ops, op)(**{name: values[name] for name in names & values.keys()})


def outcomes():
    """For each op, dtype and set of attributes: the results, or None if it failed."""
    found, known = {}, set()
    for op, dtype in registered():
        if "Canonical" in op and not release.STOCK_CONVERTS_PARAMS:
            continue
        if "Params" in op and dtype == "bfloat16":
            continue  # Registered, but they abort, on stock and on ours.
        for index, attributes in enumerate(SHARED):
            values = values_for(dtype, attributes)
            known.update(values)
            try:
                results = call(op, values)
            except tf.errors.OpError:
                found[op, dtype, index] = None
                continue
            # Not the opaque outputs, nor the cell state that only an LSTM has.
            kept = tf.nest.flatten(results)
            if hasattr(results, "output") or "Backprop" in op:
                kept = kept[:2] + kept[2:3] * (not attributes) + kept[3:4] * ("Backprop" in op)
            found[op, dtype, index] = [np.array(part).astype(np.float64) for part in kept]
    for op, _ in registered():
        assert {attribute.name for attribute in op_def_registry.get(op).attr} <= known, op
    return found


def test_what_works_on_stock_gives_the_same_on_ours():
    if not device.SIMULATED:  # Two processes could time their way to different algorithms.
        os.environ["TF_CUDNN_RNN_USE_AUTOTUNE"] = "0"
    ours, stock = outcomes(), on_stock(outcomes)
    assert ours.keys() == stock.keys()
    working = [key for key in stock if stock[key] is not None]
    assert len(working) > len(stock) / 3
    for key in working:
        assert ours[key] is not None, key
        # Stock's bfloat16 gradients come from leftover memory.
        if not ("Backprop" in key[0] and key[1] == "bfloat16"):
            np.testing.assert_equal(ours[key], stock[key], str(key))


ABORTS = pytest.mark.fixes("ports/0006-params-regions", stock="SIGABRT")


@pytest.mark.parametrize(
    "dtype",
    [
        pytest.param(name, marks=[ABORTS] * (not release.STOCK_CONVERTS_PARAMS))
        for name in ("float16", "float32", "float64")
    ],
)
def test_params_convert_both_ways(dtype):
    for attributes in SHARED:
        values = values_for(dtype, attributes)
        for op in ("CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2"):
            np.testing.assert_array_equal(call(op, values), values["params"])
        weights, biases = call("CudnnRNNParamsToCanonical", values)
        for found, given in zip([*weights, *biases], values["weights"] + values["biases"]):
            np.testing.assert_array_equal(found, given)
