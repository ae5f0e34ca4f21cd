"""Editing PTX in place, on made-up libraries. The real ones are in the regression suite."""

import struct
from zipfile import ZipFile

import lz4.block
import pytest
from wheel.wheelfile import WheelFile

from support.releases import DEFAULT
from support.wheels import make_wheel
from tfwheel import resources
from tfwheel.errors import PatchError
from tfwheel.fatbin import ptx_in
from tfwheel.files import sha256_of
from tfwheel.manifest import read_manifest
from tfwheel.pack import Changes, pack
from tfwheel.patch.gpu_code import patch_gpu_code, replace_in_ptx
from tfwheel.patch.series import load_series

SERIES = load_series(resources.PATCHES / "gpu-code", "2.19.1")
HOPPER = b".version 8.2\n.target sm_90a\n.address_size 64\n" + b"ret;\n" * 50


def fatbin(text, kind=1, compressed=True):
    stored = lz4.block.compress(text, store_size=False) if compressed else text
    padded = stored + bytes(-len(stored) % 8)
    sizes = (len(padded), len(stored) * compressed, 0x2000 * compressed, len(text) * compressed)
    entry = struct.pack("<H2xIQI20xQ8xQ", kind, 64, *sizes) + padded
    return b"\x50\xed\x55\xba\x01\x00\x10\x00" + struct.pack("<Q", len(entry)) + entry


def test_only_the_mark_in_ptx_changes():
    plain = HOPPER.replace(b"90a", b"90")
    others = b".target sm_90a\n" + fatbin(HOPPER, kind=2) + fatbin(plain)
    before = fatbin(HOPPER) + others + fatbin(HOPPER, compressed=False)
    assert replace_in_ptx(data := bytearray(before), SERIES[0]) == 2
    assert [(a, b) for a, b in zip(before, data, strict=True) if a != b] == [tuple(b"a ")] * 2
    fixed = HOPPER.replace(b"90a", b"90 ")
    assert [ptx.text(data).rstrip(b"\0") for ptx in ptx_in(data)] == [fixed, plain, fixed]


def test_a_byte_that_later_text_is_copied_from_is_refused():
    with pytest.raises(PatchError, match="in place"):
        replace_in_ptx(bytearray(fatbin(HOPPER + b"// .target sm_90a again" * 3)), SERIES[0])


def test_a_library_without_the_mark_is_refused():
    with pytest.raises(PatchError, match="no PTX has its line"):
        replace_in_ptx(bytearray(fatbin(b".target sm_90\n")), SERIES[0])


def test_the_wheel_records_the_library_and_a_rebuild_does_not_read_it(tmp_path, cache, monkeypatch):
    name = "tensorflow/lib.so.2"
    official = make_wheel(tmp_path, "tensorflow", "2.19.1", {name: fatbin(HOPPER)})
    binaries = patch_gpu_code(official, ["lib.so.2"], SERIES, cache)
    monkeypatch.setattr("tfwheel.patch.gpu_code.member_bytes", None)
    assert patch_gpu_code(official, ["lib.so.2"], SERIES, cache) == binaries

    changes = Changes(trees=[], inputs=[DEFAULT.official_wheel], binaries=binaries)
    ours = pack(DEFAULT.label(DEFAULT.tensorflow), official, changes, tmp_path / "dist", cache).path
    with WheelFile(ours) as archive:
        library = archive.read(name)  # Raises unless RECORD has its digest.
    assert library == ZipFile(official).read(name).replace(b"sm_90a", b"sm_90 ")
    assert [(pin.file, pin.sha256) for pin in read_manifest(ours).files] == [
        (name, sha256_of(library))
    ]
