"""Format 1's row: a stack, a TensorFlow and a Keras in one. Stored matrices and programs use it.

The stages do not. This module converts a row to their types and back.
"""

from typing import Self

from pydantic import Field, model_validator

from tfwheel.matrix.fields import MajorMinor, Model, Release, RequirementText, WheelPin
from tfwheel.matrix.packages import CompileOptions, Keras, OtherPlatform, Stack, TensorFlow


class Row(Model):
    """An entry of a format 1 matrix: a stack with its one TensorFlow and Keras."""

    cuda: MajorMinor
    cudnn: Release
    tensorflow: Release
    revision: int = Field(ge=1)
    python: MajorMinor
    wheels: dict[MajorMinor, WheelPin]
    keras: WheelPin | None = None
    # The official Windows wheel. Such a row is only a Keras wheel, tested beside `wheels`.
    windows: WheelPin | None = None
    serves: tuple[MajorMinor, ...] = ()
    runtime: tuple[str, ...] = ()
    require: tuple[RequirementText, ...] = ()
    drop: tuple[str, ...] = ()
    compile: CompileOptions

    @model_validator(mode="after")
    def _has_its_default_python(self) -> Self:
        if self.python not in self.wheels:
            raise ValueError(f"wheels has no entry for python = {self.python!r}")
        if self.windows and not self.keras:
            raise ValueError("a row with `windows` needs `keras`")
        return self

    @property
    def selector(self) -> str:
        """What to give as CUDA."""
        return f"{self.cuda}-windows" if self.windows else self.cuda

    @property
    def stack(self) -> str:
        suffix = "windows" if self.windows else f"cudnn{self.cudnn}"
        return f"cu{self.cuda}-{suffix}".replace(".", "")

    @property
    def local_version(self) -> str:
        return f"{self.stack.replace('-', '.')}.{self.revision}"

    @property
    def version(self) -> str:
        return f"{self.tensorflow}+{self.local_version}"

    def __str__(self) -> str:
        return f"CUDA {self.selector}, cuDNN {self.cudnn}, TensorFlow {self.tensorflow}"


class SourceRow(Row):
    """The base row, for another CUDA or cuDNN and built from source."""

    @property
    def stack(self) -> str:
        return f"{super().stack}-source"


def split_row(row: Row) -> tuple[Stack, TensorFlow]:
    """The stack and the release that a format 1 row describes."""
    requirements = {"require": row.require, "drop": row.drop}
    tensorflow = TensorFlow.model_validate(
        {
            "version": row.tensorflow,
            "stack": row.stack,
            "keras": row.keras and Keras(**dict(row.keras), revision=row.revision),
            **{name: getattr(row, name) for name in ("revision", "python", "wheels", "compile")},
            **requirements,
        }
    )
    platform = None
    if row.windows:
        platform = OtherPlatform(
            name="windows", official=row.windows, tensorflow=tensorflow, **requirements
        )
    stack = Stack(
        cuda=row.cuda,
        cudnn=row.cudnn,
        selects=row.tensorflow,
        serves=row.serves,
        runtime=row.runtime,
        platform=platform,
        suffix="source" if isinstance(row, SourceRow) else "",
    )
    return stack, tensorflow


def join_row(stack: Stack, tensorflow: TensorFlow, keras: Keras | None) -> Row:
    """The format 1 view of a build. What that format cannot say is left out."""
    platform = stack.platform
    return (SourceRow if stack.suffix else Row)(
        cuda=stack.cuda,
        cudnn=stack.cudnn,
        tensorflow=tensorflow.version,
        revision=keras.revision if platform and keras else tensorflow.revision,
        python=tensorflow.python,
        wheels=tensorflow.wheels,
        keras=keras.wheel if keras else None,
        windows=platform.official if platform else None,
        serves=stack.serves,
        runtime=stack.runtime,
        require=(platform or tensorflow).require,
        drop=(platform or tensorflow).drop,
        compile=tensorflow.compile,
    )
