"""Lists of builds: all that the matrix has, and those that a tag releases."""

from tfwheel.errors import UsageError
from tfwheel.matrix import lookup
from tfwheel.matrix.choice import Target
from tfwheel.matrix.model import Matrix
from tfwheel.matrix.patch_set import PatchSet


def every_build(matrix: Matrix, sets: tuple[PatchSet, ...] = ()) -> list[Target]:
    """Each TensorFlow with its default Python and Keras, then each Keras that is built alone."""
    builds = [Target.of(matrix, matrix.stack_of(each), each) for each in matrix.releases]
    for stack in matrix.stacks:
        builds += [Target.of(matrix, stack, stack.platform.tensorflow)] if stack.platform else []
    for keras in sorted(matrix.keras.values(), key=lambda each: lookup.numbers_in(each.version)):
        if keras.is_keras_3 and lookup.hosts_of(matrix, keras):
            builds.append(Target.select(matrix, keras=keras.version))
    return [build.model_copy(update={"sets": sets}) for build in builds]


def with_each_python(target: Target) -> list[Target]:
    """The release of `target` on each of its Pythons, with the usual Keras for each."""
    if target.keras_alone:  # One wheel serves every Python.
        return [target]
    release = target.tensorflow
    return [Target.of(target.matrix, target.stack, release, python) for python in release.pythons]


def builds_named(matrix: Matrix, names: str) -> list[Target]:
    """`names` is `all`, or a list such as `2.19, tf2.17+keras3.10, keras3.12, cuda11.2-windows`."""
    builds = []
    for name in names.replace(",", " ").lower().split():
        tf, has_keras, keras = name.removeprefix("tf").partition("keras")
        if name == "all":
            builds += [each for build in every_build(matrix) for each in with_each_python(build)]
        elif name.startswith("cuda"):
            builds += with_each_python(Target.select(matrix, name.removeprefix("cuda")))
        elif tf and not has_keras:
            builds += with_each_python(Target.select(matrix, tf=tf))
        elif keras and (not tf or tf.endswith("+")):
            build = Target.select(matrix, tf=tf.removesuffix("+"), keras=keras)
            builds += [
                each.model_copy(update={"keras": build.keras})
                for each in with_each_python(build)
                if build.keras and build.keras.runs_on(each.python)
            ]
        else:
            remedy = "Write all, 2.19, 2.19+keras3.10, keras3.10 or cuda11.8."
            raise UsageError(f"{name!r} names no release.", remedy)
    if not builds:
        raise UsageError("The list of releases is empty.", "Write all, or name some.")
    return list({build.id: build for build in builds}.values())
