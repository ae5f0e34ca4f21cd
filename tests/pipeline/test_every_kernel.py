"""`make verify` assembles a sample of the corrected PTX. This assembles all of it."""

import pytest

from tfwheel import resources
from tfwheel.build import build
from tfwheel.fetch import fetch
from tfwheel.manifest import read_fixes
from tfwheel.matrix import Target, load_matrix
from tfwheel.verify.suite import run_suite, suite_options
from tfwheel.verify.testbed import set_up

MATRIX = load_matrix(resources.MATRIX)


@pytest.mark.only_in_test_all
@pytest.mark.parametrize("tf", [each.version for each in MATRIX.releases if each.hopper_only])
def test_every_corrected_kernel_assembles(tf, engine, cache, own_dist):
    target = Target.select(MATRIX, tf=tf)
    wheels = [built.path for built in build(target, dist=own_dist, engine=engine, cache=cache)]
    options = [
        *suite_options(read_fixes(wheels)),
        "--every-kernel",
        "-k",
        "test_the_kernels_assemble",
    ]
    inputs = fetch(target, cache)
    with set_up(target, wheels, inputs, real_gpu=False, engine=engine, cache=cache) as bed:
        runs = [
            run_suite(python, which, bed.simulated, options)
            for python, which in ((bed.ours, "patched"), (bed.stock, "stock"))
        ]
    for run in runs:
        assert {test.outcome for test in run.tests} == {"passed"}, run
