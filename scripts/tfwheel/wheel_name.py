"""The parts of a wheel's file name."""

from dataclasses import dataclass
from typing import Self

from packaging.utils import parse_wheel_filename


@dataclass(frozen=True)
class WheelName:
    """Each part is as the name spells it, so `project` is tf_keras and not tf-keras."""

    project: str
    version: str
    python: str
    platform: str

    @classmethod
    def parse(cls, name: str) -> Self:
        """Raises ValueError unless `name` is that of a wheel."""
        parse_wheel_filename(name)
        project, version, *_build, python, _abi, platform = name.removesuffix(".whl").split("-")
        return cls(project, version, python, platform)

    @property
    def stem(self) -> str:
        """What the wheel's .dist-info folder is named for."""
        return f"{self.project}-{self.version}"

    @property
    def requirement(self) -> str:
        return f"{self.project}=={self.version}"
