"""The simulator's rules, against a real libcudnn."""

import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from tfwheel import resources
from tfwheel.fetch.programs import install_programs
from tfwheel.fetch.pypi import download_wheel


def probe(library, environment=None):
    argv = [sys.executable, resources.SIMULATOR / "cudnn_probe.py", library, "--json"]
    result = subprocess.run(argv, env=environment, capture_output=True, text=True)
    return result.returncode, json.loads(result.stdout)["rules"]


def test_the_real_library_keeps_the_descriptor_rules(target, cache, tmp_path):
    with ZipFile(download_wheel(target.tensorflow.compile.cudnn_headers, cache)) as archive:
        for part in ("", "_ops_infer", "_adv_infer"):
            archive.extract(f"nvidia/cudnn/lib/libcudnn{part}.so.8", tmp_path)
    status, rules = probe(tmp_path / "nvidia/cudnn/lib/libcudnn.so.8")
    assert [rule["verdict"] for rule in rules if rule["where"] == "host"] == ["agrees"] * 4
    assert status == 0


@pytest.mark.only_in_test_all
@pytest.mark.parametrize("version", ["7.6.5", "8.0.5"])
def test_the_older_libraries_keep_them_too(version, cache):
    installed = install_programs([f"cudnn={version}"], cache)
    status, rules = probe(installed / f"lib/libcudnn.so.{version[0]}")
    cache.discard(installed)  # `make test-all` has no room to keep it.
    assert [rule["verdict"] for rule in rules if rule["where"] == "host"] == ["agrees"] * 4
    assert status == 0


def test_the_probe_agrees_with_the_simulator_and_notices_a_change(on_simulator):
    library = Path(on_simulator["LD_LIBRARY_PATH"], "libcudnn.so.8")
    status, rules = probe(library, on_simulator)
    assert (status, {rule["verdict"] for rule in rules}) == (0, {"agrees"})
    assert probe(library, {**on_simulator, "SIMGPU_REJECT_ZERO_LENGTH": "1"})[0] == 1
