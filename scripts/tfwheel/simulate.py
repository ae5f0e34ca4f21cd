"""Runs a user's own script on the simulated GPU."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfwheel import process, resources
from tfwheel.cache import Cache
from tfwheel.verify.simulator import simulator_environment


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """How a script ended. `not_simulated` names what stopped it, if the simulator did."""

    status: int
    forward_calls: int
    backward_calls: int
    # What a script that failed needed, if the simulator lacks it.
    not_simulated: str | None


def simulate(python: Path, argv: Sequence[str], simulator: Path, cache: Cache) -> Simulation:
    """Run `python` on `argv` with the caller's terminal, folder and environment."""
    with cache.scratch(f"simulate-{os.getpid()}") as scratch:
        (journal := scratch / "journal").touch()
        settings = {
            **simulator_environment(simulator),
            "PYTHONPATH": str(resources.SIMULATOR / "startup"),
            "PATH": str(python.parent),
        }
        # Ours go first, and the caller's still count.
        environment = dict(os.environ, SIMGPU_JOURNAL=str(journal))
        for name, ours in settings.items():
            environment[name] = os.pathsep.join(filter(None, [ours, os.environ.get(name)]))
        status = process.run_attached([python, *argv], environment)
        events = [line.partition(" ") for line in journal.read_text(errors="replace").splitlines()]
    kinds = [kind for kind, _, _ in events]
    lacking = [detail for kind, _, detail in events if kind == "stopped"]
    lacking += [f"{op} with channels first" for kind, _, op in events if kind == "channels-first"]
    return Simulation(
        status=status,
        forward_calls=kinds.count("forward"),
        backward_calls=kinds.count("backward"),
        not_simulated=lacking[0] if lacking and status else None,
    )
