"""The ops that size params, and convert them to and from their canonical form."""

import numpy as np
import pytest
import tensorflow as tf

from op_arguments import SHARED, call, values_for
from release import STOCK_CONVERTS_PARAMS

wrong_offsets = pytest.mark.fixes(
    "ports/0006-params-regions", stock="slice is not within the region"
)
no_bfloat16 = pytest.mark.fixes("tensorflow/0015-bfloat16-params", stock="Invalid RNN data type")


def assert_canonical(op, values):
    weights, biases = call(op, values)
    assert (len(weights), len(biases)) == (len(values["weights"]), len(values["biases"]))
    for found, given in zip([*weights, *biases], values["weights"] + values["biases"]):
        np.testing.assert_array_equal(found.numpy(), given.numpy())


@pytest.mark.parametrize(
    "dtype",
    [
        pytest.param("bfloat16", marks=no_bfloat16),
        *(
            pytest.param(name, marks=[wrong_offsets] * (not STOCK_CONVERTS_PARAMS))
            for name in ("float16", "float32", "float64")
        ),
    ],
)
def test_params_convert_both_ways(dtype):
    for attributes in SHARED:
        values = values_for(dtype, attributes)
        assert call("CudnnRNNParamsSize", values) == len(values["params"])
        for op in ("CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2"):
            np.testing.assert_array_equal(call(op, values).numpy(), values["params"].numpy())
        assert_canonical("CudnnRNNParamsToCanonical", values)


@pytest.mark.fixes(
    "tensorflow/0014-canonical-without-projection", stock="Number of params mismatch. Expected 0,"
)
def test_the_second_conversion_needs_no_projection():
    for attributes in SHARED:
        assert_canonical("CudnnRNNParamsToCanonicalV2", values_for("float32", attributes))


@pytest.mark.fixes(
    "tensorflow/0013-no-aborts",
    stock="Check failed: .*(Number of params mismatch|Params size mismatch|slice is not within)",
)
@pytest.mark.parametrize("name", ["weights", "biases"])
@pytest.mark.parametrize("fault", ["count", "size"])
def test_a_wrong_weight_is_named(name, fault):
    values = values_for("float32", {})
    spoiled = {"count": values[name][1:], "size": [tf.zeros([7]), *values[name][1:]]}[fault]
    message = {"count": f"{name} must hold 16 .* 15", "size": rf"{name}\[0\] must have .*\[7\]"}
    with pytest.raises(tf.errors.InvalidArgumentError, match=message[fault]):
        call("CudnnRNNCanonicalToParamsV2", {**values, name: spoiled})
