"""Which patches a build takes, and what each means for its wheels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from tfwheel import resources
from tfwheel.errors import PatchError
from tfwheel.matrix import Matrix, Target, TensorFlow
from tfwheel.matrix.patch_set import OUR_SERIES
from tfwheel.patch.apply import Outcome
from tfwheel.patch.series import Patch, load_patch, load_series, patch_files_in
from tfwheel.patch.sets import Additions, additions_for

WRITE_ONE = "Write one, or widen an Applies-To; see docs/patches.md."


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A build's patches, sorted by what they are applied to, each list in its order."""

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
    # From the build's patch sets. Their edits to Python files are in the lists above too.
    added: Additions = field(default_factory=Additions)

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
    """From `folder` and the build's sets, with no download.

    Raises PatchError if they do not cover one of its releases, or if one could not take effect.
    """
    release, added = target.tensorflow, additions_for(target)
    keras = {
        package.project: _keras_series(folder, package.project, package.version)
        + added.edits.get(package.project, [])
        for package in target.keras_packages
    }
    if target.keras_alone:
        return Plan(tensorflow=release, keras=keras, added=added)
    # Before 2.6, Keras is part of the TensorFlow wheel.
    bundled = [] if target.keras else _keras_series(folder, "keras", release.version)
    gpu_code = load_series(_own_or_ours(folder, "gpu-code"), release.version)
    fixes = load_series(folder / "tensorflow", target.matrix.source.tensorflow)
    compiled = {*release.compile.sources, *target.matrix.base.compile.sources}
    at_hand = [*target.matrix.source.files, *(name for each in fixes for name in each.new_files)]
    compiled |= {name for name in at_hand if name.endswith(".h")}
    for patch in fixes if target.route == "overlay" else []:
        for name in patch.files:
            if name not in compiled:
                raise not_compiled(patch, name)
    loader = load_series(folder / "overlay", release.version)
    return Plan(
        tensorflow=release,
        fixes=fixes,
        ports=ports_for(target.matrix, release.version, folder),
        in_the_wheel=[*loader, *bundled, *added.edits.get("tensorflow", [])],
        gpu_code=gpu_code if release.hopper_only else [],
        keras=keras,
        added=added,
    )


def not_compiled(patch: Patch, file: str) -> PatchError:
    """The error for a patch in patches/tensorflow that would never reach the wheel."""
    return PatchError(
        f"{patch.name} changes {file}, which is not compiled into the RNN kernels.",
        "Move the patch to a folder of its own, and add WITH=FOLDER; see docs/patch-sets.md.",
    )


def left_out(target: Target, folder: Path) -> Iterator[str]:
    """A sentence for each patch in `folder` that someone may expect in the build, and is not."""
    versions = {package.project: package.version for package in target.keras_packages}
    if not target.keras_alone:
        versions |= {"tensorflow": target.matrix.source.tensorflow}
        versions |= {"overlay": target.tensorflow.version}
    for path in patch_files_in(folder):
        top, *rest = path.relative_to(folder).parts
        if any(each.folder in path.resolve().parents for each in target.sets):
            continue
        if top not in OUR_SERIES:
            way = f"add WITH={folder / top}" if rest else "move it to a folder, and add WITH=FOLDER"
            yield f"{path} is not in this build. To have it, {way}."
        # Those in a subfolder are each for their own releases, and that is no surprise.
        elif top in versions and len(rest) == 1:
            patch = load_patch(path)
            if (version := versions[top]) not in patch.applies_to:
                yield f"{patch.name} is skipped: it applies to {patch.applies_to}, not {version}."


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
