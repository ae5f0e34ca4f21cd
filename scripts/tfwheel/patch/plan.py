"""Which patches a build takes, and what each means for its wheels."""

from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from tfwheel import resources
from tfwheel.errors import PatchError
from tfwheel.matrix import Matrix, Target, TensorFlow
from tfwheel.patch.apply import Outcome
from tfwheel.patch.series import Patch, load_series

WRITE_ONE = "Write one, or widen an Applies-To; see docs/patches.md."


@dataclass(frozen=True, kw_only=True)
class Plan:
    tensorflow: TensorFlow
    # To the source that is compiled.
    fixes: list[Patch] = field(default_factory=list)
    ports: list[Patch] = field(default_factory=list)
    # To the TensorFlow wheel's Python files.
    in_the_wheel: list[Patch] = field(default_factory=list)
    # To the PTX in its libraries.
    gpu_code: list[Patch] = field(default_factory=list)
    # To each Keras wheel, by its project.
    keras: dict[str, list[Patch]]

    def outcome_of(self, patch: Patch) -> Outcome:
        """Measured against the official wheel, not against the source that is compiled."""
        if patch not in self.fixes:
            return Outcome.APPLIED
        if patch.is_upstream_in(Version(self.tensorflow.version)):
            return Outcome.ALREADY_PRESENT
        if any(patch.name in port.carries for port in self.ports):
            return Outcome.APPLIED
        compiled = set(patch.files) & set(self.tensorflow.compile.sources)
        version = self.tensorflow.version
        if not compiled or any(port.lacks_fix(patch.name, version) for port in self.ports):
            return Outcome.NOT_AVAILABLE
        return Outcome.APPLIED


def plan_for(target: Target, folder: Path) -> Plan:
    """Raises PatchError if the patches in `folder` do not cover one of the build's releases."""
    release = target.tensorflow
    keras = {
        package.project: _keras_series(folder, package.project, package.version)
        for package in target.keras_packages
    }
    if target.keras_alone:
        return Plan(tensorflow=release, keras=keras)
    # Before 2.6, Keras is part of the TensorFlow wheel.
    bundled = [] if target.keras else _keras_series(folder, "keras", release.version)
    gpu_code = load_series(_own_or_ours(folder, "gpu-code"), release.version)
    return Plan(
        tensorflow=release,
        fixes=load_series(folder / "tensorflow", target.matrix.source.tensorflow),
        ports=ports_for(target.matrix, release.version, folder),
        in_the_wheel=[*load_series(folder / "overlay", release.version), *bundled],
        gpu_code=gpu_code if release.hopper_only else [],
        keras=keras,
    )


def ports_for(matrix: Matrix, version: str, folder: Path) -> list[Patch]:
    """Raises PatchError for a release that is outside the range of every port."""
    if version == matrix.source.tensorflow:
        return []
    if ports := load_series(folder / "ports", version):
        return ports
    raise PatchError(f"No port covers TensorFlow {version}.", WRITE_ONE)


def _keras_series(folder: Path, project: str, version: str) -> list[Patch]:
    if series := load_series(_own_or_ours(folder, project), version):
        return series
    raise PatchError(f"No Keras patch covers {project} {version}.", WRITE_ONE)


def _own_or_ours(folder: Path, series: str) -> Path:
    """A user's copy of the patches may be older than the series for tf_keras or GPU code."""
    is_new = series in ("tf_keras", "gpu-code") and not (folder / series).exists()
    return (resources.PATCHES if is_new else folder) / series
