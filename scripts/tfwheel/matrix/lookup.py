"""From the versions that a user types to a stack, a TensorFlow and a Keras of the matrix."""

import re
from collections.abc import Iterable

from packaging.version import Version

from tfwheel.errors import UsageError
from tfwheel.matrix.model import Matrix
from tfwheel.matrix.packages import Keras, Stack, TensorFlow

Numbers = tuple[int, ...]


def numbers_in(text: str) -> Numbers:
    """The version that `text` spells, or nothing."""
    text = text.strip().lower()
    # cu118 and cudnn89 leave out the dot before the last digit.
    text = re.sub(r"^(?:cu(\d\d)|cudnn(\d))(\d)$", r"\1\2.\3", text)
    pattern = r"(?:cudnn|cuda|cu|v)?(\d{1,4}(?:\.\d{1,4})*)(?:\.[x*])*"
    match = re.fullmatch(pattern, text, re.ASCII)
    return tuple(map(int, match[1].split("."))) if match else ()


def agrees(version: str, wanted: Numbers) -> bool:
    """Whether they are the same as far as both go."""
    pairs = zip(Version(version).release, wanted, strict=False)
    return bool(wanted) and all(a == b for a, b in pairs)


def minor_of(version: str) -> str:
    """As in "2.19" for "2.19.1"."""
    return ".".join(version.split(".")[:2])


def _minors(versions: Iterable[str]) -> str:
    return ", ".join(sorted(set(map(minor_of, versions)), key=Version))


def stacks_for(matrix: Matrix, cuda: str, cudnn: str | None) -> tuple[list[Stack], list[str]]:
    """The stacks that fit, newest first, and why, where they are not what was named."""
    stacks, notes = _stacks_for_cuda(matrix, cuda)
    stacks.sort(key=lambda stack: (Version(stack.cuda), Version(stack.cudnn)), reverse=True)
    if not cudnn:
        return stacks, notes
    wanted = numbers_in(cudnn)
    if exact := [stack for stack in stacks if agrees(stack.cudnn, wanted)]:
        return exact, notes
    for stack in stacks:
        own = Version(stack.cudnn).release
        if wanted[:1] == own[:1] and wanted > own:
            why = "TensorFlow accepts a later cuDNN with the same major version"
            note = f"cuDNN {cudnn.strip()} uses the stack for cuDNN {stack.cudnn}: {why}."
            return [stack], [*notes, note]
    raise UsageError(
        f"No stack pairs CUDA {stacks[0].cuda} with cuDNN {cudnn!r}: its stack needs cuDNN "
        f"{stacks[0].cudnn}, or a later one with the same major version.",
        _choices(matrix),
    )


def _choices(matrix: Matrix) -> str:
    return "\n".join(["The stacks are:", *(f"  {stack}" for stack in matrix.stacks)])


def _stacks_for_cuda(matrix: Matrix, cuda: str) -> tuple[list[Stack], list[str]]:
    version, dash, platform = cuda.strip().lower().partition("-")
    stacks = [each for each in matrix.stacks if each.selector == f"{each.cuda}{dash}{platform}"]
    wanted = numbers_in(version) if stacks else ()
    if exact := [stack for stack in stacks if agrees(stack.cuda, wanted)]:
        return exact, []
    if serving := [each for each in stacks if any(agrees(other, wanted) for other in each.serves)]:
        why = "a wheel runs on later minor versions of CUDA, whose libraries have the same names"
        return serving, [f"CUDA {cuda.strip()} uses the {serving[0].cuda} stack: {why}."]

    reasons = [reason for version, reason in matrix.unserved.items() if agrees(version, wanted)]
    stacks.sort(key=lambda stack: Version(stack.cuda))
    below = sum(Version(stack.cuda).release < wanted for stack in stacks)
    nearest = " and ".join(stack.selector for stack in stacks[max(below - 1, 0) : below + 1])
    reason = reasons[0] if reasons else "The matrix has no official wheel that runs on it."
    remedy = f"Nearest: CUDA={nearest}. {_choices(matrix)}" if wanted else _choices(matrix)
    problem = f"No stack builds for CUDA {cuda!r}. {reason if wanted else ''}"
    raise UsageError(problem.strip(), remedy)


def releases_for(matrix: Matrix, text: str) -> list[TensorFlow]:
    """Those that `text` names, newest first."""
    wanted = numbers_in(text)
    fitting = [each for each in matrix.releases if len(wanted) < 4 and agrees(each.version, wanted)]
    if fitting:
        return fitting[::-1]
    remedy = f"TF may be {_minors(each.version for each in matrix.releases)}."
    if siblings := [each for each in matrix.releases if agrees(each.version, wanted[:2])]:
        version = ".".join(map(str, wanted[:3]))
        remedy = f"Use TF={siblings[-1].version}, or pin it: `tfwheel matrix --add {version}`."
    raise UsageError(f"The matrix has no TensorFlow {text!r}.", remedy)


def release_in(
    matrix: Matrix, text: str, stacks: list[Stack], cuda: str
) -> tuple[Stack, TensorFlow]:
    """The newest release that `text` names in one of `stacks`, which `cuda` has chosen."""
    for stack in stacks:
        if stack.platform and agrees(stack.selects, numbers_in(text)):
            return stack, stack.platform.tensorflow
    releases = releases_for(matrix, text)
    for release in releases:
        if (stack := matrix.stack_of(release)) in stacks:
            return stack, release
    own = matrix.stack_of(releases[0])
    others = [each.version for each in matrix.releases if matrix.stack_of(each) in stacks]
    raise UsageError(
        f"TensorFlow {releases[0].version} does not fit CUDA {cuda.strip()}. It is for CUDA "
        f"{', '.join([own.cuda, *own.serves])} and cuDNN {own.cudnn}.",
        f"Leave CUDA out. Or keep it, with TF={_minors(others or [stacks[0].selects])}.",
    )


def keras_releases(matrix: Matrix) -> list[Keras]:
    """Newest first."""
    pinned = (release.keras for release in matrix.tensorflow if release.keras)
    releases = dict.fromkeys([*matrix.keras.values(), *pinned])
    return sorted(releases, key=lambda keras: Version(keras.version), reverse=True)


def keras_named(matrix: Matrix, text: str) -> Keras:
    """The newest Keras that `text` fits. Raises UsageError, with the choices, if none."""
    wanted, releases = numbers_in(text), keras_releases(matrix)
    for keras in releases:
        if len(wanted) < 4 and agrees(keras.version, wanted):
            return keras
    choices = ", ".join(keras.version for keras in reversed(releases))
    raise UsageError(f"The matrix has no Keras {text!r}.", f"It has {choices}.")


def keras_for(matrix: Matrix, release: TensorFlow, python: str, text: str | None) -> Keras | None:
    """The one that `text` names. Else the release's own, or the newest that `python` allows."""
    accepted = [keras for keras in keras_releases(matrix) if release.accepts(keras)]
    usable = [keras for keras in accepted if keras.runs_on(python)]
    if not text and (release.keras is None or release.keras.runs_on(python)):
        return release.keras
    if text:
        keras_named(matrix, text)
    if named := [keras for keras in usable if not text or agrees(keras.version, numbers_in(text))]:
        return named[0]
    what = f"TensorFlow {release.version} on Python {python}"
    if release.keras is None:
        raise UsageError(f"TensorFlow {release.version} bundles its Keras.", "Leave KERAS out.")
    choices = _minors(keras.version for keras in usable)
    problem = f"{what} does not support Keras {text.strip()}." if text else f"No Keras fits {what}."
    raise UsageError(problem, f"KERAS may be {choices}." if usable else "Choose another PY.")


def hosts_of(matrix: Matrix, keras: Keras) -> list[tuple[Stack, TensorFlow]]:
    """Where `keras` is built alone: the stock releases that it can be tested on, newest first."""
    if keras.is_keras_3:
        releases = [release for release in reversed(matrix.releases) if release.accepts(keras)]
        return [(matrix.stack_of(release), release) for release in releases]
    pairs = [(stack, matrix.selected_by(stack)) for stack in matrix.stacks if stack.platform]
    return [(stack, release) for stack, release in pairs if release.keras == keras]
