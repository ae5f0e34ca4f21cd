"""Every op, dtype and attribute that stock registers still works, and gives stock's results."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import device
import release
from op_arguments import SHARED, call, registered, values_for
from other_process import on_stock
from rnn_case import TOLERANCE


def outcomes():
    """For each op, dtype and set of attributes: the results, or None if it failed."""
    found, known = {}, set()
    for op, dtype in registered():
        if "Canonical" in op and not release.STOCK_CONVERTS_PARAMS:
            continue
        if "Params" in op and dtype == "bfloat16":
            continue  # They abort on stock; see test_params_ops.py.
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
    ours, stock = outcomes(), on_stock(outcomes)
    assert ours.keys() == stock.keys()
    working = [key for key in stock if stock[key] is not None]
    assert len(working) > len(stock) / 3
    for key in working:
        assert ours[key] is not None, key
        # Stock's bfloat16 gradients come from leftover memory.
        if "Backprop" in key[0] and key[1] == "bfloat16":
            continue
        if device.SIMULATED or key[0] not in ("CudnnRNNV2", "CudnnRNNBackpropV2"):
            np.testing.assert_equal(ours[key], stock[key], str(key))
        elif "dropout" not in SHARED[key[2]]:
            # Two processes can time their way to different algorithms, with other dropout masks.
            for pair in zip(ours[key], stock[key]):
                np.testing.assert_allclose(*pair, 0, 10 * TOLERANCE[key[1]], False, str(key))
