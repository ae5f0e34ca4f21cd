"""Where tests run: in a container if the engine is Docker, else on the host."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tfwheel import docker, process, resources
from tfwheel.cache import Cache

Device = Literal["gpu", "simulated"]
# Settings of the caller's that would change what is tested.
_FOREIGN = re.compile(r"PYTHON|PYTEST|TF_|TFWHEEL_|SIMGPU_|KERAS_|XLA_|LD_PRELOAD$")


@dataclass(frozen=True, kw_only=True)
class Runner:
    """One device's settings, and a scratch folder to run in."""

    device: Device
    settings: Mapping[str, str]
    image: str | None
    scratch: Path
    cache: Cache
    # Folders that outlive the run.
    writable: tuple[Path, ...] = ()

    def run(
        self, argv: process.Argv, on_line: Callable[[str], None] | None = None
    ) -> process.Finished:
        """Runs `argv` without the caller's own TensorFlow settings. A failure is not raised."""
        settings = {"PYTHONUNBUFFERED": "1", "PYTHONPYCACHEPREFIX": str(self.scratch / "bytecode")}
        settings |= {"HOME": str(self.scratch), "USER": "tfwheel"}
        settings |= {"PYTHONPATH": str(resources.REGRESSION_SUITE / "startup"), **self.settings}
        if self.image:
            return docker.run(self.image, self.container_options(), argv, settings, on_line)
        inherited = {key: value for key, value in os.environ.items() if not _FOREIGN.match(key)}
        return process.run(argv, cwd=self.scratch, env=inherited | settings, on_line=on_line)

    def container_options(self) -> list[str]:
        """The `docker run` options: no network, and the cache read-only."""
        options = ["--network=none", f"--workdir={self.scratch}"]
        options += [
            docker.mount(path, path) for path in (self.cache.root, resources.REGRESSION_SUITE)
        ]
        options += [
            docker.mount(path, path, writable=True) for path in (self.scratch, *self.writable)
        ]
        if self.device == "gpu":
            options += ["--gpus=all", "--env=CUDA_VISIBLE_DEVICES"]
        return options
