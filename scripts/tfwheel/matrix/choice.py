"""One build, and the ways to choose it."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from packaging.version import Version
from pydantic import model_validator

from tfwheel.errors import UsageError
from tfwheel.matrix import lookup
from tfwheel.matrix.fields import Model, WheelPin
from tfwheel.matrix.from_source import source_release
from tfwheel.matrix.model import Matrix
from tfwheel.matrix.packages import DOCTOR, DOCTOR_IN_KERAS, Keras, Package, Stack, TensorFlow
from tfwheel.matrix.patch_set import PatchSet
from tfwheel.matrix.rows import Row, SourceRow, join_row, split_row


@dataclass(frozen=True, kw_only=True)
class Label:
    """What one of our wheels says that it is for."""

    stack: str
    selector: str
    cudnn: str
    local_version: str


class Target(Model):
    """One build: what `build` makes, `verify` tests and `publish` ships."""

    matrix: Matrix
    stack: Stack
    tensorflow: TensorFlow
    keras: Keras | None
    python: str
    # Then TensorFlow stays stock, and `tensorflow` is only what the tests run on.
    keras_alone: bool = False
    route: Literal["overlay", "source"] = "overlay"
    # Someone's own patches, which are applied after ours, in this order.
    sets: tuple[PatchSet, ...] = ()
    # Why this build, where it is not the one that was named.
    notes: tuple[str, ...] = ()

    @classmethod
    def select(
        cls,
        matrix: Matrix,
        cuda: str | None = None,
        cudnn: str | None = None,
        python: str | None = None,
        *,
        tf: str | None = None,
        keras: str | None = None,
    ) -> Self:
        """The build that a user's versions mean. Raises UsageError, with the choices, if none.

        A partial version means the newest that fits. `keras` with neither `tf` nor `cuda` means
        that Keras alone.
        """
        if keras and not (tf or cuda):
            return cls._select_keras(matrix, keras, cudnn, python)
        if tf and not cuda:
            cuda = matrix.stack_of(lookup.releases_for(matrix, tf)[0]).selector
        cuda = cuda or matrix.default
        stacks, notes = lookup.stacks_for(matrix, cuda, cudnn)
        stack, release = stacks[0], matrix.selected_by(stacks[0])
        if tf:
            stack, release = lookup.release_in(matrix, tf, stacks, cuda)
        return cls.of(matrix, stack, release, python, keras).model_copy(
            update={"notes": tuple(notes)}
        )

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        stack: Stack,
        release: TensorFlow,
        python: str | None = None,
        keras: str | None = None,
    ) -> Self:
        """`release` in `stack`, by default with its own Python and Keras."""
        if python and python not in release.wheels:
            problem = f"TensorFlow {release.version} has no wheel for Python {python!r}."
            raise UsageError(problem, f"Choose {', '.join(release.pythons)}.")
        python = python or release.python
        chosen = lookup.keras_for(matrix, release, python, keras)
        if chosen and stack.platform:
            requirements = {"require": stack.platform.require, "drop": stack.platform.drop}
            chosen = chosen.model_copy(update=requirements)
        return cls(
            matrix=matrix,
            stack=stack,
            tensorflow=release,
            keras=chosen,
            python=python,
            keras_alone=stack.platform is not None,
        )

    @classmethod
    def _select_keras(
        cls, matrix: Matrix, text: str, cudnn: str | None, python: str | None
    ) -> Self:
        keras = lookup.keras_named(matrix, text)
        if cudnn:
            raise UsageError("Keras alone takes no CUDNN.", "Leave it out, or give TF too.")
        hosts = lookup.hosts_of(matrix, keras)
        if not hosts:
            remedy = f"Build it with TF={lookup.minor_of(keras.version)}, which pins it."
            raise UsageError(f"Keras {keras.version} is not built alone.", remedy)
        # The stack is part of the wheel's version, so the Python must not change it.
        same_stack = [pair for pair in hosts if pair[0] == hosts[0][0]]
        stack, release = next((pair for pair in same_stack if python in pair[1].wheels), hosts[0])
        target = cls.of(matrix, stack, release, python, keras.version)
        return target.model_copy(update={"keras_alone": True})

    @classmethod
    def select_source(
        cls,
        matrix: Matrix,
        cuda: str | None = None,
        cudnn: str | None = None,
        python: str | None = None,
        *,
        tf: str | None = None,
        keras: str | None = None,
    ) -> Self:
        """As `select`, for the one release that can be built from source."""
        base, settings = matrix.base, matrix.from_source
        official = matrix.stack_of(base)

        def newest(what: str, text: str, versions: Collection[str]) -> str:
            if found := [each for each in versions if lookup.agrees(each, lookup.numbers_in(text))]:
                return max(found, key=Version)
            problem = f"TensorFlow {base.version} cannot be built for {what} {text!r}."
            raise UsageError(problem, f"From source, {what} may be {', '.join(versions)}.")

        if tf and not lookup.agrees(base.version, lookup.numbers_in(tf)):
            problem = f"Only TensorFlow {base.version} is built from source, not {tf!r}."
            raise UsageError(problem, "Leave out TF, or FROM.")
        cuda = newest("CUDA", cuda or official.cuda, settings.images)
        cudnn = newest("cuDNN", cudnn or official.cudnn, settings.cudnn)
        python = newest("Python", python or base.python, base.wheels)
        target = cls.of(matrix, *source_release(matrix, cuda, cudnn), python, keras)
        return target.model_copy(update={"route": "source"})

    def with_sets(self, folders: Iterable[Path]) -> Self:
        """This build with the patch sets in `folders` too. Raises UsageError if names clash."""
        sets = tuple(dict.fromkeys([*self.sets, *map(PatchSet.at, folders)]))
        for index, later in enumerate(sets):
            for earlier in sets[:index]:
                if earlier.name_in_versions == later.name_in_versions:
                    raise UsageError(
                        f"{earlier.folder} and {later.folder} are both named {later.name}.",
                        'Write name = "..." in a set.toml in one of them.',
                    )
        return self.model_copy(update={"sets": sets})

    @property
    def id(self) -> str:
        """Tells this build from every other, as in tf2.19.1-keras3.10.0-cu125-cudnn9-py3.11."""
        tensorflow = None if self.keras_alone else f"tf{self.tensorflow.version}"
        keras = f"keras{self.keras.version}" if self.keras else None
        parts = [tensorflow, keras, self.stack.name, *(each.name for each in self.sets)]
        return "-".join(filter(None, [*parts, f"py{self.python}"]))

    @property
    def variables(self) -> str:
        """What selects this build in `make`, leaving out what is the default."""
        stack, release = self.stack, self.tensorflow
        given = {"CUDA": stack.selector}
        if self.keras and self.keras_alone and not stack.platform:
            given = {"KERAS": self.keras.version}
        elif release.version != stack.selects:
            given = {"TF": release.version}
        if self.keras and self.keras.version != getattr(release.keras, "version", None):
            given["KERAS"] = self.keras.version
        if self.python != release.python:
            given["PY"] = self.python
        if self.route != "overlay":
            given |= {"CUDNN": stack.cudnn, "FROM": self.route}
        if self.sets:
            given["WITH"] = shlex.quote(":".join(str(each.short_path) for each in self.sets))
        return " ".join(f"{name}={value}" for name, value in given.items())

    @property
    def keras_packages(self) -> list[Keras]:
        tf_keras = None if self.keras_alone else self.tensorflow.tf_keras
        return [package for package in (self.keras, tf_keras) if package]

    @property
    def packages(self) -> list[Package]:
        """What is patched. The first is the one that users ask for."""
        return [*([] if self.keras_alone else [self.tensorflow]), *self.keras_packages]

    @property
    def official_wheel(self) -> WheelPin:
        return self.tensorflow.wheels[self.python]

    @property
    def repacked(self) -> list[WheelPin]:
        """The official wheel of each of `packages`."""
        keras = [package.wheel for package in self.keras_packages]
        return keras if self.keras_alone else [self.official_wheel, *keras]

    def label(self, package: Package) -> Label:
        """What our wheel of `package` is for. Every wheel of a build names its patch sets."""
        sets = [each.version_part for each in self.sets]
        parts = [self.stack.name.replace("-", "."), *sets, str(package.revision)]
        if package is self.tensorflow and self.keras and self.keras != self.tensorflow.keras:
            # Before the revision, so that it sorts below the wheel with the release's own Keras.
            parts.insert(1, "keras" + lookup.minor_of(self.keras.version).replace(".", ""))
        return Label(
            stack=self.stack.name,
            selector=self.stack.selector,
            cudnn=self.stack.cudnn,
            local_version=".".join(parts),
        )

    def version_of(self, package: Package) -> str:
        """The whole version of our wheel of `package`, with the part after +."""
        return f"{package.version}+{self.label(package).local_version}"

    def doctor_in(self, package: Package) -> str | None:
        """The module that is tf-rnn-doctor in our wheel of `package`, if that wheel has one."""
        if isinstance(package, TensorFlow) or self.stack.platform:
            return DOCTOR
        return DOCTOR_IN_KERAS if package.is_keras_3 else None

    def __str__(self) -> str:
        names = {"tensorflow": "TensorFlow", "keras": "Keras"}
        parts = [f"{names.get(p.project, p.project)} {p.version}" for p in self.packages]
        where = f"CUDA {self.stack.selector}, cuDNN {self.stack.cudnn}, Python {self.python}"
        sets = ", ".join(f"{each.name} (revision {each.revision})" for each in self.sets)
        return f"{', '.join(parts)} for {where}" + f", with {sets}" * bool(sets)

    # Programs that were written for format 1 make a build from a row, and read it as one.

    @property
    def row(self) -> Row:
        return join_row(self.stack, self.tensorflow, self.keras)

    @property
    def from_source(self) -> bool:
        return self.route == "source"

    @model_validator(mode="before")
    @classmethod
    def _accept_a_row(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not {"matrix", "row", "python"} <= data.keys():
            return data
        matrix, row = Matrix.model_validate(data["matrix"]), Row.model_validate(data["row"])
        stack, release = split_row(row)
        if row in matrix.rows:
            stack = matrix.stacks[matrix.rows.index(row)]
            release = matrix.selected_by(stack)
        fields = dict(cls.of(matrix, stack, release, data["python"]))
        route = "source" if isinstance(row, SourceRow) else "overlay"
        return fields | {"route": route, **{key: data.get(key, ()) for key in ("notes", "sets")}}

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """As pydantic's, and `update` may also give a format 1 `row`."""
        if update and "row" in update:
            return self.model_validate(dict(self) | dict(update))
        return super().model_copy(update=update, deep=deep)
