"""The doctor's verdict on GPUs and builds that the simulator cannot stand for."""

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


def on_blackwell(version, patches, cublas, ptxas, cudnn):
    libraries = {"libcudnn.so.9": cudnn, "libcublas.so.12": cublas}
    facts = {
        "tensorflow": {"version": version, "cuda": "12.5.1", "architectures": ["compute_90"]},
        "keras": {"version": "3.16.0", "patched": True},
        "patches": patches,
        "gpus": ["Made-up GPU"],
        "compute_capabilities": ["12.0"],
        "libraries": [{"name": name, "version": found} for name, found in libraries.items()],
        "lstm": "ok",
        "ptxas": ptxas,
    }
    findings = {finding.code: finding.remedy for finding in diagnose(facts, "")}
    assert findings.pop("gpu-compiles-ptx")
    findings.pop("unpatched", None)
    return findings


def test_the_libraries_that_2_19_pins_are_named_on_blackwell():
    fixed = ["gpu-code/0001-ptx-for-later-gpus"]
    found = on_blackwell("2.19.1", fixed, "12.5.3", "12.5.82", "9.3.0")
    assert (
        '"nvidia-cublas-cu12>=12.8" "nvidia-cuda-nvcc-cu12>=12.8"' in found["cuda-gpu-unsupported"]
    )
    assert '"nvidia-cudnn-cu12>=9.7"' in found["cudnn-gpu-unsupported"]
    assert on_blackwell("2.19.1", fixed, "12.8.4", "12.8.93", "9.7.1") == {}


@pytest.mark.parametrize(("version", "codes"), [("2.19.1", ["hopper-only-ptx"]), ("2.21.0", [])])
def test_stocks_ptx_on_blackwell(version, codes):
    assert list(on_blackwell(version, [], "12.9.1", "12.9.86", "9.10.2")) == codes


@pytest.mark.parametrize(
    ("version", "cuda", "pin"),
    [
        ("2.14.1", "11.8", "cu11==8.9"),
        ("2.17.1", "12.3", "cu12==8.9"),
        ("2.18.1", "12.5", "cu12==9"),
    ],
)
def test_the_cudnn_to_install_is_one_that_the_release_loads(version, cuda, pin):
    facts = {
        "tensorflow": {"version": version, "cuda": cuda, "architectures": []},
        "keras": {"version": None, "patched": True},
        "patches": ["one"],
        "gpus": ["Made-up GPU"],
        "libraries": [],
        "lstm": "It failed.",
    }
    remedies = {finding.code: finding.remedy for finding in diagnose(facts, "")}
    assert f"nvidia-cudnn-{pin}." in remedies["lstm-failed"]
