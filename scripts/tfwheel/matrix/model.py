"""The whole of matrix.toml, in format 2 or converted from format 1."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from packaging.version import Version
from pydantic import Field, model_validator

from tfwheel.errors import UsageError, describe_invalid
from tfwheel.files import read_edited_text
from tfwheel.matrix.fields import MajorMinor, Model, WheelPin
from tfwheel.matrix.packages import Keras, Stack, TensorFlow
from tfwheel.matrix.rows import Row, join_row, split_row
from tfwheel.matrix.tools import FromSource, Source, Toolchain


class _Rows(Model):
    row: tuple[Row, ...] = Field(min_length=1)


class Matrix(Model):
    """Everything that can be built, whichever format it was read from."""

    format: Literal[1, 2]
    default: MajorMinor
    source: Source
    toolchain: Toolchain
    from_source: FromSource
    stacks: tuple[Stack, ...] = Field(alias="stack", min_length=1)
    tensorflow: tuple[TensorFlow, ...] = Field(min_length=1)
    keras: dict[str, Keras] = Field(default_factory=dict)
    tf_keras: dict[str, Keras] = Field(default_factory=dict)
    unserved: dict[MajorMinor, str] = Field(default_factory=dict)
    # NVIDIA's assembler, recent enough to know the GPUs after Hopper.
    ptxas: WheelPin | None = None

    @model_validator(mode="before")
    @classmethod
    def _look_up_names(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = dict(data)
        tables = {"compile": data.pop("compile", {})}
        if "row" in data:
            rows = _Rows.model_validate({"row": _with_tables(data.pop("row"), tables)}).row
            data["stack"], data["tensorflow"] = zip(*map(split_row, rows), strict=True)
            return data
        tables |= {name: data.get(name, {}) for name in ("keras", "tf_keras")}
        data["tensorflow"] = releases = _with_tables(data.get("tensorflow"), tables)
        data["stack"] = _with_platforms(data.get("stack"), releases)
        return data

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [stack.name for stack in self.stacks]
        if len(set(names)) != len(names):
            raise ValueError("two stacks have the same cuda and cudnn")
        if all(stack.cuda != self.default for stack in self.stacks):
            raise ValueError(f"no stack has the default CUDA, {self.default}")
        if all(release.version != self.source.tensorflow for release in self.tensorflow):
            raise ValueError(f"the source's release, {self.source.tensorflow}, is not listed")
        listed = [(release.stack, release.version) for release in self.tensorflow]
        for stack in self.stacks:
            if not stack.platform and (stack.name, stack.selects) not in listed:
                raise ValueError(f"{stack.name} selects {stack.selects}, which is not in it")
        for release in self.tensorflow:
            what = f"TensorFlow {release.version}"
            if listed.count((release.stack, release.version)) > 1:
                raise ValueError(f"{what} is listed twice")
            if release.stack not in names:
                raise ValueError(f"{what} is in the stack {release.stack}, which is not listed")
            for name in set(release.compile.sources) - set(self.source.files):
                raise ValueError(f"{what} compiles {name}, which source.files lacks")
            if release.hopper_only and not self.ptxas:
                raise ValueError(f"{what} has hopper_only, whose test needs `ptxas`")
        return self

    @property
    def releases(self) -> list[TensorFlow]:
        """Those that we compile for, oldest first."""
        compiled = [each for each in self.tensorflow if not self.stack_of(each).platform]
        return sorted(compiled, key=lambda release: Version(release.version))

    @property
    def base(self) -> TensorFlow:
        """The release whose source is compiled."""
        return next(each for each in self.tensorflow if each.version == self.source.tensorflow)

    def stack_of(self, release: TensorFlow) -> Stack:
        """The stack that `release` is published in."""
        return next(stack for stack in self.stacks if stack.name == release.stack)

    def selected_by(self, stack: Stack) -> TensorFlow:
        """The release that `CUDA=` gives for `stack` when no `TF=` is given."""
        if stack.platform:
            return stack.platform.tensorflow
        wanted = (stack.name, stack.selects)
        return next(each for each in self.tensorflow if (each.stack, each.version) == wanted)

    @property
    def rows(self) -> tuple[Row, ...]:
        """What each CUDA selects, as format 1 had it."""
        pairs = [(stack, self.selected_by(stack)) for stack in self.stacks]
        return tuple(join_row(stack, release, release.keras) for stack, release in pairs)

    @property
    def base_row(self) -> Row:
        return join_row(self.stack_of(self.base), self.base, self.base.keras)


def _with_tables(entries: Any, tables: dict[str, Any]) -> Any:
    """Where an entry names a table, such as compile = "2.14", puts the table in its place."""

    def look_up(field: str, value: Any) -> Any:
        if field not in tables or not isinstance(value, str):
            return value
        if not isinstance(tables[field], dict) or value not in tables[field]:
            raise ValueError(f'there is no [{field}."{value}"] table')
        return tables[field][value]

    if not isinstance(entries, list):
        return entries
    return [
        {field: look_up(field, value) for field, value in entry.items()}
        if isinstance(entry, dict)
        else entry
        for entry in entries
    ]


def _with_platforms(stacks: Any, releases: Any) -> Any:
    """Gives each other platform the release that its stack selects."""

    def complete(stack: Any) -> Any:
        if not isinstance(stack, dict) or not isinstance(stack.get("platform"), dict):
            return stack
        for release in releases if isinstance(releases, list) else []:
            if isinstance(release, dict) and release.get("version") == stack.get("selects"):
                return stack | {"platform": stack["platform"] | {"tensorflow": release}}
        raise ValueError(f"a stack selects {stack.get('selects')}, which is not listed")

    return list(map(complete, stacks)) if isinstance(stacks, list) else stacks


def parse_matrix(text: str, path: Path) -> Matrix:
    """`path` is only for the message of the UsageError that a mistake raises."""
    try:
        return Matrix.model_validate(tomllib.loads(text))
    except ValueError as error:
        problem = f"{path} is not a valid matrix: {describe_invalid(error)}"
        remedy = "docs/matrix.md describes each field. `tfwheel matrix --pin` fills in wheels."
        raise UsageError(problem, remedy) from None


def load_matrix(path: Path) -> Matrix:
    """Reads a matrix of any released format, or raises UsageError with the field at fault."""
    return parse_matrix(read_edited_text(path), path)
