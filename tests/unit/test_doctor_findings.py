"""The doctor's verdict on GPUs and builds that no row has."""

import runpy

import pytest

from tfwheel import resources

diagnose = runpy.run_path(str(resources.OVERLAY / "tf_rnn_doctor.py"))["diagnose"]


def codes(capability="8.6", built=("sm_80",), cudnn="8.9.6", version="2.14.1", **more):
    facts = {
        "tensorflow": {"version": version, "cuda": "11.8", "architectures": built},
        "keras": {"version": None, "patched": True},
        "patches": ["one"],
        "gpus": ["Made-up GPU"],
        "compute_capabilities": [capability],
        "libraries": [{"name": "libcudnn.so.8", "version": cudnn}],
        "lstm": "ok",
        "libdevice": "somewhere",
    }
    return {finding.code: finding.severity for finding in diagnose(facts | more, "")}


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, {}),
        ({"capability": "9.0"}, {"gpu-unsupported": "fault"}),
        ({"capability": "9.0", "built": ["compute_80"]}, {"gpu-compiles-ptx": "warning"}),
        ({"cudnn": "7.6.5"}, {"cudnn-gpu-unsupported": "fault"}),
        ({"libdevice": None}, {"no-libdevice": "fault"}),
        ({"libdevice": None, "version": "2.4.4"}, {"no-libdevice": "warning"}),
    ],
)
def test_findings(facts, expected):
    assert codes(**facts) == expected
