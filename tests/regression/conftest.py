"""The regression suite. `tfwheel verify` runs it inside a built wheel's environment.

Nothing here or in a fixture may touch the GPU: each test runs in a fork of this process.
"""

import os
import random
import re
import unittest
from functools import partial
from pathlib import Path

import pytest

pytest.register_assert_rewrite("device", "keras_case", "rnn_case")

import device  # noqa: E402
import release  # noqa: E402
from isolation import run_forked  # noqa: E402
from on_stock import expect_the_fault  # noqa: E402

KERAS_TESTS = re.compile(r"test_keras|test_doctor_layers|.*a_healthy_installation|.*the_device_is")


def pytest_addoption(parser):
    parser.addoption("--device", choices=["gpu", "simulated"], required=True)
    parser.addoption("--rehearsal", action="store_true", help="run a real GPU's tests, simulated")
    parser.addoption("--patches", default="", help="the patches that the wheel carries")
    parser.addoption("--upstream", default="", help="those that stock has already")
    parser.addoption("--thorough", action="store_true", help="as on a real GPU: sample nothing")
    parser.addoption("--brief", action="store_true", help="one test of each file, for each patch")
    parser.addoption("--every-kernel", action="store_true", help="assemble all of the PTX")
    parser.addoption("--stock", action="store_true", help="show that the fixes' tests fail")
    parser.addoption("--keras-only", action="store_true", help="only the tests of Keras")
    parser.addoption("--set-patches", help="for a patch set's tests: all of its patches")
    parser.addoption("--count-into", help="a file for the number of tests that should run")


def _patch_of(marker):
    """tf_keras has Keras 2's fixes, in a series of its own."""
    name = marker.args[0]
    return f"tf_{name}" if release.USES_TF_KERAS and name.startswith("keras/") else name


def _wrong_marker(item, option):
    """In a set's tests, a misspelt name would leave the test out without a word."""
    if option.set_patches is None:
        return None
    known = option.set_patches.split(",")
    fixes = item.get_closest_marker("fixes")
    if fixes and not (len(fixes.args) == 1 and "stock" in fixes.kwargs):
        return 'Write fixes("SET/PATCH", stock="a pattern for how stock fails").'
    others = f"{option.patches},{option.upstream}".split(",")
    for marker in (marker for name in ("fixes", "needs") for marker in item.iter_markers(name)):
        name = marker.args[0] if marker.args else None
        if name not in known and (marker is fixes or name not in others):
            return f"This set has no patch {name!r}. It has {', '.join(known)}."
    return None


def _applies(item, option):
    """Tests that cannot run on this release or device are left out, so that any skip is a fault."""
    if item.name == "test_session":  # A method of tf.test.TestCase, which skips itself.
        return False
    if _wrong_marker(item, option):
        return not option.stock
    if option.keras_only and not KERAS_TESTS.match(item.nodeid):
        return False
    excluded = ["simulated_only"]
    if option.device == "simulated":
        excluded = ["gpu_only", "simulated_only" if option.rehearsal else "compiles"]
    if any(map(item.get_closest_marker, excluded)):
        return False
    if not all(marker.args[0] for marker in item.iter_markers("only_if")):
        return False
    fixes = item.get_closest_marker("fixes")
    carried = option.patches.split(",")
    if option.stock:
        return bool(fixes) and _patch_of(fixes) in carried
    needed = [
        _patch_of(marker) for name in ("fixes", "needs") for marker in item.iter_markers(name)
    ]
    return set(needed) <= {*carried, *option.upstream.split(",")}


def _is_thorough(option):
    return option.thorough or option.device == "gpu"


def _choose(choices, salt):
    """The same on every run of one build. Other builds choose otherwise, and so cover the rest."""
    return random.Random(f"{release.NAME} {salt}").choice(choices)


def _one_of_each(items, group_of):
    """One test of each group, for each patch."""
    groups = {}
    for item in items:
        fixes = item.get_closest_marker("fixes")
        groups.setdefault((group_of(item), fixes and _patch_of(fixes)), []).append(item)
    return [_choose(cases, key) for key, cases in groups.items()]


def _slow_cases_together(item):
    """A slow test's cases show the same fault, and each takes seconds to do it."""
    return item.originalname if item.get_closest_marker("slow_on_stock") else item.nodeid


def pytest_collection_modifyitems(config, items):
    for item in items:
        if isinstance(getattr(item, "instance", None), unittest.TestCase):
            # pytest would run it in this process, and count a pass on stock as the fault.
            item.runtest = partial(_run, item, item.instance.debug)
        if (fixes := item.get_closest_marker("fixes")) and fixes.args:
            item.user_properties.append(("fixes", _patch_of(fixes)))
    kept = [item for item in items if _applies(item, config.option)]
    if config.option.brief:
        kept = _one_of_each(kept, lambda item: item.path.name)
    elif config.option.stock and not _is_thorough(config.option):
        kept = _one_of_each(kept, _slow_cases_together)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = kept
    if config.option.count_into:
        Path(config.option.count_into).write_text(str(len(kept)))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    _run(pyfuncitem, partial(pyfuncitem.obj, **arguments))
    return True


def _run(item, body):
    def test():
        # Tests share the GPU, and compare float32 at its full precision.
        os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
        release.use_full_precision()
        device.SIMULATED = item.config.option.device == "simulated"
        body()

    if problem := _wrong_marker(item, item.config.option):
        pytest.fail(problem, pytrace=False)
    if item.config.option.stock:
        expect_the_fault(test, item.get_closest_marker("fixes").kwargs["stock"])
        return
    outcome, text = run_forked(test)
    if outcome == "skipped":
        pytest.skip(text)
    if outcome == "failed":
        pytest.fail(text, pytrace=False)


@pytest.fixture
def kernel_fixes(request):
    """The fixes to the C++ code that should be in force."""
    names = f"{request.config.option.patches},{request.config.option.upstream}".split(",")
    return sorted(name for name in names if name.startswith(("tensorflow/", "ports/", "gpu-code/")))


@pytest.fixture
def thorough(request):
    return _is_thorough(request.config.option)


@pytest.fixture
def some_of(request, thorough):
    """All of the choices in a thorough run, and otherwise one."""
    return lambda choices: list(choices) if thorough else [_choose(choices, request.node.nodeid)]
