"""The tables that `tfwheel matrix` prints, which the README and the docs repeat."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from tfwheel import console
from tfwheel.matrix import Matrix, Package, Target
from tfwheel.matrix.builds import every_build
from tfwheel.matrix.lookup import minor_of, numbers_in
from tfwheel.patch.apply import Outcome
from tfwheel.patch.plan import plan_for

HEADINGS = {
    Outcome.APPLIED: "Carried on",
    Outcome.ALREADY_PRESENT: "Already upstream in",
    Outcome.NOT_AVAILABLE: "Not available on",
}


def _span(versions: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys([versions[0], versions[-1]]))


def _verified(package: Package | None) -> str:
    return "" if package is None else package.version + " (not verified)" * (not package.verified)


def release_tables(matrix: Matrix, patches: Path) -> str:
    """One line for each TensorFlow, and one for each Keras that is built alone."""
    builds = every_build(matrix)
    for target in builds:
        plan_for(target, patches)  # So that nothing is listed which the patches do not cover.
    tensorflow = [["`TF=`", "CUDA", "cuDNN", "Python", "Keras", "tf_keras", "Selected by `CUDA=`"]]
    keras = [["`KERAS=`", "Python", "Tested beside stock", "Stack"]]
    for target in builds:
        stack, release = target.stack, target.tensorflow
        if target.keras and target.keras_alone:
            python = target.keras.requires_python.replace(">=", "from ") or _span(release.pythons)
            host = f"TensorFlow {release.version}"
            keras.append([_verified(target.keras), python, host, stack.name])
            continue
        selectors = [stack.cuda, *stack.serves] if stack.selects == release.version else []
        cells = [_verified(release), stack.cuda, stack.cudnn, _span(release.pythons)]
        cells += [target.keras.version if target.keras else "bundled", _verified(release.tf_keras)]
        tensorflow.append([*cells, ", ".join(selectors)])
    return "\n\n".join(console.table(lines) for lines in (tensorflow, keras) if lines[1:])


def fixes_table(matrix: Matrix, patches: Path) -> str:
    """For each fix, the releases of its own project. One that is not named does not need it."""
    outcomes: dict[str, dict[str, Outcome]] = {}
    releases: dict[str, set[str]] = {}
    for target in every_build(matrix):
        for project, version, fixes in _fixes_in(target, patches):
            releases.setdefault(project, set()).add(version)
            for name, outcome in fixes.items():
                outcomes.setdefault(f"{project} {name}", {})[version] = outcome
    lines = [["Fix", *HEADINGS.values()]]
    for key in sorted(outcomes, key=lambda key: ("keras" in key, key.split()[1][0] != "t", key)):
        project, name = key.split(" ", 1)
        runs: dict[Outcome | None, list[str]] = {}
        for state, run in groupby(sorted(releases[project], key=numbers_in), outcomes[key].get):
            runs.setdefault(state, []).append(_span(list(map(minor_of, run))))
        lines.append([name, *(", ".join(runs.get(outcome, [])) for outcome in HEADINGS)])
    return console.table(lines)


def _fixes_in(target: Target, patches: Path) -> list[tuple[str, str, dict[str, Outcome]]]:
    plan, version = plan_for(target, patches), target.tensorflow.version
    series = [
        (each.project, each.version, plan.keras[each.project]) for each in target.keras_packages
    ]
    if not target.keras_alone:
        series.append(("tensorflow", version, [*plan.fixes, *plan.ports, *plan.gpu_code]))
    if not target.keras:
        bundled = [patch for patch in plan.in_the_wheel if patch.name.startswith("keras/")]
        series.append(("keras", version, bundled))
    return [
        (project, version, {patch.name: plan.outcome_of(patch) for patch in found if patch.is_fix})
        for project, version, found in series
    ]
