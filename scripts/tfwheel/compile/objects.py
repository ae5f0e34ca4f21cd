"""One source file's compile, kept in the cache."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.compile.clang import CLANG, TENSORFLOW_DEFINES, run_clang
from tfwheel.compile.engine import Engine
from tfwheel.fetch.sdk import CUDNN_INCLUDE, INCLUDE
from tfwheel.matrix import CompileOptions

OBJECT = "object.o"


@dataclass(frozen=True, kw_only=True)
class Unit:
    """One compiler command, which writes out/object.o."""

    name: str
    argv: tuple[str, ...]
    mounts: Mapping[str, Path]
    # Of everything that the object depends on.
    key: str
    # For a failure that is no mistake in the code.
    remedy: str = ""
    # Its output is mounted as first/.
    first: "Unit | None" = None

    @property
    def commands(self) -> list[tuple[str, ...]]:
        return [*(self.first.commands if self.first else []), self.argv]

    def compile(self, engine: Engine, cache: Cache) -> Path:
        """The folder that holds its object. Raises CompileError with the compiler's errors."""

        def make(out: Path) -> None:
            engine.start()
            first = {"first": self.first.compile(engine, cache)} if self.first else {}
            with console.step(f"Compile {self.name}"):
                run_clang(engine, self.name, self.argv, {**self.mounts, **first}, out, self.remedy)

        return cache.entry("objects", self.key, make)


def clang_for_tensorflow(options: CompileOptions) -> list[str]:
    """The start of a command that compiles a file under src/ against the official headers."""
    includes = [INCLUDE, CUDNN_INCLUDE, *(f"{INCLUDE}/{folder}" for folder in options.includes)]
    argv = [*CLANG, *options.abi, *options.flags, *TENSORFLOW_DEFINES, "-DGOOGLE_CUDA=1"]
    argv += ["-fvisibility=hidden", "-ffile-prefix-map=src/=", "-Isrc"]
    return argv + [f"-isystemsdk/{folder}" for folder in includes]
