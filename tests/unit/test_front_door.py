"""Slips at the command line, and in the checkout or cache around it."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.command import call, finish, no_network, refused, start, tfwheel
from support.machine import small_disk
from tfwheel import resources


def make(*variables):
    argv = ["make", "-s", "variables", *variables]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return subprocess.run(argv, cwd=resources.ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("channel", "CHANNEL"),
        ("CHANEL", "CHANNEL"),
        ("cuda", "CUDA"),
        ("CDUA", "CUDA"),
        ("CUDA_VERSION", "CUDA"),
        ("py", "PY"),
        ("dry-run", "DRY_RUN"),
    ],
)
def test_a_near_miss_of_a_variable_is_refused(given, meant):
    result = make(f"{given}=1")
    assert (result.returncode, f"Did you mean {meant}?" in result.stderr) == (2, True)


def test_another_variable_gets_a_warning_and_ours_get_none():
    result = make("HTTPS_PROXY=x", "CUDA_HOME=x")
    assert (result.returncode, result.stderr.count("warning: ")) == (0, 2)
    assert make("CUDA=12.5", "CUDNN=9", "DRY_RUN=1", "TFWHEEL_CACHE=x").stderr == ""


def test_every_target_that_runs_tfwheel_checks_first():
    for target in ("wheel", "wheels", "verify", "publish", "release", "serve", "test", "clean"):
        assert "check_variables" in call("make", "-sn", target, cwd=resources.ROOT).splitlines()[0]


def test_a_read_only_cache(tmp_path):
    with small_disk(tmp_path / "disk", "1m") as disk:
        for name in ("logs", "locks"):
            (disk / name).mkdir()
        call("mount", "-o", "remount,ro", disk)
        refused(tfwheel("build", cache=disk), "cannot be written to", "TFWHEEL_CACHE")


def test_ctrl_c_during_start_up(tmp_path):
    # A library that says when it is being imported, and then takes its time.
    (tmp_path / "click.py").write_text("import time; print(flush=True); time.sleep(60)")
    child = start("matrix", cache=tmp_path, cwd=tmp_path)
    child.stdout.readline()
    child.send_signal(signal.SIGINT)
    result = finish(child)
    assert (result.returncode, result.stdout) == (130, "Interrupted.\n")


def test_a_moved_checkout_works_offline(tmp_path):
    old, new = tmp_path / "old", tmp_path / "a new place"
    shutil.copytree(resources.ROOT / "scripts", old / "scripts")
    (old / "requirements").mkdir()
    (old / "requirements/tools.txt").touch()
    call(sys.executable, old / "scripts/bootstrap.py", "tools")
    (installed := old / ".venv/installed").touch()
    old.rename(new)
    call(sys.executable, new / "scripts/bootstrap.py", "tools", env=os.environ | no_network())
    assert (new / installed.relative_to(old)).exists()
    found = call(new / ".venv/bin/python", "-I", "-c", "import tfwheel; print(tfwheel.__file__)")
    assert found.startswith(str(new))
    assert str(new) in call(new / ".venv/bin/pip", "--version")


def test_a_second_with_is_not_dropped_without_a_word():
    result = make("WITH=one", "WITH=two")
    assert (result.returncode, "WITH=first:second" in result.stderr) == (2, True)
    assert make("WITH=one:two").stderr == ""
