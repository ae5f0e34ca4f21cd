"""Our wheels and the stock ones, installed side by side, and the devices to run them on."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfwheel import console, docker
from tfwheel.cache import Cache
from tfwheel.compile.engine import Engine
from tfwheel.fetch import Inputs
from tfwheel.fetch.programs import install_programs
from tfwheel.manifest import read_manifest
from tfwheel.matrix import Target
from tfwheel.verify.environment import create_environment, stock_python
from tfwheel.verify.runner import Device, Runner
from tfwheel.verify.simulator import build_simulator, simulator_environment


@dataclass(frozen=True, kw_only=True)
class Testbed:
    ours: Path
    stock: Path
    simulated: Runner
    gpu: Runner | None


@contextmanager
def set_up(
    target: Target,
    wheels: Sequence[Path],
    inputs: Inputs,
    *,
    real_gpu: bool,
    engine: Engine,
    cache: Cache,
) -> Iterator[Testbed]:
    simulator = build_simulator(target, inputs, engine, cache)
    stock = stock_python(target, inputs, cache)
    image = docker.image("test", cache) if engine.uses_docker() else None
    with cache.scratch(f"verify-{target.row.stack}-py{target.python}") as scratch:
        with console.step("Install the wheel into a clean environment"):
            requirement = read_manifest(wheels[0]).requirement if real_gpu else "tensorflow"
            # The Windows row's Keras is tested beside the Linux build of the same TensorFlow.
            wheels = [*wheels, inputs.official_wheel] if target.row.windows else wheels
            ours = create_environment(scratch / "env", target.python, wheels, [requirement], cache)

        def runner(device: Device, settings: dict[str, str]) -> Runner:
            settings["TFWHEEL_STOCK_PYTHON"] = str(stock)
            if target.from_source:
                settings["TFWHEEL_COMPILED_CUDNN"] = target.row.cudnn
            return Runner(
                device=device, settings=settings, image=image, scratch=scratch, cache=cache
            )

        yield Testbed(
            ours=ours,
            stock=stock,
            simulated=runner("simulated", simulator_environment(simulator)),
            gpu=runner("gpu", _cuda_libraries(target, scratch / "env", cache))
            if real_gpu
            else None,
        )


def _cuda_libraries(target: Target, environment: Path, cache: Cache) -> dict[str, str]:
    """The same for our wheel and the stock twin: those that pip installed, or else the row's."""
    folders = [*map(str, sorted(environment.glob("lib/*/site-packages/nvidia/*/lib")))]
    if target.row.runtime:
        folders.append(str(install_programs(target.row.runtime, cache) / "lib"))
    return {"LD_LIBRARY_PATH": ":".join(filter(None, [*folders, os.getenv("LD_LIBRARY_PATH")]))}
