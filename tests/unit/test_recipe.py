import re
import shlex

import pytest

from support.command import call, refused, tfwheel
from tfwheel import resources
from tfwheel.errors import UsageError
from tfwheel.matrix import Target, load_matrix
from tfwheel.pack.metadata import edit_metadata
from tfwheel.source.preflight import Needs, ready_image
from tfwheel.source.recipe import Recipe

MATRIX = load_matrix(resources.MATRIX)
TARGET = Target.select_source(MATRIX, "11.6")


def test_a_source_build_has_a_version_and_a_stack_of_its_own():
    row = Target.select_source(MATRIX, "11.x").row
    assert (row.stack, row.version) == ("cu118-cudnn89-source", "2.14.1+cu118.cudnn89.source.2")


@pytest.mark.parametrize("versions", [("12.5",), ("11.8", "9"), ("11.8", "8.9", "3.8")])
def test_what_cannot_be_built_lists_what_can(versions):
    with pytest.raises(UsageError, match=r"(?s)cannot be built for.*may be "):
        Target.select_source(MATRIX, *versions)


@pytest.mark.parametrize("archs", ["sm_90", "70", "sm_70;reboot", "sm_70,"])
def test_an_architecture_that_this_cuda_lacks(archs):
    with pytest.raises(UsageError, match=r"CUDA 11\.6 cannot compile"):
        Recipe(target=TARGET, archs=archs)


def test_only_fetching_has_the_network_unless_bazel_is_remote():
    def online(*arguments):
        steps = Recipe(target=TARGET, bazel_args=arguments).steps()
        return [step.title for step in steps if "--network=none" not in step.container_options()]

    assert online("--jobs=4") == ["Fetch Bazel", "Fetch the dependencies"]
    assert online("--remote_executor=grpc://farm")[2:] == ["Compile TensorFlow"]


def test_credentials_in_bazels_arguments_are_refused(cache):
    arguments = ["--from=source", "--bazel-args=--remote_header=Authorization=hunter2"]
    refused(result := tfwheel("build", *arguments, cache=cache.root), "BAZELRC")
    assert "hunter2" not in result.stdout


def test_a_dry_run_prints_the_exact_commands():
    settings = [
        "CUDA=11.6",
        "FROM=source",
        "DRY_RUN=1",
        "BAZEL_ARGS=--remote_cache=grpc://c --copt='-a b'",
    ]
    lines = call("make", "-s", "wheel", *settings, cwd=resources.ROOT).splitlines()
    recipe = Recipe(target=TARGET, bazel_args=("--remote_cache=grpc://c", "--copt=-a b"))
    commands = [tuple(shlex.split(line)) for line in lines if not line.startswith(("#", "export"))]
    assert commands == [step.argv for step in recipe.steps()]
    assert f"export BAZELISK_VERIFY_SHA256={MATRIX.from_source.bazel.sha256}" in lines


def test_all_that_is_missing_is_said_at_once(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(UsageError, match=r"(?s)GB of memory.*GB of free disk.*Docker and a CUDA"):
        ready_image(Recipe(target=TARGET), Needs(memory_gb=10**6, disk_gb=10**9), cache)


def test_a_source_build_requires_and_is_tested_on_its_own_libraries():
    official = b"Version: 1\nRequires-Dist: tensorrt\nRequires-Dist: numpy\n"
    for name in ("cublas-cu11==11.11", "cudnn-cu11==8.7"):
        official += f"Requires-Dist: nvidia-{name}; extra == 'and-cuda'\n".encode()

    def libraries(cuda, cudnn):
        row = Target.select_source(MATRIX, cuda, cudnn).row
        metadata = edit_metadata(official, version="1", require=row.require, drop=row.drop)
        return re.findall(r"nvidia-(\w+)-cu11==(\d+\.\d+)", metadata.decode()), row.runtime

    assert libraries("11.6", "8.6") == ([("cudnn", "8.6")], ("cudatoolkit=11.6",))
    assert libraries("11.8", "8.9") == ([("cublas", "11.11"), ("cudnn", "8.9")], ())
