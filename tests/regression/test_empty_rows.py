"""Rows of length zero."""

import numpy as np
import pytest

import device
import release
from rnn_case import ARCHITECTURES, Case

pytestmark = pytest.mark.fixes(
    "tensorflow/0003-empty-rows",
    stock="Failed to call (Then|Do)Rnn(Forward|Backward)|CUDNN_STATUS_BAD_PARAM|output.* is wrong",
)
layouts = pytest.mark.parametrize("time_major", [True, False], ids=["time-major", "batch-major"])


def random_lengths(seed, rows=4, steps=3):
    random = np.random.RandomState(seed)
    lengths = random.randint(1, steps + 1, size=rows)
    lengths[random.permutation(rows)[: 1 + seed % rows]] = 0
    return lengths


def test_the_smallest_case():
    case = Case([3, 0])
    case.assert_close(case.forward_and_backward())


@layouts
@pytest.mark.parametrize("dtype", release.DTYPES)
def test_values_and_gradients_match_the_reference(time_major, dtype):
    for seed, architecture in enumerate(ARCHITECTURES):
        options = {"time_major": time_major, "dtype": dtype, **architecture}
        # seed // 4 as well, or each architecture would always meet the same count of empty rows.
        case = Case(random_lengths(seed + seed // 4), steps=3, seed=seed, **options)
        case.assert_close(case.forward_and_backward())


@layouts
@pytest.mark.parametrize("dtype", release.DTYPES)
def test_an_empty_row_passes_through_exactly(time_major, dtype):
    case = Case([0, 2, 0, 0, 3], layers=2, directions=2, time_major=time_major, dtype=dtype)
    result, empty = case.forward_and_backward(), case.lengths == 0
    passed = {"output_h": case.h, "output_c": case.c}
    passed.update({"input_h gradient": case.dh, "input_c gradient": case.dc})
    for name, source in passed.items():
        np.testing.assert_array_equal(result[name][:, empty], source[:, empty], name)
    assert not result["output"][:, empty].any()
    assert not result["input gradient"][:, empty].any()


@layouts
@pytest.mark.parametrize("steps", [1, 3])
def test_all_rows_empty(time_major, steps):
    case = Case([0, 0, 0], steps=steps, layers=2, time_major=time_major)
    result = case.forward_and_backward()
    case.assert_close(result)
    assert not result["params gradient"].any()


@layouts
def test_inference(time_major):
    case = Case([0, 3, 0], layers=2, time_major=time_major)
    case.assert_close(case.forward(is_training=False))


@layouts
@pytest.mark.parametrize("mode", ["lstm", "gru"])
def test_nan_in_an_empty_row_reaches_nothing_else(time_major, mode):
    case = Case([3, 0, 2], mode=mode, layers=2, directions=2, time_major=time_major)
    expected = case.expected()
    for array in (case.x, case.h, case.c, case.dy, case.dh, case.dc):
        array[:, 1] = np.nan
    result = case.forward_and_backward()
    for name in ("output_h", "output_c", "input_h gradient", "input_c gradient"):
        if name in expected:
            expected[name][:, 1] = np.nan
    case.assert_close(result, expected)


def test_inputs_are_left_unchanged():
    case = Case([0, 2])
    arguments = case.arguments()
    before = {name: tensor.numpy().copy() for name, tensor in arguments.items()}
    case.forward_and_backward(**arguments)
    for name, tensor in arguments.items():
        np.testing.assert_array_equal(tensor, before[name], name)


@pytest.mark.simulated_only
def test_cudnn_is_never_shown_a_zero_length():
    Case([3, 0]).forward_and_backward()
    assert device.cudnn().simgpu_zero_lengths_seen() == 0


@layouts
@pytest.mark.simulated_only
def test_device_calls_grow_with_neither_steps_nor_adjacent_rows(time_major):
    def calls(steps, empty_rows):
        case = Case([steps] + [0] * empty_rows, time_major=time_major)
        return device.device_operations_of(case.forward_and_backward)

    assert calls(2, 1) == calls(500, 1) == calls(500, 32)
