"""From the versions that a user types to one row and one Python."""

import re
from typing import Self

from packaging.version import Version

from tfwheel.errors import UsageError
from tfwheel.matrix.model import Matrix, Model, Row, WheelPin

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

    @property
    def official_wheel(self) -> WheelPin:
        return self.row.wheels[self.python]

    @property
    def repacked(self) -> list[WheelPin]:
        """The official wheels that this target's are made from."""
        return [self.official_wheel, *filter(None, [self.row.keras])]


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
    wanted, rows = numbers_in(cuda), matrix.rows
    if exact := [row for row in rows if _agree(row.cuda, wanted)]:
        return exact, []
    if serving := [row for row in rows if any(_agree(other, wanted) for other in row.serves)]:
        why = "a wheel runs on later minor versions of CUDA, whose libraries have the same names"
        return serving, [f"CUDA {cuda.strip()} uses the {serving[0].cuda} row: {why}."]

    reasons = [reason for version, reason in matrix.unserved.items() if _agree(version, wanted)]
    versions = sorted({row.cuda for row in rows}, key=Version)
    below = [version for version in versions if Version(version).release < wanted]
    nearest = " and ".join([*below[-1:], *versions[len(below) :][:1]])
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
