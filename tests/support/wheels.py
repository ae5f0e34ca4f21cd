"""Tiny wheels."""

import os
from unittest import mock

from wheel.wheelfile import WheelFile


def make_wheel(folder, project="demo", version="1.0", files=None, metadata="", tag="py3-none-any"):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{project}-{version}-{tag}.whl"
    info = f"{project}-{version}.dist-info"
    with mock.patch.dict(os.environ, SOURCE_DATE_EPOCH="1600000000"), WheelFile(path, "w") as wheel:
        for name, content in (files or {f"{project}/__init__.py": b""}).items():
            wheel.writestr(name, content)
        header = f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n{metadata}"
        wheel.writestr(f"{info}/METADATA", header)
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
    return path
