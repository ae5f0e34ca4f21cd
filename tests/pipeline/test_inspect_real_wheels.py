"""`tfwheel inspect` on the Windows wheels from the report, and on ours."""

import json
import shutil

import pytest

from support.command import succeeded, tfwheel
from support.machine import lacking
from tfwheel.fetch.pypi import download_wheel
from tfwheel.matrix import Pin

# The wheel, its sha256, its CUDA, and how many ops and GPU kernels it registers.
WINDOWS = [
    (
        "tensorflow_gpu-1.3.0-cp36-cp36m-win_amd64.whl",
        "f0283f20afa2ff33b06e47fe9570ad5ffcc2a805a083b4dd832727e21ed91c51",
        ("8.0", 0, 0),
    ),
    (
        "tensorflow_gpu-1.4.0-cp36-cp36m-win_amd64.whl",
        "9f9c0125eb7cc259c3f7824b6491bffdcbbdd888950148f7844f9baee19fc66b",
        ("8.0", 5, 10),
    ),
    (
        "tensorflow-1.14.0-cp36-cp36m-win_amd64.whl",
        "e84f2c8c7f23ad546076b1e73cec85706da19910b9a89c29cba3b64e297b2eb0",
        (None, 9, 0),
    ),
    (
        "tensorflow-2.10.1-cp310-cp310-win_amd64.whl",
        "a6049664f9a0d14b0a4a7e6f058be87b2d8c27be826d7dd9a870ff03683fbc0b",
        ("11.2", 11, 33),
    ),
]


def inspect(wheel, cache):
    result = tfwheel("inspect", "--live", "--json", wheel, cache=cache.root)
    return result, json.JSONDecoder().raw_decode(result.stdout, result.stdout.index("{"))[0]


@pytest.mark.parametrize(("name", "sha256", "facts"), WINDOWS, ids=[entry[0] for entry in WINDOWS])
def test_a_windows_wheel(name, sha256, facts, cache):
    if shutil.which("wine") is None:
        lacking("Wine")
    result, found = inspect(download_wheel(Pin(file=name, sha256=sha256), cache), cache)
    _, ops, kernels = facts
    assert (found["cuda"], found["live"]["ops"], found["live"]["gpu_kernels"]) == facts
    assert (found["ops"], found["gpu_kernels"]) == (ops > 0, kernels > 0)
    assert (result.returncode == 0) == (kernels > 0)
    assert (found["live"]["message"] == "Op type not registered 'CudnnRNN'") == (ops == 0)
    assert ("ops but no GPU kernels" in result.stdout) == (ops > 0 and kernels == 0)


def test_our_wheel(wheel, cache):
    result, found = inspect(wheel, cache)
    succeeded(result)
    assert (found["version"], found["cuda"], found["cudnn"]) == (
        "2.14.1+cu118.cudnn89.2",
        "11.8",
        "8",
    )
    assert found["patches"]["tensorflow/0003-empty-rows"] == "applied"
    # 11 ops in 4 types, once from stock and once from us.
    assert (found["live"]["ops"], found["live"]["gpu_kernels"]) == (11, 88)
