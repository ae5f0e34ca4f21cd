"""What some tests need from the machine. In CI, a lack of it is a failure and not a skip."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_docker():
    answers = shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True)
    if not answers or answers.returncode != 0:
        lacking("a Docker engine")


@contextmanager
def small_disk(folder, size):
    folder.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if os.geteuid() != 0:
        pytest.skip("needs root, to mount a small disk")
    if subprocess.run(mount, capture_output=True).returncode != 0:
        lacking("permission to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
