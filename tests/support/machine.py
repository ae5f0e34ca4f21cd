"""What some tests need from the machine. In CI, a lack of it is a failure and not a skip."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from support.command import call
from tfwheel import docker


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


def base_image_for_apt(cache, folder):
    """The base image, trusting this machine's authorities, since apt's mirror may be https."""
    base, bundle = docker.base_image(cache), "/etc/ssl/certs/ca-certificates.crt"
    if not os.access(bundle, os.R_OK):
        return base
    shutil.copy(bundle, folder / "bundle")
    recipe = f"FROM {base}\nCOPY bundle /etc/bundle\n"
    recipe += (
        """RUN echo 'Acquire::https::CAInfo "/etc/bundle";' > /etc/apt/apt.conf.d/authorities"""
    )
    (folder / "Dockerfile").write_text(recipe)
    call("docker", "build", "--tag=tfwheel-tests-base", folder)
    return "tfwheel-tests-base"
