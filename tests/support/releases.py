"""Tiny releases, packed by the real pack stage, with made-up reports."""

from support.wheels import make_wheel
from tfwheel import resources
from tfwheel.cache import Cache
from tfwheel.matrix import Pin, load_matrix
from tfwheel.pack import Changes, pack
from tfwheel.patch import patch_wheel_files
from tfwheel.patch.series import load_series
from tfwheel.report import CHECKS, Report, Result, SuiteRun, write_report

ROW = load_matrix(resources.MATRIX).base_row
OPS = b"\0CudnnRNNParamsSize\0CudnnRNNBackprop\0"
KERNELS = b"17CudnnRNNForwardOpIN5Eigen9GpuDevice 18CudnnRNNBackwardOpIN5Eigen9GpuDevice"
PATCH = """Description: {subject}
---
--- /dev/null
+++ b/tensorflow/fixed.py
@@ -0,0 +1 @@
+# Fixed
"""


def make_report(wheels, device="simulated", **changes):
    passed = (Result(name="test_one", outcome="passed"),)
    runs = dict.fromkeys([("patched", device), ("patched", "simulated"), ("stock", "simulated")])
    report = Report(
        created="2020-01-01T00:00:00+00:00",
        wheels=[Pin(file=wheel.path.name, sha256=wheel.sha256) for wheel in wheels],
        device=device,
        device_name="Made-up GPU",
        driver="0",
        cudnn="0",
        checks=[Result(name=name, outcome="passed") for name in CHECKS],
        runs=[SuiteRun(wheel=w, device=d, collected=1, tests=passed) for w, d in runs],
    )
    return report.model_copy(update=changes)


def make_release(
    folder,
    revision=ROW.revision,
    python="3.11",
    subject="Fix it",
    payload=b"",
    binary=OPS + KERNELS,
    **report,
):
    """The wheels' paths, in folder/dist as a build of the default row leaves them."""
    row, cache = ROW.model_copy(update={"revision": revision}), Cache(folder / "cache")
    tag = row.wheels[row.python].name.removesuffix(".whl").split("-", 2)[2]
    tag = tag.replace("cp311", f"cp{python.replace('.', '')}")
    files = {
        "tensorflow/__init__.py": b"",
        "tensorflow/payload": payload,
        "tensorflow/libtensorflow_cc.so.2": binary,
    }
    official = make_wheel(
        folder, "tensorflow", row.tensorflow, files, "Requires-Python: >=3.9\n", tag
    )
    (folder / "fixes").mkdir(exist_ok=True)
    (folder / "fixes/0001-fix.patch").write_text(PATCH.format(subject=subject))
    tree = patch_wheel_files(official, load_series(folder / "fixes", row.tensorflow), cache)
    pins = [row.wheels[row.python]]
    keras = f"keras=={row.keras.version}+{row.local_version}"
    wheels = [
        pack(row, source, changes, folder / "dist" / row.stack, cache)
        for source, changes in [
            (official, Changes(trees=[tree], inputs=pins, require=[keras])),
            (make_wheel(folder, "keras", row.keras.version), Changes(trees=[], inputs=[row.keras])),
        ]
    ]
    write_report(make_report(wheels, **report), wheels[0].path)
    return [wheel.path for wheel in wheels]
