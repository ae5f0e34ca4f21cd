"""matrix.toml: what can be built, its pinned inputs, and which build a user means."""

from tfwheel.matrix.choice import Label, Target
from tfwheel.matrix.fields import Model, Pin, WheelPin
from tfwheel.matrix.model import Matrix, load_matrix
from tfwheel.matrix.packages import CompileOptions, Keras, Package, Stack, TensorFlow
from tfwheel.matrix.patch_set import PatchSet
from tfwheel.matrix.rows import Row
from tfwheel.matrix.tools import Source

__all__ = [
    "CompileOptions",
    "Keras",
    "Label",
    "Matrix",
    "Model",
    "Package",
    "PatchSet",
    "Pin",
    "Row",
    "Source",
    "Stack",
    "Target",
    "TensorFlow",
    "WheelPin",
    "load_matrix",
]
