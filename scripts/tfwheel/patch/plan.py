"""Which patches a row takes, and what each means for its wheel."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfwheel.errors import PatchError
from tfwheel.matrix import Matrix, Row
from tfwheel.patch.apply import Outcome
from tfwheel.patch.series import Patch, load_series


@dataclass(frozen=True, kw_only=True)
class Plan:
    row: Row
    fixes: list[Patch]
    ports: list[Patch]
    loader: list[Patch]
    keras: list[Patch]

    def outcome_of(self, patch: Patch) -> Outcome:
        """Measured against the row's official wheel, not against the source that is compiled."""
        if patch not in self.fixes:
            return Outcome.APPLIED
        if patch.is_upstream_in(Version(self.row.tensorflow)):
            return Outcome.ALREADY_PRESENT
        if any(patch.name in port.carries for port in self.ports):
            return Outcome.APPLIED
        compiled = set(patch.files) & set(self.row.compile.sources)
        if self.row.windows or not compiled or any(patch.name in port.lacks for port in self.ports):
            return Outcome.NOT_AVAILABLE
        return Outcome.APPLIED


def plan_for(matrix: Matrix, row: Row, folder: Path) -> Plan:
    is_ported = row.tensorflow != matrix.source.tensorflow and not row.windows
    plan = Plan(
        row=row,
        fixes=load_series(folder / "tensorflow", matrix.source.tensorflow),
        ports=load_series(folder / "ports", row.tensorflow) if is_ported else [],
        loader=load_series(folder / "overlay", row.tensorflow),
        keras=load_series(folder / "keras", row.keras.version if row.keras else row.tensorflow),
    )
    if not plan.keras or (is_ported and not plan.ports):
        raise PatchError(
            f"No {'port' if plan.keras else 'Keras patch'} covers TensorFlow {row.tensorflow}.",
            "Write one, or widen an Applies-To; see docs/patches.md.",
        )
    return plan
