"""The most disk that a command takes, such as `make test-all`, starting from nothing."""

import os
import shutil
import subprocess
import threading
from pathlib import Path
from typing import Self

import click

from report import Figure, show
from tfwheel.cache import Cache
from tfwheel.cache_space import size_of

BUDGET_GB = 40


class Peak:
    """The size of a folder at the start, plus the most that its file system then grows by."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._done = folder, threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self.bytes = size_of(folder)

    def _watch(self) -> None:
        others = shutil.disk_usage(self._folder).used - self.bytes
        while not self._done.wait(1):
            self.bytes = max(self.bytes, shutil.disk_usage(self._folder).used - others)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()


def within_budget(name: str, peak: Peak) -> Figure:
    size, target = peak.bytes / 1e9, f"at most {BUDGET_GB} GB"
    return Figure(f"Disk for {name}", "with downloads", f"{size:.1f} GB", target, size <= BUDGET_GB)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
def main(command: tuple[str, ...]) -> None:
    with Cache.for_user().scratch("bench-disk") as scratch:
        (scratch / "tmp").mkdir()
        folders = {"TFWHEEL_CACHE": "cache", "DIST": "dist", "TMPDIR": "tmp"}
        env = {**os.environ, **{name: str(scratch / folder) for name, folder in folders.items()}}
        with Peak(scratch) as peak:
            status = subprocess.run(command, env=env, check=False).returncode
    show([within_budget(" ".join(command), peak)])
    raise SystemExit(status)


if __name__ == "__main__":
    main()
