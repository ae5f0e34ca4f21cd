"""Format 1 of a matrix, a manifest and a report, as the first release wrote them."""

import json
import shutil

import pytest

from support.command import succeeded, tfwheel
from tfwheel import resources
from tfwheel.matrix import Target, load_matrix

STORED = resources.ROOT / "tests/stored"
MATRIX_1 = STORED / "matrix-1.toml"
# Each CUDA= that the first release took, and what it meant.
SELECTED = {
    **dict.fromkeys([None, "11", "11.8"], ("2.14.1", "cu118-cudnn89")),
    **dict.fromkeys(["12", "12.5", "12.6", "12.8", "12.9"], ("2.22.0", "cu125-cudnn9")),
    **dict.fromkeys([f"11.{minor}" for minor in range(2, 8)], ("2.11.1", "cu112-cudnn81")),
    **dict.fromkeys(["10", "10.1"], ("2.3.4", "cu101-cudnn76")),
    "11.0": ("2.4.4", "cu110-cudnn80"),
    "11.2-windows": ("2.10.1", "cu112-windows"),
}


@pytest.mark.parametrize("path", [MATRIX_1, resources.MATRIX], ids=["stored", "ours"])
def test_each_cuda_selects_the_release_that_it_first_did(path):
    rows = {cuda: Target.select(load_matrix(path), cuda).row for cuda in SELECTED}
    assert {cuda: (row.tensorflow, row.stack) for cuda, row in rows.items()} == SELECTED


def test_stored_wheels_and_their_report_still_publish(tmp_path):
    """The wheels are tiny stand-ins, and the report is made up to match them."""
    dist = shutil.copytree(STORED / "dist-1", tmp_path / "dist")
    options = ["--matrix", MATRIX_1, "--dist", dist, "--channel", "staging"]
    output = succeeded(tfwheel("publish", *options, cache=tmp_path / "cache"))
    assert "tensorflow==2.14.1+cu118.cudnn89.1" in output
    assert "Fix it" in (dist / "index/index.html").read_text()


@pytest.mark.parametrize("path", [MATRIX_1, resources.MATRIX], ids=["stored", "ours"])
def test_a_build_is_still_made_from_a_row(path):
    matrix = load_matrix(path)
    for row in matrix.rows:
        target = Target(matrix=matrix, row=row, python=row.python)
        assert (target, target.row) == (Target.select(matrix, row.selector), row)
        assert target.label(target.packages[0]).local_version == row.local_version

    edited = matrix.base_row.model_copy(update={"revision": 7})
    target = Target.select(matrix).model_copy(update={"row": edited})
    assert list(map(target.version_of, target.packages)) == [
        "2.14.1+cu118.cudnn89.7",
        "2.14.0+cu118.cudnn89.7",
    ]


def test_the_first_json_entries_are_still_there(tmp_path):
    """A workflow of the first release passes only these fields to make."""

    def entries(path):
        output = succeeded(tfwheel("matrix", "--json", "--matrix", path, cache=tmp_path))
        fields = ("cuda", "cudnn", "py", "from", "archs", "stack")
        return [tuple(entry[name] for name in fields) for entry in json.loads(output)["include"]]

    ours, matrix = entries(resources.MATRIX), load_matrix(resources.MATRIX)
    assert len(set(ours)) == len(ours)
    assert set(entries(MATRIX_1)) <= set(ours)
    for cuda, cudnn, python, *_, stack in ours:
        assert Target.select(matrix, cuda, cudnn, python).stack.name == stack
