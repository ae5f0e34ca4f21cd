"""On the simulated GPU, `make verify` samples the slowest tests' cases. This runs them all."""

import pytest

from tfwheel.manifest import read_fixes
from tfwheel.pack import built_wheels
from tfwheel.verify.suite import run_suite, suite_options
from tfwheel.verify.testbed import set_up

SAMPLED = {"every_combination": 24, "each_kind_of_gradient": 8, "a_reported_model": 3}


@pytest.mark.only_in_test_all
def test_every_case_of_the_sampled_tests(target, dist, inputs, engine, cache):
    wheels = built_wheels(target, dist)
    options = [*suite_options(read_fixes(wheels)), "--thorough", "-k", " or ".join(SAMPLED)]
    with set_up(target, wheels, inputs, real_gpu=False, engine=engine, cache=cache) as bed:
        for python, which in ((bed.ours, "patched"), (bed.stock, "stock")):
            run = run_suite(python, which, bed.simulated, options)
            assert [test.outcome for test in run.tests] == ["passed"] * sum(SAMPLED.values()), run
