import json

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


def test_the_readmes_table_is_what_matrix_prints(tmp_path):
    table = succeeded(tfwheel("matrix", cache=tmp_path))
    assert "already upstream" in table
    assert table in (resources.ROOT / "README.md").read_text()


def test_every_entry_for_ci_selects_its_own_stack(tmp_path):
    text = resources.MATRIX.read_text()
    source = 'release = [{ cuda = "11.6", cudnn = "8.9", python = "3.9" }]'
    (path := tmp_path / "matrix.toml").write_text(text.replace("release = []", source))
    entries = json.loads(succeeded(tfwheel("matrix", "--json", "--matrix", path, cache=tmp_path)))
    for entry in entries["include"]:
        select = Target.select_source if entry["from"] == "source" else Target.select
        target = select(load_matrix(path), entry["cuda"], entry["cudnn"], entry["py"])
        assert target.row.stack == entry["stack"]
    assert len({entry["stack"] for entry in entries["include"]}) == 7


def test_clean_keeps_downloads_and_what_is_not_ours(cache):
    write_files(cache.root, dict.fromkeys(["downloads/a/x", "objects/b/x", "mine/x"], bytes(10**6)))
    assert "Would free 1.0 MB" in succeeded(tfwheel("clean", "--dry-run", cache=cache.root))
    with mark_in_use(cache):
        refused(tfwheel("clean", cache=cache.root), "Another run is using the cache")
    assert "Freed 1.0 MB" in succeeded(tfwheel("clean", cache=cache.root))
    assert len(list(cache.root.rglob("x"))) == 2
    succeeded(tfwheel("clean", "--all", cache=cache.root))
    assert list(cache.root.rglob("x")) == [cache.root / "mine/x"]
