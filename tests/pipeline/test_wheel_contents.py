import json
import re
from email.parser import BytesParser
from zipfile import ZipFile

import pytest
from wheel.wheelfile import WheelFile

from tfwheel import resources
from tfwheel.compile.audit import audit_library
from tfwheel.errors import CompileError
from tfwheel.files import sha256_of
from tfwheel.verify.checks import check_platform_tag

LOCAL = "cu118.cudnn89.2"
INFO = f"tensorflow-2.14.1+{LOCAL}.dist-info"
LIBRARY = "tensorflow/_tfwheel/libtfwheel_rnn.so"
PATCHES = [
    path.relative_to(resources.PATCHES).as_posix()
    for series in ("tensorflow", "overlay")
    for path in sorted((resources.PATCHES / series).glob("*.patch"))
]


def members(path):
    """Each member's mode and the digest of its compressed bytes."""
    found = {}
    with ZipFile(path) as archive, path.open("rb") as raw:
        for member in archive.infolist():
            with archive.open(member):
                raw.seek(archive.fp.tell())
            name = re.sub(r"^(\w+-[\d.]+)(?=\.dist-info)", rf"\1+{LOCAL}", member.filename)
            content = sha256_of(raw.read(member.compress_size))
            found[name] = member.external_attr, member.compress_type, member.CRC, content
    return found


def test_the_name(wheel):
    assert wheel.parent.name == "cu118-cudnn89"
    assert wheel.name == (
        "tensorflow-2.14.1+cu118.cudnn89.2-cp311-cp311-"
        "manylinux_2_17_x86_64.manylinux2014_x86_64.whl"
    )


def test_the_complete_list_of_differences_from_the_official_wheel(wheel, inputs):
    ours, official = members(wheel), members(inputs.official_wheel)
    assert official.keys() <= ours.keys()
    assert {name for name in official if ours[name] != official[name]} == {
        "tensorflow/__init__.py",
        f"{INFO}/METADATA",
        f"{INFO}/entry_points.txt",
        f"{INFO}/RECORD",
    }
    assert ours.keys() - official.keys() == {
        LIBRARY,
        "tf_rnn_doctor.py",
        f"{INFO}/NOTICE",
        f"{INFO}/sboms/tfwheel.cdx.json",
        f"{INFO}/tfwheel/LICENSE",
        f"{INFO}/tfwheel/manifest.json",
        *(f"{INFO}/tfwheel/patches/{name}" for name in PATCHES),
    }


def test_the_complete_list_of_differences_from_the_official_keras(wheel, inputs):
    info, rnn = f"keras-2.14.0+{LOCAL}.dist-info", "keras/src/layers/rnn"
    ours = members(wheel.with_name(f"keras-2.14.0+{LOCAL}-py3-none-any.whl"))
    official = members(inputs.keras_wheel)
    assert {name for name in official if ours[name] != official[name]} == {
        f"{rnn}/base_rnn.py",
        f"{rnn}/gru.py",
        f"{rnn}/lstm.py",
        f"{info}/METADATA",
        f"{info}/RECORD",
    }
    assert ours.keys() - official.keys() == {
        f"{rnn}/cudnn_compaction.py",
        f"{rnn}/cudnn_gradients.py",
        f"{rnn}/cudnn_masking.py",
        f"{rnn}/cudnn_trust.py",
        f"{rnn}/graph_gradients.py",
        f"{rnn}/masked_batch.py",
        f"{rnn}/plain_cells.py",
        f"{rnn}/second_order.py",
        f"{rnn}/tracing.py",
        f"{rnn}/zero_steps.py",
        f"{info}/NOTICE",
        f"{info}/sboms/tfwheel.cdx.json",
        f"{info}/tfwheel/LICENSE",
        f"{info}/tfwheel/manifest.json",
        f"{info}/tfwheel/patches/keras/0001-any-mask.patch",
        f"{info}/tfwheel/patches/keras/0002-zero-steps.patch",
        f"{info}/tfwheel/patches/keras/0005-gradients-in-graphs.patch",
    }


def test_record_covers_every_file(wheel):
    with WheelFile(wheel) as archive:
        for member in archive.infolist():
            if not member.is_dir() and member.file_size < 5_000_000:
                archive.read(member)  # Raises unless RECORD has its digest.


def test_the_requirements_that_changed(wheel, inputs):
    def requirements(path, info):
        metadata = BytesParser().parsebytes(ZipFile(path).read(f"{info}/METADATA"))
        return set(metadata.get_all("Requires-Dist"))

    ours = requirements(wheel, INFO)
    official = requirements(inputs.official_wheel, "tensorflow-2.14.1.dist-info")
    cudnn = "nvidia-cudnn-cu11==8.9.6.50; extra == 'and-cuda'"
    assert ours - official == {cudnn, f"keras==2.14.0+{LOCAL}"}
    gone = {line.split()[0] for line in official - ours}
    assert gone == {"keras", "nvidia-cudnn-cu11", "tensorrt"}


def test_the_manifest_and_notice_tell_the_truth(wheel, inputs):
    archive = ZipFile(wheel)
    manifest = json.loads(archive.read(f"{INFO}/tfwheel/manifest.json"))
    notice = archive.read(f"{INFO}/NOTICE").decode()
    assert manifest["format"] == 1
    official = {"file": inputs.official_wheel.name, "sha256": sha256_of(inputs.official_wheel)}
    assert official in manifest["inputs"]
    assert [f"{patch['name']}.patch" for patch in manifest["patches"]] == PATCHES
    outcomes = [patch["outcome"] for patch in manifest["patches"]]
    assert outcomes == ["already present"] + ["applied"] * (len(PATCHES) - 1)
    for patch in manifest["patches"]:
        carried = archive.read(f"{INFO}/tfwheel/patches/{patch['name']}.patch")
        assert sha256_of(carried) == patch["sha256"]
    assert {LIBRARY, "tensorflow/__init__.py"} <= {file["file"] for file in manifest["files"]}
    for file in manifest["files"]:
        assert sha256_of(archive.read(file["file"])) == file["sha256"]
        assert file["file"] in notice
    assert b"Changed by tfwheel" in archive.read("tensorflow/__init__.py")


def test_the_library_holds_no_path_and_no_frontend_exception(wheel, cache):
    library = ZipFile(wheel).read(LIBRARY)
    for trace in (str(cache.root), str(resources.ROOT), "/build/", "cudnnException"):
        assert trace.encode() not in library


def test_auditwheel_refuses_a_tag_that_the_library_cannot_keep(wheel, target, tmp_path):
    (tmp_path / "lib.so").write_bytes(ZipFile(wheel).read(LIBRARY))
    provided = target.tensorflow.compile.libraries
    audit_library(tmp_path / "lib.so", wheel.name, provided)
    with pytest.raises(CompileError, match="is tagged manylinux1_x86_64"):
        audit_library(tmp_path / "lib.so", "t-1-cp311-cp311-manylinux1_x86_64.whl", provided)
    with pytest.raises(CompileError, match="libtensorflow_cc"):
        audit_library(tmp_path / "lib.so", wheel.name, ())


def test_verify_audits_the_library_as_it_is_in_the_wheel(wheel, inputs, cache, tmp_path):
    assert check_platform_tag(wheel, inputs.official_wheel, cache).outcome == "passed"
    mistagged = tmp_path / f"tensorflow-2.14.1+{LOCAL}-cp311-cp311-manylinux1_x86_64.whl"
    mistagged.symlink_to(wheel)
    assert (
        "is tagged manylinux1" in check_platform_tag(mistagged, inputs.official_wheel, cache).detail
    )
