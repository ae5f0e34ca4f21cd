"""On the simulated GPU, `make verify` samples the layers' options. This runs them all."""

import pytest

from tfwheel.manifest import read_fixes
from tfwheel.pack import built_wheels
from tfwheel.verify.suite import run_suite, suite_options
from tfwheel.verify.testbed import set_up


@pytest.mark.only_in_test_all
def test_every_combination_of_layer_options(target, dist, inputs, engine, cache):
    wheels = built_wheels(target, dist)
    options = suite_options(read_fixes(wheels))
    options += ["--thorough", "-k", "test_every_combination"]
    with set_up(target, wheels, inputs, real_gpu=False, engine=engine, cache=cache) as bed:
        run = run_suite(bed.ours, "patched", bed.simulated, options)
    assert [test.outcome for test in run.tests] == ["passed"] * 24, run
