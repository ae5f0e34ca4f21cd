"""All of the source route that can be real without a CUDA image and hours of compiling."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from zipfile import ZipFile

import pytest

from support.command import call, refused, succeeded, tfwheel
from support.machine import base_image_for_apt, need_docker
from support.sets import diff_of, edit_of, make_set
from tfwheel import resources
from tfwheel.build import build_from_source
from tfwheel.errors import CompileError
from tfwheel.fetch.programs import install_programs
from tfwheel.fetch.source_tools import fetch_source_tools
from tfwheel.files import digests_in
from tfwheel.manifest import read_manifest
from tfwheel.matrix import Target
from tfwheel.pack import built_wheels
from tfwheel.source.preflight import Needs, ready_image
from tfwheel.source.recipe import PIP_PACKAGE, Recipe

WORKSPACE = resources.ROOT / "tests/pipeline/bazel_workspace"


@pytest.fixture(scope="module")
def recipe(target):
    # 8.6, whose wheel the overlay has already downloaded.
    return Recipe(
        target=Target.select_source(target.matrix, "11.8", "8.6"), archs="sm_70,compute_80"
    )


@pytest.fixture(scope="module")
def tools(recipe, cache):
    return fetch_source_tools(recipe.target, cache)


@pytest.fixture(scope="module")
def bazel(cache):
    """conda-forge lacks 6.1.0, and bazelisk cannot always reach Bazel's own downloads."""
    prefix = install_programs(["bazel=6.5"], cache)
    # Its own wrapper cannot be reached through bazelisk's symlink, and its helper programs work
    # only as conda unpacked them, four folders below their libraries, and dated in the future.
    (unpacked,) = prefix.glob("share/bazel/install/*")
    (wrapper := prefix / "bin/bazel-for-bazelisk").write_text(
        f"""#!/bin/sh
        [ "$1" = --version ] && exec '{prefix}/bin/bazel-real' --version
        mkdir -p "$HOME/share/bazel/install" && ln -sfn '{prefix}/lib' "$HOME/lib"
        cp -anT '{unpacked}' "$HOME/share/bazel/install/1"
        find "$HOME/share/bazel/install/1" -exec touch -d '+10 years' {{}} +
        exec '{prefix}/bin/bazel-real' --server_javabase='{prefix}/lib/jvm' \\
            --install_base="$HOME/share/bazel/install/1" "$@"
        """
    )
    wrapper.chmod(0o755)
    return wrapper


def test_the_patches_apply_to_the_real_full_tree(tools, cache, tmp_path):
    tree = shutil.copytree(tools.tensorflow, tmp_path / "tree", True, copy_function=os.link)
    output = succeeded(tfwheel("patches", "apply", tree, cache=cache.root))
    assert "TensorFlow 2.14.1" in output
    assert (output.count(": applies"), output.count(": already present")) == (16, 1)
    again = succeeded(tfwheel("patches", "apply", tree, cache=cache.root))
    assert (again.count(": already present"), "Nothing to do" in again) == (17, True)


def test_the_targets_and_versions_are_upstreams(tools, recipe):
    package, _, name = PIP_PACKAGE.partition(":")
    assert re.search(
        rf'sh_binary\(\s+name = "{name}"', (tools.tensorflow / package / "BUILD").read_text()
    )
    assert f"//{PIP_PACKAGE}" in (tools.tensorflow / "ci/official/wheel.sh").read_text()
    pinned = recipe.target.matrix.from_source.bazel.version
    assert (tools.tensorflow / ".bazelversion").read_text().split()[0] == pinned


def test_the_real_configure_script_asks_nothing(tools, recipe, inputs, tmp_path):
    """With CUDA's real headers, and stand-ins for its libraries and compiler."""
    cuda = tmp_path / "cuda"
    shutil.copytree(
        inputs.sdk / "tensorflow/include/third_party/gpus/cuda/include", cuda / "include"
    )
    libraries = [
        "cudart.so.11.0",
        "cupti.so.11.8",
        "cublas.so.11",
        "cusolver.so.11",
        "curand.so.10",
    ]
    libraries += ["cufft.so.10", "cusparse.so.11"]
    files = dict.fromkeys([f"lib64/lib{name}" for name in libraries], "")
    files |= {"include/cupti.h": "", "nvvm/libdevice/libdevice.10.bc": ""}
    files |= {"bin/nvcc": "#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'"}
    files |= {"bin/bazel": "#!/bin/sh\necho 'bazel 6.1.0'"}
    for name, text in files.items():
        (cuda / name).parent.mkdir(parents=True, exist_ok=True)
        (cuda / name).write_text(text)
        (cuda / name).chmod(0o755)
    (tmp_path / "tools").mkdir()
    here = {"PATH": f"{cuda}/bin:{os.defpath}", "TF_CUDA_PATHS": f"{cuda},{tools.cudnn}"}
    here |= {"PYTHON_BIN_PATH": sys.executable, "GCC_HOST_COMPILER_PATH": str(cuda / "bin/nvcc")}
    argv = [sys.executable, tools.tensorflow / "configure.py", f"--workspace={tmp_path}"]
    output = call(
        *argv, env=recipe.environment() | here, cwd=tools.tensorflow, stdin=subprocess.DEVNULL
    )
    assert not re.search("Please|Do you", output), output
    settings = (tmp_path / ".tf_configure.bazelrc").read_text()
    assert 'TF_CUDA_COMPUTE_CAPABILITIES="sm_70,compute_80"' in settings
    assert "build --config=cuda\n" in settings


def test_bazel_accepts_our_flags_beside_the_real_bazelrc(tools, recipe, bazel, tmp_path):
    shutil.copy(tools.tensorflow / ".bazelrc", tmp_path)
    # The real repository needs a CUDA toolkit. Only its one setting is wanted here.
    (tmp_path / "WORKSPACE").write_text(
        'local_repository(name = "local_config_cuda", path = "cuda")'
    )
    (cuda := tmp_path / "cuda").mkdir()
    (cuda / "WORKSPACE").touch()
    (cuda / "flag.bzl").write_text(
        "flag = rule(lambda ctx: [], build_setting = config.bool(flag = True))"
    )
    (cuda / "BUILD").write_text(
        'load(":flag.bzl", "flag")\nflag(name = "enable_cuda", build_setting_default = False)'
    )

    def parse(recipe):
        _, *options, _ = (word.replace("/work", str(tmp_path)) for word in recipe.steps()[3].argv)
        argv = [tools.bazelisk, *options, "--announce_rc", "--noanalyze", "//:none"]
        environment = {"PATH": os.defpath, "HOME": str(tmp_path), "USE_BAZEL_VERSION": str(bazel)}
        return subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True)

    accepted = parse(recipe).stderr
    assert "Found applicable config definition build:cuda" in accepted
    assert "no such package" in accepted, accepted  # It got as far as the target.
    assert "Unrecognized option" in parse(replace(recipe, bazel_args=("--no-such",))).stderr


def test_a_small_workspace_all_the_way(recipe, tools, inputs, bazel, cache, tmp_path, monkeypatch):
    need_docker()
    monkeypatch.setenv("TFWHEEL_CUDA_IMAGE", base_image_for_apt(cache, tmp_path))
    monkeypatch.setenv("TFWHEEL_BAZEL", str(bazel))
    # A new name, so that no earlier run's result is found in the cache.
    workspace = shutil.copytree(WORKSPACE, tmp_path / os.urandom(8).hex())
    shutil.copytree(inputs.source, workspace, dirs_exist_ok=True)
    tools, work = replace(tools, tensorflow=workspace), tmp_path / "work"
    monkeypatch.setattr("tfwheel.source.work_folder", lambda *_: work)
    image = ready_image(recipe, Needs(memory_gb=0, disk_gb=0), cache)
    options = {"dist": tmp_path / "dist", "cache": cache, "patches": resources.PATCHES}

    # The first attempt compiles and then fails. The second finds only the disk cache.
    script = workspace / "tensorflow/tools/pip_package/build_pip_package.sh"
    working = script.read_text()
    script.write_text("#!/bin/sh\nexit 1\n")
    with pytest.raises(CompileError, match=r"(?s)Make the pip package failed.*resumes"):
        build_from_source(recipe, tools, image, **options)
    script.write_text(working)
    for compiled in work.glob("output/*/execroot/*/bazel-out"):
        call("chmod", "-R", "u+w", compiled)
        shutil.rmtree(compiled)
    said = []
    monkeypatch.setattr("tfwheel.console.note", lambda line, style="": said.append(line))
    wheel, keras = (built.path for built in build_from_source(recipe, tools, image, **options))
    assert "1 disk cache hit" in "\n".join(said)

    assert [wheel, keras] == built_wheels(recipe.target, tmp_path / "dist")
    version = "2.14.1+cu118.cudnn86.source.2"
    assert wheel.name == f"tensorflow-{version}-cp311-cp311-manylinux_2_31_x86_64.whl"
    assert "tensorflow/0003-empty-rows" in [patch.name for patch in read_manifest(wheel).patches]
    ZipFile(wheel).extractall(site := tmp_path / "site")
    names = " ".join(digests_in(site))
    assert ("libhelper" in names, "libcudart" in names) == (True, False)
    kernel = (site / "tensorflow/cudnn_rnn_ops.cc").read_text()
    assert "class EmptyRows" in kernel
    assert '"tfwheel:tensorflow/0003-empty-rows"' in kernel
    (cudart,) = work.glob("output/*/execroot/*/bazel-out/*/bin/*/*/*/libcudart.so.11.0")
    environment = {"PYTHONPATH": str(site), "LD_PRELOAD": str(cudart)}
    check = "from tensorflow import extension; print(extension.archs, extension.sum)"
    assert call(tools.python / "bin/python", "-c", check, env=environment) == "sm_70,compute_80 3\n"

    # A patch set may change what only Bazel can compile.
    name = "tensorflow/tools/pip_package/extension.c"
    diff = edit_of(name, (workspace / name).read_text(), "+ helper()", "+ helper() + 4")
    diff += diff_of("tensorflow/unwanted", "text\n", None)
    make_set(workspace, {"tensorflow/unwanted": "text\n"})
    target = recipe.target.with_sets([make_set(tmp_path / "acme", {"1.diff": diff})])
    wheel = build_from_source(replace(recipe, target=target), tools, image, **options)[0].path
    assert ".source.acme.1.2-" in wheel.name
    assert read_manifest(wheel).patches[-1].name == "acme/1"
    assert not (work / "src/tensorflow/unwanted").exists()
    ZipFile(wheel).extractall(site)
    assert call(tools.python / "bin/python", "-c", check, env=environment) == "sm_70,compute_80 7\n"


def test_the_real_command_stops_before_any_download(tmp_path):
    absent = {"DOCKER_HOST": f"unix://{tmp_path}/none"}
    result = tfwheel("build", "--from=source", "--cuda=11.x", cache=tmp_path, **absent)
    refused(result, "cannot start here", "No Docker engine", "hours on these", "DRY_RUN=1")
    assert not (tmp_path / "downloads").exists()
