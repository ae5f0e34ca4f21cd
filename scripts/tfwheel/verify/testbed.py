"""Our wheels and the stock ones, installed side by side, and the devices to run them on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tfwheel import docker
from tfwheel.cache import Cache
from tfwheel.compile.engine import Engine
from tfwheel.fetch import Inputs
from tfwheel.fetch.equipment import fetch_equipment
from tfwheel.matrix import Target
from tfwheel.verify.gpu import code_cache, gpu_settings, rehearsal_settings
from tfwheel.verify.runner import Device, Runner
from tfwheel.verify.simulator import build_simulator, simulator_environment


@dataclass(frozen=True, kw_only=True)
class Testbed:
    """`ours` and `stock` are interpreters. `gpu` is None without a real one."""

    ours: Path
    stock: Path
    users_tensorflow: Path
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
    """Both installations and their devices. Ours is removed on the way out."""
    with cache.scratch(f"verify-{target.id}") as scratch:
        equipment = fetch_equipment(
            target, wheels, inputs, real_gpu=real_gpu, scratch=scratch, cache=cache
        )
        image = docker.image("test", cache) if engine.uses_docker() else None
        simulator = build_simulator(target, inputs, equipment.cuda_headers, engine, cache)
        for_the_tests = {
            "TFWHEEL_STOCK_PYTHON": str(equipment.stock),
            "TFWHEEL_COMPILED_CUDNN": target.tensorflow.compile.cudnn,
            "TFWHEEL_PTXAS": str(equipment.ptxas or ""),
        }

        def runner(device: Device, settings: dict[str, str], *writable: Path) -> Runner:
            return Runner(
                device=device,
                settings=settings | for_the_tests,
                image=image,
                scratch=scratch,
                cache=cache,
                writable=writable,
            )

        gpu = None
        if real_gpu:
            gpu = runner("gpu", gpu_settings(target, equipment, cache), code_cache(target, cache))
        yield Testbed(
            ours=equipment.ours,
            stock=equipment.stock,
            users_tensorflow=equipment.users_tensorflow,
            simulated=runner("simulated", simulator_environment(simulator)),
            gpu=gpu,
            simulator=simulator,
        )
