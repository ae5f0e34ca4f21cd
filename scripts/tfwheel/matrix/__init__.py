"""matrix.toml: the rows that can be built, their pinned inputs, and which row a user means."""

from tfwheel.matrix.choice import Target
from tfwheel.matrix.model import Matrix, Model, Pin, Row, Source, WheelPin, load_matrix

__all__ = ["Matrix", "Model", "Pin", "Row", "Source", "Target", "WheelPin", "load_matrix"]
