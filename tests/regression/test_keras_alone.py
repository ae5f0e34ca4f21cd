"""Our Keras on stock TensorFlow, which is all that Colab and Windows users install."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

import test_keras_higher_gradients
import test_keras_masks
import test_keras_models
from other_process import in_new_process
from release import HAS_KERAS_3
from test_installation import patches_in_force

pytestmark = pytest.mark.only_if(HAS_KERAS_3)


def with_only_our_keras(function, folder, **settings):
    (folder / "keras").symlink_to(Path(find_spec("keras").origin).parent)
    stock = os.environ["TFWHEEL_STOCK_PYTHON"]
    return in_new_process(function, python=stock, PYTHONPATH=str(folder), **settings)


def masked_models():
    for cell in ("LSTM", "GRU"):
        test_keras_masks.test_one_trace_serves_random_masks_of_any_shape(cell)
    test_keras_models.test_a_reported_model_predicts_and_trains_on_cudnn(
        test_keras_models.left_padded_text
    )
    return patches_in_force()


def test_any_mask_runs_on_stocks_kernels(tmp_path):
    assert with_only_our_keras(masked_models, tmp_path) == []


def repeated_gradients():
    for kind in ("persistent_tape", "jacobian"):
        for traced in (False, True):
            test_keras_higher_gradients.compare(kind, traced, cells=["LSTM"])
    return patches_in_force()


def test_a_second_gradient_is_right_on_stocks_kernels(tmp_path):
    assert with_only_our_keras(repeated_gradients, tmp_path) == []


def test_other_back_ends_have_none_of_our_code():
    backends = Path(find_spec("keras").origin).parent / "src/backend"
    changed = {path.parent.name for path in backends.rglob("*.py") if "tfwheel" in path.read_text()}
    assert changed == {"tensorflow"}
