import json
import shutil
from pathlib import Path

import pytest

from support.command import call, no_network, refused, succeeded, tfwheel
from tfwheel import resources
from tfwheel.cache_space import mark_in_use
from tfwheel.files import write_files
from tfwheel.matrix import Target, load_matrix


def test_bare_make_lists_the_targets():
    listing = call("make", cwd=resources.ROOT)
    for target in ("wheel", "verify", "check", "test", "bench"):
        assert f"make {target} " in listing


def test_make_passes_awkward_values_as_text(tmp_path):
    value = 'a b\'; "c" `touch x`'
    argv = ["make", "-s", "-o", "tools", "wheel", "TFWHEEL=printf '%s\\n'", f"DIST={value}"]
    assert f"--dist={value}" in call(*argv, cwd=resources.ROOT).splitlines()


def test_an_unknown_cuda(tmp_path):
    refused(tfwheel("build", "--cuda=[9.2]", cache=tmp_path), "'[9.2]'", "CUDA 11.8, cuDNN 8.9")


def test_no_network_and_an_empty_cache(tmp_path):
    result = tfwheel("build", cache=tmp_path, cwd=tmp_path, **no_network())
    refused(result, "Could not download tensorflow-2.14.1", "no connection")


def test_a_cache_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    refused(tfwheel("build", cache=tmp_path / "file"), "Not a directory")


def test_verify_before_build(tmp_path):
    refused(tfwheel("verify", cache=tmp_path, cwd=tmp_path), "make wheel CUDA=11.8")


def test_a_real_gpu_is_required_on_request(tmp_path):
    result = tfwheel("verify", "--device=gpu", cache=tmp_path, CUDA_VISIBLE_DEVICES="")
    refused(result, "no real GPU")


@pytest.mark.parametrize(("options", "page"), [([], "README.md"), (["--fixes"], "docs/patches.md")])
def test_a_table_in_the_docs_is_what_matrix_prints(options, page, tmp_path):
    for table in succeeded(tfwheel("matrix", *options, cache=tmp_path)).split("\n\n"):
        assert "2.22" in table
        assert table in (resources.ROOT / page).read_text()


def entries_for(releases, cache, matrix=resources.MATRIX):
    output = tfwheel("matrix", "--json", f"--releases={releases}", "--matrix", matrix, cache=cache)
    return json.loads(succeeded(output))["include"]


def test_every_entry_for_ci_selects_its_own_build(tmp_path):
    text = resources.MATRIX.read_text()
    source = 'release = [{ cuda = "11.6", cudnn = "8.9", python = "3.9" }]'
    (path := tmp_path / "matrix.toml").write_text(text.replace("release = []", source))
    entries, matrix = entries_for("all", tmp_path, path), load_matrix(path)
    for entry in entries:
        select = Target.select_source if entry["from"] == "source" else Target.select
        versions = [entry[name] for name in ("cuda", "cudnn", "py")]
        target = select(matrix, *versions, tf=entry["tf"], keras=entry["keras"])
        assert (target.id, target.stack.name) == (entry["id"], entry["stack"])
    assert len({entry["stack"] for entry in entries}) == len(matrix.stacks) + 1
    # GitHub runs at most 256 jobs of one matrix.
    assert len({(entry["stack"], entry["report"]) for entry in entries}) == len(entries) < 256


def test_a_list_narrows_the_release(tmp_path):
    assert [entry["id"] for entry in entries_for("2.4, 2.17+keras3.13 keras3.10", tmp_path)] == [
        "tf2.4.4-cu110-cudnn80-py3.8",
        "tf2.17.1-keras3.13.2-cu123-cudnn89-py3.11",
        "tf2.17.1-keras3.13.2-cu123-cudnn89-py3.12",
        "keras3.10.0-cu125-cudnn9-py3.11",
    ]


@pytest.mark.parametrize(
    ("version", "words"),
    [("2.23.0", "No port covers"), ("2.2.3", "No port covers"), ("2.17", "a whole version")],
)
def test_a_release_that_cannot_be_added_is_refused_without_the_network(version, words, tmp_path):
    path = shutil.copy(resources.MATRIX, tmp_path)
    result = tfwheel("matrix", "--add", version, "--matrix", path, cache=tmp_path, **no_network())
    refused(result, words)
    assert Path(path).read_text() == resources.MATRIX.read_text()


def test_clean_keeps_downloads_and_what_is_not_ours(cache):
    write_files(cache.root, dict.fromkeys(["downloads/a/x", "objects/b/x", "mine/x"], bytes(10**6)))
    assert "Would free 1.0 MB" in succeeded(tfwheel("clean", "--dry-run", cache=cache.root))
    with mark_in_use(cache):
        refused(tfwheel("clean", cache=cache.root), "Another run is using the cache")
    assert "Freed 1.0 MB" in succeeded(tfwheel("clean", cache=cache.root))
    assert len(list(cache.root.rglob("x"))) == 2
    succeeded(tfwheel("clean", "--all", cache=cache.root))
    assert list(cache.root.rglob("x")) == [cache.root / "mine/x"]
