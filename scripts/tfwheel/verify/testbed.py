"""Our wheels and the stock ones, installed side by side, and the devices to run them on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tfwheel import console, docker
from tfwheel.cache import Cache
from tfwheel.compile.engine import Engine
from tfwheel.fetch import Inputs
from tfwheel.manifest import read_manifest
from tfwheel.matrix import Target
from tfwheel.verify.environment import (
    create_environment,
    installed_with,
    stock_python,
    tools_for_tests,
)
from tfwheel.verify.gpu import code_cache, compiler_requirement, gpu_settings, rehearsal_settings
from tfwheel.verify.runner import Device, Runner
from tfwheel.verify.simulator import build_simulator, simulator_environment


@dataclass(frozen=True, kw_only=True)
class Testbed:
    ours: Path
    stock: Path
    simulated: Runner
    gpu: Runner | None
    simulator: Path

    def rehearsal(self) -> Runner:
        """`gpu` on a machine without one. It calls itself simulated, and so never opens stable."""
        assert self.gpu is not None
        settings = rehearsal_settings(self.gpu.settings, self.simulator, self.gpu.scratch)
        return replace(self.gpu, device="simulated", settings=settings)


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
            for_gpu = [read_manifest(wheels[0]).requirement, compiler_requirement(target)]
            needs = [*(for_gpu if real_gpu else ["tensorflow"]), *tools_for_tests(target)]
            wheels = installed_with(target, wheels, inputs)
            ours = create_environment(scratch / "env", target.python, wheels, needs, cache)

        def runner(device: Device, settings: dict[str, str], *writable: Path) -> Runner:
            settings["TFWHEEL_STOCK_PYTHON"] = str(stock)
            if target.from_source:
                settings["TFWHEEL_COMPILED_CUDNN"] = target.row.cudnn
            return Runner(
                device=device,
                settings=settings,
                image=image,
                scratch=scratch,
                cache=cache,
                writable=writable,
            )

        gpu = None
        if real_gpu:
            settings = gpu_settings(target, scratch / "env", cache)
            gpu = runner("gpu", settings, code_cache(target, cache))
        simulated = runner("simulated", simulator_environment(simulator))
        yield Testbed(ours=ours, stock=stock, simulated=simulated, gpu=gpu, simulator=simulator)
