from support.command import call, no_network, refused, tfwheel
from tfwheel import resources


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
