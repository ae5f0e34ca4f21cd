"""Where a compiler runs: in a container, or on the host."""

import os
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from tfwheel import console, docker, process
from tfwheel.cache import Cache
from tfwheel.errors import TfwheelError


class EngineChoice(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    HOST = "host"


@dataclass(frozen=True, kw_only=True)
class Job:
    """A command that sees each input, and `out`, by name in its working folder.

    With only relative paths, both engines run the same words and no path reaches the output.
    """

    argv: tuple[str, ...]
    inputs: Mapping[str, Path]
    out: Path


class Engine:
    """Looks for Docker at the first job, so that a build with nothing to do never does."""

    def __init__(self, choice: EngineChoice, cache: Cache) -> None:
        self._choice = choice
        self._cache = cache
        self._lock = threading.Lock()
        self._chosen = False
        self._image: str | None = None

    def start(self) -> None:
        """Chooses Docker or the host, once. Raises if Docker was asked for and is absent."""
        with self._lock:
            if not self._chosen:
                self._image = self._find_image()
                self._chosen = True

    def uses_docker(self) -> bool:
        """Whether jobs run in a container. Makes the choice if it is still open."""
        self.start()
        return self._image is not None

    def run(self, job: Job) -> process.Finished:
        """Runs `job` to its end. A failure is in the result, not raised."""
        self.start()
        return _run_in_container(job, self._image) if self._image else _run_on_host(job)

    def _find_image(self) -> str | None:
        if self._choice is EngineChoice.HOST:
            console.note("Engine: host")
            return None
        try:
            image = docker.image("build", self._cache)
        except docker.Unavailable as error:
            if self._choice is EngineChoice.DOCKER:
                remedy = "Fix that, or use ENGINE=host, which gives the same wheel."
                raise TfwheelError(str(error), remedy) from None
            console.note(f"Engine: host, with the same pinned toolchain. {error.problem}")
            return None
        console.note(f"Engine: docker ({image})")
        return image


def _run_on_host(job: Job) -> process.Finished:
    with tempfile.TemporaryDirectory(dir=job.out) as name:
        for link, target in {**job.inputs, "out": job.out}.items():
            Path(name, link).symlink_to(target)
        # An empty environment, so that CPATH and the like have no say.
        return process.run(job.argv, cwd=Path(name), env={"PATH": os.defpath, "TMPDIR": "out"})


def _run_in_container(job: Job, image: str) -> process.Finished:
    options = ["--network=none", "--read-only", "--env=TMPDIR=out"]
    for link, path in job.inputs.items():
        options.append(docker.mount(path, f"/build/{link}"))
    options.append(docker.mount(job.out, "/build/out", writable=True))
    return docker.run(image, options, job.argv)
