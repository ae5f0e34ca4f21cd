"""The releases beside the default. `make test-all` verifies each in full."""

import shutil
import sys

import pytest

from support.command import call, refused, succeeded, tfwheel
from tfwheel import resources
from tfwheel.build import build
from tfwheel.fetch import fetch
from tfwheel.fetch.pypi import download_wheel
from tfwheel.manifest import read_fixes, read_manifest
from tfwheel.matrix import Target, load_matrix
from tfwheel.patch import patch_kernel, patch_wheel_files
from tfwheel.patch.plan import plan_for
from tfwheel.patch.series import load_series
from tfwheel.verify.suite import run_suite, suite_options
from tfwheel.verify.testbed import set_up

MATRIX = load_matrix(resources.MATRIX)
MATRIX_1 = resources.ROOT / "tests/stored/matrix-1.toml"
REPORTS = "test_the_reported_crash or test_a_longer_batch_with_a_short_row_after_a_full_one"


def test_the_two_original_reports_on_cuda_10_1(engine, cache, tmp_path):
    target = Target.select(MATRIX, "10.1")
    (wheel,) = (built.path for built in build(target, dist=tmp_path, engine=engine, cache=cache))
    assert wheel.name == "tensorflow-2.3.4+cu101.cudnn76.2-cp38-cp38-manylinux2010_x86_64.whl"
    options = [*suite_options(read_fixes([wheel])), "-k", REPORTS]
    inputs = fetch(target, cache)
    with set_up(target, [wheel], inputs, real_gpu=False, engine=engine, cache=cache) as bed:
        for python, which in ((bed.stock, "stock"), (bed.ours, "patched")):
            run = run_suite(python, which, bed.simulated, options)
            assert [test.outcome for test in run.tests] == ["passed"] * 2, run


@pytest.mark.parametrize("tf", [release.version for release in MATRIX.releases])
def test_each_releases_ports_apply_over_the_fixes(tf, inputs, cache):
    plan = plan_for(Target.select(MATRIX, tf=tf), resources.PATCHES)
    tree = patch_kernel(inputs.source, plan, cache)
    assert b"class EmptyRows" in tree.read()["tensorflow/core/kernels/cudnn_rnn_ops.cc"]


@pytest.mark.parametrize(
    "keras", [*MATRIX.keras.values(), *MATRIX.tf_keras.values()], ids=lambda keras: keras.name
)
def test_each_keras_takes_its_patches_and_imports_what_they_call(keras, cache):
    series = load_series(resources.PATCHES / keras.project, keras.version)
    tree = patch_wheel_files(download_wheel(keras, cache), series, cache)
    assert {outcome for _, outcome in tree.patches} == {"applied"}
    lint = ["ruff", "check", "--isolated", "--no-cache", "--select=F821", tree.path]
    assert "All checks passed" in call(sys.executable, "-m", *lint)


def test_an_added_release_is_read_from_its_wheel(cache, tmp_path):
    """Taken out of the matrix and added again, it comes back as it was."""
    head, *entries = resources.MATRIX.read_text().split("[[tensorflow]]")
    kept = [entry for entry in entries if 'version = "2.19.1"' not in entry]
    (matrix := tmp_path / "matrix.toml").write_text("[[tensorflow]]".join([head, *kept]))
    before, options = matrix.read_text(), ["--add", "2.19.1", "--matrix", matrix]
    assert "--tf 2.19.1" in succeeded(tfwheel("matrix", *options, cache=cache.root))
    assert matrix.read_text().startswith(before)
    added, ours = (
        Target.select(each, tf="2.19").tensorflow for each in (load_matrix(matrix), MATRIX)
    )
    assert added == ours.model_copy(update={"verified": False, "revision": 1})
    assert added.hopper_only

    once = matrix.read_text()
    succeeded(tfwheel("matrix", *options, cache=cache.root))
    absent = tfwheel("matrix", "--add", "2.19.99", "--matrix", matrix, cache=cache.root)
    refused(absent, "Cannot list tensorflow 2.19.99")
    assert matrix.read_text() == once


def test_a_new_row_of_format_1_needs_only_the_matrix(cache, tmp_path):
    text = MATRIX_1.read_text()
    row = '[[row]]\ncuda = "10.2"\ncudnn = "7.6"\ntensorflow = "2.3.0"\nrevision = 1\n'
    (matrix := tmp_path / "matrix.toml").write_text(
        f'{text}\n{row}python = "3.8"\ncompile = "2.3"\n'
    )
    refused(tfwheel("matrix", "--matrix", matrix, cache=cache.root), "wheels", "--pin")
    assert "Pinned tensorflow-2.3.0-cp38" in succeeded(
        tfwheel("matrix", "--pin", "--matrix", matrix, cache=cache.root)
    )
    assert matrix.read_text().startswith(text)
    assert "2.3.0" in succeeded(tfwheel("matrix", "--matrix", matrix, cache=cache.root))


def test_building_every_release_goes_on_past_a_failed_one(dist, cache, tmp_path):
    head, default, *_, windows = MATRIX_1.read_text().split("[[row]]")
    # With no Keras patch for 2.14, the first row fails and the Windows row must still build.
    (matrix := tmp_path / "matrix.toml").write_text("[[row]]".join([head, default, windows]))
    patches = shutil.copytree(resources.PATCHES, tmp_path / "patches")
    for folder in patches.glob("keras/2.13-*"):
        shutil.rmtree(folder)
    options = ["--all", "--matrix", matrix, "--patches", patches, "--dist", tmp_path]
    refused(
        tfwheel("build", *options, cache=cache.root), "FAILED: No Keras patch", "| cu112-windows"
    )
    (keras,) = tmp_path.glob("cu112-windows/*.whl")
    assert keras.name == "keras-2.10.0+cu112.windows.1-py2.py3-none-any.whl"
    assert "tf_rnn_doctor.py" in [pin.file for pin in read_manifest(keras).files]
