from xml.etree import ElementTree

import pytest

from support.command import refused, tfwheel
from support.releases import make_release
from tfwheel.errors import PublishError
from tfwheel.publish.gate import Channel, admit
from tfwheel.report import Report, Result, SuiteRun, beside, write_report
from tfwheel.verify.runner import Runner


@pytest.fixture
def wheels(tmp_path):
    return make_release(tmp_path, device="gpu")


def read(wheels):
    return Report.model_validate_json(beside(wheels[0], ".report.json").read_bytes())


def gpu_run(outcome, collected=1):
    tests = [Result(name="test_<x>", outcome=outcome, detail="a & b")]
    return SuiteRun(wheel="patched", device="gpu", collected=collected, tests=tests)


def test_a_real_gpus_report_opens_both_channels(wheels):
    for channel in Channel:
        assert [wheel.path for wheel in admit(wheels, channel).wheels] == wheels


def test_a_simulated_report_opens_only_staging(tmp_path):
    wheels = make_release(tmp_path)
    assert admit(wheels, Channel.STAGING).report.device == "simulated"
    with pytest.raises(PublishError, match=r"(?s)simulated GPU.*CHANNEL=staging"):
        admit(wheels, Channel.STABLE)


def test_a_missing_or_cut_report(wheels):
    path = beside(wheels[0], ".report.json")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(PublishError, match="partial or damaged"):
        admit(wheels, Channel.STAGING)
    path.unlink()
    with pytest.raises(PublishError, match=r"(?s)has no report.*make verify"):
        admit(wheels, Channel.STAGING)


@pytest.mark.parametrize("which", [0, 1], ids=["tensorflow", "keras"])
def test_a_report_for_other_bytes(wheels, which):
    with wheels[which].open("ab") as wheel:
        wheel.write(b"\0")
    with pytest.raises(PublishError, match=f"other bytes than {wheels[which].name[:5]}"):
        admit(wheels, Channel.STAGING)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda r: {"runs": (gpu_run("failed"), *r.runs[1:])}, "failed verification: test_<x>"),
        (lambda r: {"runs": (gpu_run("skipped"), *r.runs[1:])}, "partial.*was skipped"),
        (lambda r: {"runs": (gpu_run("passed", 2), *r.runs[1:])}, "partial. 1 of 2 tests"),
        (lambda r: {"runs": r.runs[1:]}, "partial. The patched wheel has no gpu run"),
        (lambda r: {"runs": r.runs[:2]}, "partial. The stock wheel has no"),
        (lambda r: {"checks": r.checks[1:]}, "partial. The auditwheel check did not run"),
        (lambda r: {"checks": (Result(name="auditwheel", outcome="failed"),)}, "auditwheel failed"),
    ],
)
def test_a_failed_or_partial_report(wheels, spoil, reason):
    report = read(wheels)
    write_report(report.model_copy(update=spoil(report)), wheels[0])
    with pytest.raises(PublishError, match=reason):
        admit(wheels, Channel.STAGING)


def test_junit_holds_the_digests_and_each_result(wheels):
    report = read(wheels).model_copy(update={"runs": (gpu_run("failed"),)})
    suite = ElementTree.fromstring(report.junit()).find("*[@name='patched wheel, real GPU']")
    assert (suite.get("failures"), suite.findtext("*[@name='test_<x>']/failure")) == ("1", "a & b")
    values = {entry.get("value") for entry in suite.iter("property")}
    assert {wheel.sha256 for wheel in report.wheels} <= values


@pytest.mark.parametrize("device", ["gpu", "simulated"])
def test_only_a_gpu_run_gives_its_container_the_gpus(device, cache, tmp_path):
    runner = Runner(device=device, settings={}, image="test", scratch=tmp_path, cache=cache)
    assert ("--gpus=all" in runner.container_options()) == (device == "gpu")


def test_the_command_names_what_to_verify(tmp_path):
    wheels = make_release(tmp_path)
    beside(wheels[0], ".report.json").unlink()
    result = tfwheel("publish", cache=tmp_path / "cache", cwd=tmp_path)
    refused(result, "has no report", "make verify CUDA=11.8")
