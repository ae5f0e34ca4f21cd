"""From the versions that a user types to one row and one Python."""

import re
from collections.abc import Collection
from typing import Self

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfwheel.errors import UsageError
from tfwheel.matrix.model import Matrix, Model, Row, SourceRow, WheelPin

Numbers = tuple[int, ...]


class Target(Model):
    """One build: a row and a Python."""

    matrix: Matrix
    row: Row
    python: str
    # Why this row, where it is not the one that was named.
    notes: tuple[str, ...] = ()

    @classmethod
    def select(
        cls,
        matrix: Matrix,
        cuda: str | None = None,
        cudnn: str | None = None,
        python: str | None = None,
    ) -> Self:
        """A bare major version means its newest row."""
        rows, notes = _rows_for_cuda(matrix, cuda or matrix.default)
        row = max(rows, key=lambda row: (Version(row.cuda), Version(row.cudnn)))
        if cudnn:
            row, more = _row_for_cudnn(matrix, rows, cudnn)
            notes += more
        if python and python not in row.wheels:
            choices = ", ".join(sorted(row.wheels, key=Version))
            raise UsageError(f"{row} has no wheel for Python {python!r}.", f"Choose {choices}.")
        return cls(matrix=matrix, row=row, python=python or row.python, notes=tuple(notes))

    @classmethod
    def select_source(
        cls,
        matrix: Matrix,
        cuda: str | None = None,
        cudnn: str | None = None,
        python: str | None = None,
    ) -> Self:
        base, settings = matrix.base_row, matrix.from_source

        def newest(what: str, text: str, versions: Collection[str]) -> str:
            if found := [version for version in versions if _agree(version, numbers_in(text))]:
                return max(found, key=Version)
            problem = f"TensorFlow {base.tensorflow} cannot be built for {what} {text!r}."
            raise UsageError(problem, f"From source, {what} may be {', '.join(versions)}.")

        versions = {
            "cuda": newest("CUDA", cuda or base.cuda, settings.images),
            "cudnn": newest("cuDNN", cudnn or base.cudnn, settings.cudnn),
        }
        python = newest("Python", python or base.python, base.wheels)
        row = dict(base) | versions | _own_libraries(matrix, **versions)
        return cls(matrix=matrix, row=SourceRow.model_validate(row), python=python)

    @property
    def from_source(self) -> bool:
        return isinstance(self.row, SourceRow)

    @property
    def official_wheel(self) -> WheelPin:
        return self.row.wheels[self.python]

    @property
    def repacked(self) -> list[WheelPin]:
        """The official wheels that this target's are made from."""
        tensorflow = None if self.row.windows else self.official_wheel
        return [pin for pin in (tensorflow, self.row.keras) if pin]


def _own_libraries(matrix: Matrix, cuda: str, cudnn: str) -> dict[str, list[str]]:
    """What a source build requires and is tested on, in place of the base row's CUDA and cuDNN."""
    base, wheel = matrix.base_row, matrix.from_source.cudnn[cudnn]
    project = canonicalize_name(wheel.name.partition("-")[0])
    others = [text for text in base.require if canonicalize_name(Requirement(text).name) != project]
    fields = {"require": [*others, f"{project}=={wheel.version}; extra == 'and-cuda'"]}
    if cuda != base.cuda:
        # pip has no libraries for most of these, so `and-cuda` gives only cuDNN.
        fields |= {"drop": [*base.drop, "nvidia-*"], "runtime": [f"cudatoolkit={cuda}"]}
    return fields


def numbers_in(text: str) -> Numbers:
    """The version that `text` spells, or nothing."""
    text = text.strip().lower()
    # cu118 and cudnn89 leave out the dot before the last digit.
    text = re.sub(r"^(?:cu(\d\d)|cudnn(\d))(\d)$", r"\1\2.\3", text)
    pattern = r"(?:cudnn|cuda|cu|v)?(\d{1,4}(?:\.\d{1,4})*)(?:\.[x*])*"
    match = re.fullmatch(pattern, text, re.ASCII)
    return tuple(map(int, match[1].split("."))) if match else ()


def _agree(version: str, wanted: Numbers) -> bool:
    pairs = zip(Version(version).release, wanted, strict=False)
    return bool(wanted) and all(a == b for a, b in pairs)


def _choices(matrix: Matrix) -> str:
    return "\n".join(["The rows are:", *(f"  {row}" for row in matrix.rows)])


def _rows_for_cuda(matrix: Matrix, cuda: str) -> tuple[list[Row], list[str]]:
    version, windows, rest = cuda.strip().lower().partition("-windows")
    wanted = numbers_in(version) if not rest else ()
    rows = [row for row in matrix.rows if bool(row.windows) == bool(windows)]
    if exact := [row for row in rows if _agree(row.cuda, wanted)]:
        return exact, []
    if serving := [row for row in rows if any(_agree(other, wanted) for other in row.serves)]:
        why = "a wheel runs on later minor versions of CUDA, whose libraries have the same names"
        return serving, [f"CUDA {cuda.strip()} uses the {serving[0].cuda} row: {why}."]

    reasons = [reason for version, reason in matrix.unserved.items() if _agree(version, wanted)]
    rows.sort(key=lambda row: Version(row.cuda))
    below = sum(Version(row.cuda).release < wanted for row in rows)
    nearest = " and ".join(row.selector for row in rows[max(below - 1, 0) : below + 1])
    reason = reasons[0] if reasons else "The matrix has no official wheel that runs on it."
    remedy = f"Nearest: CUDA={nearest}. {_choices(matrix)}" if wanted else _choices(matrix)
    raise UsageError(f"No row builds for CUDA {cuda!r}. {reason if wanted else ''}".strip(), remedy)


def _row_for_cudnn(matrix: Matrix, rows: list[Row], cudnn: str) -> tuple[Row, list[str]]:
    wanted = numbers_in(cudnn)
    rows = sorted(rows, key=lambda row: (Version(row.cuda), Version(row.cudnn)), reverse=True)
    for row in rows:
        if _agree(row.cudnn, wanted):
            return row, []
    for row in rows:
        own = Version(row.cudnn).release
        if wanted[:1] == own[:1] and wanted > own:
            why = "TensorFlow accepts a later cuDNN with the same major version"
            return row, [f"cuDNN {cudnn.strip()} uses the row for cuDNN {row.cudnn}: {why}."]
    raise UsageError(
        f"No row pairs CUDA {rows[0].cuda} with cuDNN {cudnn!r}: its row needs cuDNN "
        f"{rows[0].cudnn}, or a later one with the same major version.",
        _choices(matrix),
    )
