import io
import tempfile
from pathlib import Path
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wheel.wheelfile import WheelFile

from support.wheels import make_wheel
from tfwheel.errors import UsageError
from tfwheel.files import sha256_of
from tfwheel.pack.metadata import edit_metadata
from tfwheel.pack.wheel import Repack

names = st.text('ab,é" ', min_size=1, max_size=3).map(lambda name: f"demo/{name}.py")
contents = st.dictionaries(names, st.binary(max_size=2000), min_size=1, max_size=6)


@given(contents, contents)
def test_a_repacked_wheel_is_the_original_plus_the_changes(files, changes):
    with tempfile.TemporaryDirectory() as folder:
        repack = Repack(make_wheel(Path(folder), files=files), "local.1")
        path = Path(folder, repack.file_name)
        with path.open("wb") as stream:
            digest = repack.write(stream, changes)
        assert digest == sha256_of(path)
        # WheelFile checks each member against RECORD as it reads.
        with WheelFile(path) as wheel:
            found = {name: wheel.read(name) for name in wheel.namelist()}
            assert len(found) == len(wheel.namelist())
    for name in ("METADATA", "WHEEL", "RECORD"):
        del found[f"demo-1.0+local.1.dist-info/{name}"]
    assert found == files | changes


def test_unchanged_members_are_not_recompressed(tmp_path):
    official = tmp_path / "demo-1.0-py3-none-any.whl"
    with ZipFile(official, "w", compression=8, compresslevel=0) as archive:
        archive.writestr("zeros", bytes(100_000))
        archive.writestr("demo-1.0.dist-info/RECORD", "")
    stream = io.BytesIO()
    Repack(official, "x").write(stream, {})
    assert ZipFile(stream).getinfo("zeros").compress_size > 100_000


METADATA = b"""Name: demo
Version: 1.0
Requires-Dist: Keep_Me (>=1)
Requires-Dist: old_pin (==1) ; extra == 'x'
Requires-Dist: unwanted

Version: in the description
"""


def test_metadata_edits():
    require = ["old-pin==2; extra == 'x'", "new<3"]
    assert edit_metadata(METADATA, version="1.0+a", require=require, drop=["unwanted"]) == (
        b"Name: demo\nVersion: 1.0+a\nRequires-Dist: Keep_Me (>=1)\n"
        b"Requires-Dist: old-pin==2; extra == 'x'\nRequires-Dist: new<3\nProvides-Extra: x\n\n"
        b"Version: in the description\n"
    )


def test_dropping_what_is_not_required_is_a_mistake():
    with pytest.raises(UsageError, match="typo"):
        edit_metadata(METADATA, version="1", drop=["typo"])
