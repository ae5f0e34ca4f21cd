import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import call
from tfwheel import resources
from tfwheel.fetch.programs import install_programs

WORKFLOWS = sorted((resources.ROOT / ".github/workflows").iterdir())
RELEASE = "team/tfwheel/.github/workflows/release.yml"


def test_actionlint_and_shellcheck(cache):
    programs = install_programs(["actionlint", "shellcheck"], cache) / "bin"
    config = resources.ROOT / ".github/actionlint.yaml"
    shellcheck = programs / "shellcheck"
    lint = [programs / "actionlint", "-config-file", config, "-shellcheck", shellcheck]
    assert call(*lint, *WORKFLOWS) == ""
    scripts = [path for path in resources.ROOT.glob("*ci/**/*") if path.is_file()]
    assert call(shellcheck, "--severity=warning", *scripts) == ""


def test_zizmor():
    assert "No findings" in call(Path(sys.executable).with_name("zizmor"), "--offline", *WORKFLOWS)


@pytest.mark.parametrize(
    ("event", "workflow", "allowed"),
    [
        ("push", f"{RELEASE}@refs/tags/v1", True),
        ("push", f"{RELEASE}@refs/heads/main", False),
        ("pull_request", f"{RELEASE}@refs/pull/1/merge", False),
        ("push", f"fork-of-{RELEASE}@refs/tags/v1", False),
    ],
)
def test_a_gpu_runner_runs_no_step_but_a_releases(event, workflow, allowed, tmp_path):
    job = {"GITHUB_EVENT_NAME": event, "GITHUB_WORKFLOW_REF": workflow}
    environment = {**os.environ, **job, "TFWHEEL_REPOSITORY": "team/tfwheel"}
    # Like GitHub's worker, this one goes on after a failed hook. It is also the nearest one, so
    # that the hook never reaches the worker of a runner that these tests are on.
    worker = shutil.copy(shutil.which("bash"), tmp_path / "Runner.Worker")
    steps = 'bash -ec \'"$0"; true\' "$0" && echo step; echo always'
    hook = resources.ROOT / "ci/gpu-runner/only-releases.sh"
    ran = subprocess.run(
        [worker, "-c", steps, hook], env=environment, capture_output=True, text=True
    )
    assert ran.stdout.split() == ["step", "always"] * allowed
    assert ("only tagged releases" in ran.stderr) != allowed


def test_no_artifact_is_kept_for_long():
    for text in map(Path.read_text, WORKFLOWS):
        assert text.count("actions/upload-artifact") == text.count("retention-days: 3")
