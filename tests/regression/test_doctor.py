"""Each of tf-rnn-doctor's diagnoses, by causing it."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import tensorflow as tf

import device
import release
from release import CUDNN_MAJOR as MAJOR
from release import CUDNN_MINOR as MINOR

simulated = pytest.mark.simulated_only
COMMAND = [str(Path(sys.executable).with_name("tf-rnn-doctor"))]
CUDNN = f"libcudnn.so.{MAJOR}"


def doctor(*arguments, command=COMMAND, **settings):
    environment = {**os.environ, "TF_FORCE_GPU_ALLOW_GROWTH": "false", **settings}
    result = subprocess.run([*command, "--json", *arguments], env=environment, capture_output=True)
    assert not result.stderr
    report = json.loads(result.stdout)
    faults = [finding for finding in report["findings"] if finding["severity"] == "fault"]
    assert result.returncode == bool(faults)
    return report, {fault["code"]: f"{fault['cause']} {fault['remedy']}" for fault in faults}


def warnings_in(report):
    """Less the one that a sound but newer GPU gets."""
    return [found["code"] for found in report["findings"] if found["code"] != "gpu-compiles-ptx"]


def assert_diagnosis(code, *parts, arguments=(), **options):
    faults = doctor(*arguments, **options)[1]
    assert list(faults) == [code]
    for part in parts:
        assert part in faults[code]


def with_broken(name, folder):
    """The simulator with one library unloadable. Left out, the machine's own could be found."""
    for path in Path(os.environ["LD_LIBRARY_PATH"]).glob("lib*"):
        if path.name.startswith(name):
            (folder / path.name).touch()
        else:
            (folder / path.name).symlink_to(path)
    return {"LD_LIBRARY_PATH": str(folder)}


def on_stock(tmp_path):
    script = shutil.copy(
        (find_spec("tf_rnn_doctor") or find_spec("keras_rnn_doctor")).origin, tmp_path
    )
    return [os.environ["TFWHEEL_STOCK_PYTHON"], script]


def overlaid(python, package, folder):
    """Settings under which `package` comes from another environment, as if installed on top."""
    (site,) = Path(python).parent.parent.glob("lib/*/site-packages")
    (folder / "top").mkdir()
    (folder / "top" / package).symlink_to(site / package)
    return {"PYTHONPATH": str(folder / "top")}


def test_a_healthy_installation(kernel_fixes):
    report, _ = doctor(TF_FORCE_GPU_ALLOW_GROWTH="true")
    assert (report["format"], report["lstm"]) == (1, "ok")
    assert warnings_in(report) == ["unpatched"] * (not kernel_fixes)
    assert report["patches"] == kernel_fixes
    assert report["keras"]["patched"]
    assert report["driver"]["cuda"]
    assert 0 < report["memory"]["free_mib"] < report["memory"]["total_mib"]
    assert any(entry["name"].startswith("libcudnn.so") for entry in report["libraries"])
    assert all(Path(entry["path"]).is_file() and entry["version"] for entry in report["libraries"])


@pytest.mark.needs("tensorflow/0003-empty-rows")
def test_the_plain_report():
    report = subprocess.run(COMMAND, capture_output=True, text=True, check=True).stdout
    for part in (CUDNN, "tensorflow/0003-empty-rows", "Tiny LSTM   ok"):
        assert part in report
    assert "No fault found" in report or ("no machine code" in report and not device.SIMULATED)


def test_one_file_on_stock(tmp_path):
    report, faults = doctor(command=on_stock(tmp_path), TF_FORCE_GPU_ALLOW_GROWTH="true")
    assert (faults, report["patches"], report["lstm"]) == ({}, [], "ok")
    assert warnings_in(report) == ["unpatched"]


@simulated
def test_no_driver(tmp_path):
    assert_diagnosis("no-driver", "--gpus all", **with_broken("libcuda.so", tmp_path))


def test_no_gpu():
    hidden = {"CUDA_VISIBLE_DEVICES": "-1", "SIMGPU_DEVICE_COUNT": "0"}
    assert_diagnosis("no-gpu", "Unset CUDA_VISIBLE_DEVICES", **hidden)


@simulated
@pytest.mark.parametrize("name", ["libcudnn", "libcufft"])
def test_a_missing_library(name, tmp_path):
    assert_diagnosis("missing-library", name, " install ", **with_broken(name, tmp_path))


@simulated
def test_only_another_major_cudnn_is_installed(tmp_path):
    settings = with_broken("libcudnn", tmp_path)
    (tmp_path / "libcudnn.so.6").touch()
    assert_diagnosis("cudnn-other-major", f"needs {CUDNN}", "libcudnn.so.6", **settings)


@simulated
@pytest.mark.only_if(MINOR > 0)
def test_a_cudnn_that_is_too_old():
    cause, old = (
        f"{MAJOR}.0.5 is loaded. TensorFlow needs {MAJOR}.{MINOR}.",
        release.cudnn_code(MAJOR, 0, 5),
    )
    assert_diagnosis("cudnn-too-old", cause, " install ", SIMGPU_CUDNN_VERSION=old)


@simulated
def test_a_cudnn_of_another_major_version():
    cause, other = f"{MAJOR - 1}.0.5 is loaded", release.cudnn_code(MAJOR - 1, 0, 5)
    assert_diagnosis("cudnn-other-major", cause, " install ", SIMGPU_CUDNN_VERSION=other)


@simulated
@pytest.mark.only_if(MAJOR == 8)
def test_a_cudnn_that_corrupts():
    minor, cuda = max(MINOR, 1), 12 if release.VERSION >= (2, 15) else 11
    parts = [f"8.{minor}.0 corrupts masked batches", f"cuDNN 8.9 for CUDA {cuda} is the cure"]
    parts.append(f"nvidia-cudnn-cu{cuda}==8.9")
    assert_diagnosis("cudnn-corrupts", *parts, SIMGPU_CUDNN_VERSION=release.cudnn_code(8, minor))


@simulated
def test_no_memory_left_for_cudnn():
    scarce = {"SIMGPU_MEMORY_MB": "2048", "SIMGPU_CUDNN_HANDLE_MB": "1536"}
    assert_diagnosis("no-memory", "of 2048 MiB", "TF_FORCE_GPU_ALLOW_GROWTH=true", **scarce)
    assert not doctor(**scarce, TF_FORCE_GPU_ALLOW_GROWTH="true")[1]


GROWTH = {
    "call": "tf.config.experimental.set_memory_growth(*tf.config.list_physical_devices('GPU'), 1)",
    "variable": "os.environ['TF_FORCE_GPU_ALLOW_GROWTH'] = 'true'",
}


@simulated
@pytest.mark.parametrize("how", GROWTH)
def test_memory_growth_set_too_late(how, tmp_path):
    script, start = tmp_path / "train.py", "import os, tensorflow as tf"
    script.write_text(f"{start}\ntf.constant(1.0)\n{GROWTH[how]}\n")
    assert_diagnosis("late-memory-growth", "train.py, line 3", "Move", arguments=[str(script)])
    script.write_text(f"{start}\n{GROWTH[how]}\ntf.constant(1.0)\n")
    assert not doctor(str(script))[1]


@simulated
@pytest.mark.needs("tensorflow/0003-empty-rows")
@pytest.mark.parametrize("package", ["tensorflow", "keras"][: 1 + release.HAS_KERAS_WHEEL])
def test_stock_installed_over_ours(package, tmp_path):
    settings = overlaid(os.environ["TFWHEEL_STOCK_PYTHON"], package, tmp_path)
    assert_diagnosis(f"stock-{package}", "--force-reinstall", f"=={tf.__version__}+cu", **settings)


@simulated
@pytest.mark.needs("tf_keras/0001-any-mask")
def test_stock_tf_keras_is_named_and_keras_is_not(tmp_path):
    settings = overlaid(os.environ["TFWHEEL_STOCK_PYTHON"], "tf_keras", tmp_path)
    command = f"'tensorflow[tf-keras]=={tf.__version__}+cu"
    assert_diagnosis("stock-tf-keras", command, TF_USE_LEGACY_KERAS="1", **settings)

    # As Transformers uses it, beside Keras 3.
    (script := tmp_path / "train.py").write_text(
        "import tensorflow as tf, tf_keras\n"
        "x, mask = tf.ones([1, 2, 1]), tf.constant([[False, True]])\n"
        "tf.keras.layers.GRU(2, name='new')(x, mask=mask)\n"
        "tf_keras.layers.GRU(2, name='old')(x, mask=mask)\n"
    )
    report, faults = doctor(str(script), **settings)
    assert list(faults) == ["stock-tf-keras"]
    assert {each["name"]: each["route"] for each in report["layers"]} == {
        "new": "cuDNN",
        "old": "slow loop",
    }


@simulated
def test_a_failing_lstm():
    assert_diagnosis("lstm-failed", "InternalError", SIMGPU_FAIL="backward")


@simulated
def test_a_crash(tmp_path):
    (tmp_path / "crash.py").write_text("import os; os.abort()")
    assert_diagnosis("crash", "status -6", arguments=[str(tmp_path / "crash.py")])


def test_no_tensorflow(tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise ImportError('half installed')")
    assert_diagnosis("no-tensorflow", "half installed", PYTHONPATH=str(tmp_path))


@simulated
def test_a_script_that_raises(tmp_path):
    (tmp_path / "train.py").write_text("import sys; raise ValueError(sys.argv[1])")
    arguments = [str(tmp_path / "train.py"), "--", "--epochs"]
    assert_diagnosis("script-failed", "ValueError: --epochs", arguments=arguments)


@simulated
def test_a_gpu_that_is_older_than_the_wheels_code():
    assert_diagnosis("gpu-unsupported", "capability 3.0", "ARCHS", SIMGPU_COMPUTE_CAPABILITY="30")


@simulated
def test_a_gpu_that_the_loaded_cudnn_does_not_support():
    settings, remedy = {"SIMGPU_COMPUTE_CAPABILITY": "120"}, "needs cuDNN 9.7"
    if MAJOR == 9:
        settings, remedy = {"SIMGPU_CUDNN_VERSION": release.cudnn_code(9, 11)}, "cu12<9.11"
    assert_diagnosis("cudnn-gpu-unsupported", "does not support compute", remedy, **settings)
