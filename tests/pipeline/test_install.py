"""Installing our wheel, and tfwheel itself, as users do. test_release.py installs from an index."""

import shlex
import shutil
import sys

import pytest

from support.command import call, succeeded, tfwheel
from tfwheel import resources
from tfwheel.fetch.environments import stock_python
from tfwheel.files import digests_in, sha256_of
from tfwheel.pack import built_wheels

UV = [sys.executable, "-m", "uv"]
EMPTY_ROW = """
import tensorflow as tf
from rnn_case import Case
case = Case([3, 0])
case.assert_close(case.forward_and_backward())
print(tf.__file__)
"""


@pytest.fixture
def printed_arguments(dist):
    """What follows `pip install` in the command that the build printed."""
    command = shlex.split(dist.with_name("output").read_text().splitlines()[-1])
    assert command[:2] == ["pip", "install"]
    return command[2:]


def run_empty_row(python, environment, *paths):
    path = ":".join(map(str, [*paths, resources.REGRESSION_SUITE]))
    return call(python, "-c", EMPTY_ROW, env={**environment, "PYTHONPATH": path})


def test_the_build_ends_with_size_and_digest(dist, wheel):
    summary = f"{wheel.stat().st_size / 1e6:.1f} MB, sha256 {sha256_of(wheel)}"
    assert summary in dist.with_name("output").read_text()


def test_and_cuda_resolves_to_cudnn_8_9(printed_arguments):
    *options, pin = printed_arguments
    resolved = call(*UV, "pip", "compile", "--python-version=3.11", *options, "-", input=pin)
    assert "nvidia-cudnn-cu11==8.9." in resolved
    assert "tensorflow==2.14.1+cu118.cudnn89.2" in resolved


def test_a_target_install_has_the_fixes(wheel, target, inputs, cache, on_simulator, tmp_path):
    folder = tmp_path / "my packages"
    pip = [sys.executable, "-m", "pip", "install", "--no-compile", "--no-deps"]
    call(*pip, "--target", folder, wheel)
    assert str(folder) in run_empty_row(stock_python(target, inputs, cache), on_simulator, folder)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_tfwheel_works_outside_the_checkout(origin, new_python, target, wheel, cache, tmp_path):
    # A repository of the working tree, so that edits not yet committed are tested too.
    repository = tmp_path / "repository"
    shutil.copytree(resources.ROOT, repository, ignore=shutil.ignore_patterns(".*", "dist"))
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        call(*git, *command)
    package = f"git+{repository.as_uri()}"
    if origin == "wheel":
        call(*UV, "build", "--out-dir", tmp_path / "built", repository)
        (package,) = (tmp_path / "built").glob("*.whl")
    call(*UV, "pip", "install", "--python", new_python, package)
    shutil.rmtree(repository)

    installed = {"command": [new_python.with_name("tfwheel")], "PYTHONPATH": ""}
    succeeded(tfwheel("build", "--cuda", "11.8", cache=cache.root, cwd=tmp_path, **installed))
    assert sha256_of(built_wheels(target, tmp_path / "dist")[0]) == sha256_of(wheel)
    (data,) = new_python.parent.parent.glob("lib/*/site-packages/tfwheel/data")
    for folder in ("tests/regression", "tests/simgpu", "docker"):
        assert digests_in(data / folder) == digests_in(resources.ROOT / folder)
