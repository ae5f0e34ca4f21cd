"""Keras 3 and the corrected GPU code, which the default release does not have.

A sample of their tests keeps `make test` within its time. `make verify TF=2.19` runs them all.
"""

from zipfile import ZipFile

from tfwheel import resources
from tfwheel.build import build
from tfwheel.fetch import fetch
from tfwheel.manifest import read_dist_info, read_fixes
from tfwheel.matrix import Target, load_matrix
from tfwheel.verify.checks import check_coverage
from tfwheel.verify.suite import run_suite, suite_options
from tfwheel.verify.testbed import set_up


def test_their_tests_pass_on_ours_and_fail_on_stock(engine, cache, tmp_path):
    target = Target.select(load_matrix(resources.MATRIX), tf="2.19")
    wheels = [built.path for built in build(target, dist=tmp_path, engine=engine, cache=cache)]
    with ZipFile(wheels[1]) as keras:  # It may be installed alone.
        assert b"def main" in keras.read("keras_rnn_doctor.py")
    assert b"tf-rnn-doctor = keras_rnn_doctor:main" in read_dist_info(wheels[1], "entry_points.txt")
    options = [
        *suite_options(read_fixes(wheels)),
        "--brief",
        "-k",
        "test_keras or test_doctor_layers or test_gpu_code or stock_tf_keras",
    ]
    inputs = fetch(target, cache)
    with set_up(target, wheels, inputs, real_gpu=False, engine=engine, cache=cache) as bed:
        runs = [
            run_suite(python, which, bed.simulated, options)
            for python, which in ((bed.ours, "patched"), (bed.stock, "stock"))
        ]
    for run in runs:
        assert [test for test in run.tests if test.outcome != "passed"] == []
        assert len(run.tests) > 10
    assert check_coverage(runs, read_fixes(wheels[1:2])).detail == ""
