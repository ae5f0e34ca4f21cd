"""Each recipe of docs/install.md, as it is written there, on a tiny release behind a password."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import call, succeeded
from support.machine import base_image_for_apt, lacking, need_docker
from support.releases import DEFAULT, make_release
from support.servers import PASSWORD, nginx, with_netrc
from tfwheel import resources
from tfwheel.publish import publish
from tfwheel.publish.gate import Channel

PAGE = (resources.ROOT / "docs/install.md").read_text()
UV = Path(sys.executable).with_name("uv")
LIST = "from importlib.metadata import version; print(version('tensorflow'), version('keras'))"
OURS = [DEFAULT.row.version, f"{DEFAULT.row.keras.version}+{DEFAULT.row.local_version}"]


@pytest.fixture(scope="module")
def address(cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    wheels = make_release(folder, device="gpu")
    publish(
        wheels, channel=Channel.STABLE, index=str(folder / "i"), artifacts=folder / "a", cache=cache
    )
    with nginx(folder / "i", cache) as url:
        yield url


@pytest.fixture
def blocks(address):
    def under(heading):
        section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
        section = section.replace("https://wheels.example.com", address)
        return re.findall(r"```\w*\n(.*?)```", section, re.DOTALL)

    return under


@pytest.fixture
def shell(new_python, tmp_path):
    """Runs commands in a project's folder, with its environment active."""
    tools, venv = tmp_path / "tools", new_python.parent.parent
    tools.mkdir()
    (tools / "uv").symlink_to(UV)
    (tools / "pip").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -m pip --python "{new_python}" "$@"\n'
    )
    (tools / "pip").chmod(0o755)
    settings = with_netrc(tmp_path) | {
        "VIRTUAL_ENV": str(venv),
        "UV_PROJECT_ENVIRONMENT": str(venv),
    }
    settings |= {"PATH": f"{tools}:{venv / 'bin'}:{os.environ['PATH']}", "UV_NO_CACHE": "1"}

    def run(script, **more):
        argv = ["bash", "-ec", script]
        return subprocess.run(
            argv, cwd=tmp_path, env=settings | more, capture_output=True, text=True
        )

    return run


def test_pip(blocks, shell, new_python):
    succeeded(shell(*blocks("pip")))
    assert call(new_python, "-c", LIST).split() == OURS


@pytest.mark.parametrize(("tool", "command"), [("uv", "uv sync"), ("Poetry", "poetry install")])
def test_a_project_with_an_explicit_source(tool, command, blocks, shell, new_python, tmp_path):
    assert f"`{command}`" in PAGE
    (project,) = blocks(tool)
    settings = {"POETRY_CACHE_DIR": str(tmp_path / "cache"), "POETRY_KEYRING_ENABLED": "false"}
    if tool == "Poetry":
        settings |= {
            "UV_TOOL_DIR": str(tmp_path / "poetry"),
            "UV_TOOL_BIN_DIR": str(tmp_path / "tools"),
        }
        succeeded(shell("uv tool install 'poetry>=2,<3'", **settings))

    # Without its lines for Keras it fails, which is why the page has them.
    (tmp_path / "pyproject.toml").write_text(re.sub(r', "keras"|\nkeras = .*', "", project))
    failed = shell(command, **settings)
    assert (failed.returncode != 0, OURS[1] in failed.stdout + failed.stderr) == (True, True)
    (tmp_path / "pyproject.toml").write_text(project)
    succeeded(shell(command, **settings))
    assert call(new_python, "-c", LIST).split() == OURS


@pytest.fixture
def locked(blocks, shell, tmp_path):
    wanted, commands = blocks("A hash-locked file")
    (tmp_path / "requirements.in").write_text(wanted)
    succeeded(shell(commands))
    return (tmp_path / "requirements.txt").read_text()


def test_a_hash_locked_file(locked, new_python):
    assert (locked.count("--hash=sha256:"), PASSWORD in locked) == (2, False)
    assert call(new_python, "-c", LIST).split() == OURS


def client_with_buildkit():
    """The folder of a `docker` that has buildx, or that is old enough to need none."""
    for folder in os.get_exec_path():
        if client := shutil.which("docker", path=folder):
            argv, settings = [client, "build", "--help"], {**os.environ, "DOCKER_BUILDKIT": "1"}
            if b"--secret" in subprocess.run(argv, env=settings, capture_output=True).stdout:
                return folder
    return lacking("a Docker client with BuildKit")


def test_a_dockerfile(locked, blocks, shell, cache, tmp_path):
    need_docker()
    # Debian's Python 3.11 stands in for the image, which not every machine can pull.
    (context := tmp_path / "base").mkdir()
    recipe = f"FROM {base_image_for_apt(cache, context)}\nENV PIP_BREAK_SYSTEM_PACKAGES=1\n"
    recipe += "RUN apt-get update && apt-get install -y --no-install-recommends python3-pip\n"
    call("docker", "build", "--network=host", "--tag=tfwheel-tests-python", "-", input=recipe)

    dockerfile, command = blocks("A Dockerfile")
    (tmp_path / "Dockerfile").write_text(dockerfile)
    (tmp_path / ".dockerignore").write_text("*\n!requirements.txt\n")
    shutil.copy(tmp_path / "netrc", tmp_path / ".netrc")
    options = "--network=host --build-arg BASE=tfwheel-tests-python --tag tfwheel-tests-model"
    command = f'PATH="{client_with_buildkit()}:$PATH"\n' + command.replace(
        "--tag my-model", options
    )
    succeeded(shell(command, HOME=str(tmp_path)))
    inside = ["docker", "run", "--rm", "--network=none", "tfwheel-tests-model"]
    assert call(*inside, "python3", "-c", LIST).split() == OURS
    assert call(*inside, "sh", "-c", "cat /root/.netrc 2>/dev/null; true") == ""
