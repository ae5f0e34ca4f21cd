"""What a source build needs, checked before hours are spent on it."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tfwheel import console, docker, process
from tfwheel.cache import Cache
from tfwheel.cache_space import size_of
from tfwheel.errors import UsageError
from tfwheel.source import work_folder
from tfwheel.source.recipe import Recipe

# An estimate, for telling minutes from days. No full build has been timed.
CORE_HOURS = 80


@dataclass(frozen=True)
class Needs:
    """The least that a machine must have. Both are estimates."""

    memory_gb: int = 16
    disk_gb: int = 100


def expected_time() -> str:
    """A sentence on how long a source build will take here."""
    cores = process.usable_cores()
    return f"Expect about {CORE_HOURS / cores:.1f} hours on these {cores} cores (an estimate)."


def _memory() -> int:
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.is_file() else ""
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(installed, int(text)) if text.isdigit() else installed


def ready_image(recipe: Recipe, needs: Needs, cache: Cache) -> str:
    """The image to build in. Raises with everything that is missing, at once."""
    console.note(expected_time())
    missing = []
    if (memory := _memory() / 1e9) < needs.memory_gb:
        missing.append(f"{needs.memory_gb} GB of memory: there is {memory:.0f} GB.")
    cache.root.mkdir(parents=True, exist_ok=True)
    # What an earlier attempt holds is room that this one does not need again.
    room = (shutil.disk_usage(cache.root).free + size_of(work_folder(recipe.target, cache))) / 1e9
    if room < needs.disk_gb:
        where = f"{cache.root} has {room:.0f} GB. TFWHEEL_CACHE moves it"
        missing.append(f"{needs.disk_gb} GB of free disk: {where}.")
    if recipe.own_bazel and not recipe.own_bazel.is_file():
        missing.append(f"Bazel: TFWHEEL_BAZEL names {recipe.own_bazel}, which is no file.")
    try:
        docker.require_engine()
        docker.require_image(recipe.base_image)
    except docker.Unavailable as error:
        other = "(TFWHEEL_CUDA_IMAGE names another copy.)"
        missing.append(f"Docker and a CUDA development image: {error.problem} {other}")
    if missing:
        raise UsageError(
            "A source build cannot start here. It needs:\n" + "\n".join(f"  {m}" for m in missing),
            "DRY_RUN=1 prints its commands. Without FROM=source, a wheel takes about a minute.",
        )
    return docker.image("source", cache, base=recipe.base_image)
