import os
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
def test_a_gpu_runner_takes_only_releases(event, workflow, allowed):
    job = {"GITHUB_EVENT_NAME": event, "GITHUB_WORKFLOW_REF": workflow}
    environment = {**os.environ, **job, "TFWHEEL_REPOSITORY": "team/tfwheel"}
    hook = subprocess.run(resources.ROOT / "ci/gpu-runner/only-releases.sh", env=environment)
    assert (hook.returncode == 0) == allowed
