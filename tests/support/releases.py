"""Tiny releases, packed by the real pack stage, with made-up reports."""

from support.wheels import make_wheel
from tfwheel import resources
from tfwheel.cache import Cache
from tfwheel.matrix import Pin, Target, load_matrix
from tfwheel.pack import Changes, pack
from tfwheel.patch import patch_wheel_files
from tfwheel.patch.series import load_series
from tfwheel.report import CHECKS, Report, Result, SuiteRun, write_report

MATRIX = load_matrix(resources.MATRIX)
DEFAULT = Target.select(MATRIX)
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
    revision=None,
    python="3.11",
    subject="Fix it",
    payload=b"",
    binary=OPS + KERNELS,
    target=DEFAULT,
    **report,
):
    """The wheels' paths, in folder/dist as a build of `target` leaves them."""
    if revision:
        keras = target.keras.model_copy(update={"revision": revision})
        release = target.tensorflow.model_copy(update={"revision": revision, "keras": keras})
        target = target.model_copy(update={"tensorflow": release, "keras": keras})
    cache, release = Cache(folder / "cache"), target.tensorflow
    tag = target.official_wheel.name.removesuffix(".whl").split("-", 2)[2]
    tag = tag.replace("cp311", f"cp{python.replace('.', '')}")
    files = {
        "tensorflow/__init__.py": b"",
        "tensorflow/payload": payload,
        "tensorflow/libtensorflow_cc.so.2": binary,
    }
    official = make_wheel(
        folder, "tensorflow", release.version, files, "Requires-Python: >=3.9\n", tag
    )
    (folder / "fixes").mkdir(exist_ok=True)
    (folder / "fixes/0001-fix.patch").write_text(PATCH.format(subject=subject))
    tree = patch_wheel_files(official, load_series(folder / "fixes", release.version), cache)
    keras = f"keras=={target.version_of(target.keras)}"
    wheels = []
    for package, pin in zip(target.packages, target.repacked, strict=True):
        source, changes = official, Changes(trees=[tree], inputs=[pin], require=[keras])
        if package is not release:
            source = make_wheel(folder, package.project, package.version)
            changes = Changes(trees=[], inputs=[pin])
        label = target.label(package)
        wheels.append(pack(label, source, changes, folder / "dist" / label.stack, cache))
    write_report(make_report(wheels, **report), wheels[0].path)
    return [wheel.path for wheel in wheels]
