import struct
import tracemalloc
from zipfile import ZIP_BZIP2, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.command import refused, tfwheel
from support.releases import KERNELS, OPS, make_release
from support.wheels import make_wheel
from tfwheel.errors import PublishError, UsageError
from tfwheel.files import CHUNK
from tfwheel.inspection.static import inspect_wheel
from tfwheel.publish.gate import Channel, admit

BINARY = "tensorflow/libtensorflow_cc.so.2"


def wheel_with(folder, content=OPS + KERNELS, name=BINARY):
    return make_wheel(folder, "tensorflow", "2.0.0", {name: content})


def test_a_name_across_two_chunks_is_found_in_bounded_memory(tmp_path):
    wheel = wheel_with(tmp_path, bytes(64 * CHUNK - 10) + OPS + KERNELS)
    tracemalloc.start()
    found = inspect_wheel(wheel)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.ops, found.gpu_kernels, peak < 16 * CHUNK) == (True, True, True)


@pytest.mark.parametrize(("binary", "reason"), [(b"", "ops are not in"), (OPS, "no GPU kernels")])
def test_a_wheel_without_the_kernels_fails_and_is_not_published(binary, reason, tmp_path, cache):
    wheels = make_release(tmp_path, binary=binary)
    refused(tfwheel("inspect", wheels[0], cache=cache.root), reason, "fixes/0001-fix: applied")
    with pytest.raises(PublishError, match=reason):
        admit(wheels, Channel.STAGING)


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "a\\..\\x", "C:x"])
def test_a_path_that_leads_outside(name, tmp_path):
    with ZipFile(wheel := wheel_with(tmp_path), "a") as archive:
        archive.writestr(name, "")
    with pytest.raises(UsageError, match="leads outside"):
        inspect_wheel(wheel)


def test_an_absurd_size(tmp_path):
    with ZipFile(wheel := wheel_with(tmp_path), "a") as archive:
        archive.writestr("huge", "")
        archive.getinfo("huge").file_size = 1 << 40
    with pytest.raises(UsageError, match="1024 GiB; the limit is 8 GiB"):
        inspect_wheel(wheel)


def test_an_absurd_table_of_contents(tmp_path):
    size = 17 << 20
    end = struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, size, 0, 0)
    (tmp_path / "x.whl").write_bytes(bytes(size) + end)
    with pytest.raises(UsageError, match="table of contents is over 16 MiB"):
        inspect_wheel(tmp_path / "x.whl")


def test_a_compression_with_no_bound(tmp_path):
    with ZipFile(wheel := wheel_with(tmp_path), "a", ZIP_BZIP2) as archive:
        archive.writestr("x", "x")
    with pytest.raises(UsageError, match="not deflated"):
        inspect_wheel(wheel)


def test_what_is_no_tensorflow_wheel(tmp_path, cache):
    whole = wheel_with(tmp_path).read_bytes()
    for content in (b"", b"text", whole[: len(whole) // 2]):
        (tmp_path / "x.whl").write_bytes(content)
        with pytest.raises(UsageError, match="no zip file, or is cut short"):
            inspect_wheel(tmp_path / "x.whl")
    refused(tfwheel("inspect", make_wheel(tmp_path), cache=cache.root), "no TensorFlow binary")


@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_damaged_wheel_is_read_or_refused(tmp_path_factory, damage):
    wheel = wheel_with(tmp_path_factory.mktemp("damaged"))
    content = bytearray(wheel.read_bytes())
    for position, value in damage:
        content[position % len(content)] = value
    wheel.write_bytes(content)
    try:
        assert inspect_wheel(wheel).platform == "linux"
    except UsageError as error:
        assert str(wheel) in str(error)
