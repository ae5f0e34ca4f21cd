"""A failed build says why once, and leaves earlier wheels and the cache whole."""

import shutil

import pytest

from support.command import refused, succeeded, tfwheel
from support.machine import small_disk
from tfwheel import resources
from tfwheel.files import sha256_of
from tfwheel.pack import built_wheels


@pytest.fixture
def patches(tmp_path):
    return shutil.copytree(resources.PATCHES, tmp_path / "patches")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture(autouse=True)
def the_earlier_wheel_is_untouched(wheel):
    before = wheel.stat()
    yield
    assert (wheel.stat().st_ino, wheel.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_patch_that_does_not_apply(patches, dist, cache):
    edit(patches / "tensorflow/0003-empty-rows.patch", "   return !(time_major", "   return (major")
    refused(
        tfwheel("build", "--patches", patches, "--dist", dist, cache=cache.root),
        "tensorflow/0003-empty-rows does not apply: hunk 2 ",
        "tensorflow/core/kernels/cudnn_rnn_ops.cc",
    )


def test_a_patch_that_does_not_compile(patches, dist, cache):
    edit(patches / "tensorflow/0003-empty-rows.patch", "+#include <list>", "+#include <lost>")
    result = tfwheel("build", "--patches", patches, "--dist", dist, cache=cache.root)
    refused(result, "Could not build cudnn_rnn_ops.cc", "'lost' file not found", "Log: ")


def test_a_wrong_digest(dist, cache, target, tmp_path):
    matrix = shutil.copy(resources.MATRIX, tmp_path / "matrix.toml")
    pin = next(pin for pin in target.matrix.toolchain.packages if "libzlib" in pin.file)
    edit(matrix, pin.sha256, "0" * 64)
    result = tfwheel("build", "--matrix", matrix, "--dist", dist, cache=cache.root)
    refused(result, pin.name, pin.sha256, "0" * 64)


def test_docker_is_required_on_request(copy_of_cache, dist, tmp_path):
    options = {"cache": copy_of_cache("downloads", "sdks", "conda", "sources")}
    options["DOCKER_HOST"] = f"unix://{tmp_path}/none"
    refused(tfwheel("build", "--engine=docker", "--dist", dist, **options), "ENGINE=host")


def test_a_full_disk_under_dist(wheel, cache, tmp_path):
    with small_disk(tmp_path / "disk", "20m") as disk:
        earlier = disk / wheel.parent.name / wheel.name
        earlier.parent.mkdir()
        earlier.write_bytes(b"an earlier wheel")
        refused(tfwheel("build", "--dist", disk, cache=cache.root), "No space left")
        assert earlier.read_bytes() == b"an earlier wheel"
        assert not list(earlier.parent.glob(".*.partial"))


@pytest.mark.parametrize("kind", ["downloads", "conda", "sdks", "libraries"])
def test_a_full_disk_under_the_cache(kind, copy_of_cache, dist):
    kinds = {"downloads", "conda", "sdks", "sources", "objects"} - {kind}
    root = copy_of_cache(*kinds)
    with small_disk(root / kind, "512k") as disk:
        refused(tfwheel("build", "--dist", dist, cache=root), "No space left")
        assert not list(disk.iterdir())


def test_a_damaged_wheel_is_packed_again(wheel, cache, tmp_path):
    copy = tmp_path / wheel.parent.name / wheel.name
    copy.parent.mkdir()
    copy.write_bytes(b"damaged")
    succeeded(tfwheel("build", "--dist", tmp_path, cache=cache.root))
    assert sha256_of(copy) == sha256_of(wheel)


def test_damaged_cache_entries_are_never_packed(copy_of_cache, target, dist, tmp_path):
    root = copy_of_cache("downloads", "sdks", "conda", "sources", "objects", "libraries", "trees")
    spoiled = {
        "libraries/*/*.so": 4096,
        "trees/*/tree/keras/**/lstm.py": 0,
        "trees/*/outcomes.json": 0,
    }
    for pattern, size in spoiled.items():
        (*paths,) = root.glob(pattern)
        assert paths
        for path in paths:
            start = path.read_bytes()[:size]
            path.unlink()  # It is a hard link into the real cache.
            path.write_bytes(start)
    assert "is damaged" in succeeded(tfwheel("build", "--dist", tmp_path, cache=root))
    ours, good = (map(sha256_of, built_wheels(target, folder)) for folder in (tmp_path, dist))
    assert list(ours) == list(good)
