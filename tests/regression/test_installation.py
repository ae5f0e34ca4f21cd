"""The suite tests what it claims to: our kernels, on the device that was asked for."""

from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import device
from other_process import in_new_process


def patches_in_force():
    labels = [kernel.label for kernel in kernels.get_registered_kernels_for_op("NoOp").kernel]
    return sorted(label.partition(":")[2] for label in labels if label.startswith("tfwheel:"))


def location_and_patches():
    return tf.__file__, patches_in_force()


def test_the_device_is_the_one_asked_for():
    (gpu, *_) = tf.config.list_physical_devices("GPU")
    name = tf.config.experimental.get_device_details(gpu)["device_name"]
    assert (name == "Simulated GPU") == device.SIMULATED


@pytest.mark.needs("tensorflow/0003-empty-rows")
def test_the_registry_lists_the_wheels_patches(kernel_fixes):
    assert kernel_fixes
    assert patches_in_force() == kernel_fixes


@pytest.mark.fixes("overlay/0001-load-patched-kernels", stock="stock kernels are in force")
def test_the_kernels_load_outside_site_packages(tmp_path):
    (tmp_path / "tensorflow").symlink_to(Path(tf.__file__).parent)
    location, patches = in_new_process(location_and_patches, PYTHONPATH=str(tmp_path))
    assert location.startswith(str(tmp_path))
    assert patches, "the stock kernels are in force"
