"""A real GPU's verification, in its container, with only the driver and cuDNN simulated."""

import json
import re
from dataclasses import replace

import pytest

from support.machine import need_docker
from tfwheel import resources
from tfwheel.build import build
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.fetch import fetch
from tfwheel.fetch.programs import install_programs
from tfwheel.fetch.pypi import run_uv
from tfwheel.manifest import read_fixes
from tfwheel.matrix import Target, load_matrix
from tfwheel.verify.checks import check_device
from tfwheel.verify.suite import run_suite, suite_options
from tfwheel.verify.testbed import set_up

MATRIX = load_matrix(resources.MATRIX)


def doctor(python, runner, bed):
    (script,) = bed.ours.parent.parent.glob("lib/python3.*/site-packages/tf_rnn_doctor.py")
    output = runner.run([python, script, "--json"]).output
    return json.loads(output[output.index("{") :])


def assert_the_twin_fails_without_the_compiler(bed, runner, options, release):
    hidden = ("XLA_FLAGS", "PATH", "TF_JIT_CACHE_DIR")
    bare = replace(runner, settings={k: v for k, v in runner.settings.items() if k not in hidden})
    findings = doctor(bed.stock, bare, bed)["findings"]
    assert "no-libdevice" in [finding["code"] for finding in findings]
    # Earlier releases compile nothing unless XLA is asked for.
    if tuple(map(int, release.split("."))) >= (2, 11):
        (test,) = run_suite(
            bed.ours, "patched", bare, [*options, "-k", "optimizers and twin"]
        ).tests
        assert re.search("libdevice|JIT compilation failed", test.detail), test


@pytest.fixture
def tidy_up(stack, cache):
    """Each stack's CUDA libraries are about 3 GB, which `make test-all` has no room to keep."""
    yield
    if stack.runtime:
        cache.discard(install_programs(stack.runtime, cache))
    if names := {path.name for path in cache.root.glob("uv/wheels-*/*/**/nvidia-*")}:
        assert run_uv(cache, "cache", "clean", *sorted(names)).ok


@pytest.mark.only_in_test_all
@pytest.mark.parametrize("stack", MATRIX.stacks, ids=lambda stack: stack.name)
def test_the_real_gpu_path(stack, cache, own_dist, tidy_up):
    need_docker()
    target, engine = Target.select(MATRIX, stack.selector), Engine(EngineChoice.DOCKER, cache)
    wheels = [built.path for built in build(target, dist=own_dist, engine=engine, cache=cache)]
    inputs, options = fetch(target, cache), [*suite_options(read_fixes(wheels)), "--rehearsal"]
    with set_up(target, wheels, inputs, real_gpu=True, engine=engine, cache=cache) as bed:
        runner = bed.rehearsal()
        assert check_device(bed.ours, runner)[0].detail == ""
        paths = [library["path"] for library in doctor(bed.ours, runner, bed)["libraries"]]
        assert [path for path in paths if "libcublas.so" in path and "simulators" not in path]
        assert_the_twin_fails_without_the_compiler(bed, runner, options, stack.selects)
        run = run_suite(bed.ours, "patched", runner, options)
    assert [test for test in run.tests if test.outcome != "passed"] == []
    assert len(run.tests) == run.collected > 50
    # Only a run that calls itself a real GPU's opens the stable channel.
    assert run.device == "simulated"
