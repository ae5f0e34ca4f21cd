"""Adding the real release to an index of 10 releases, and to one of 1,000."""

import shutil
import statistics
from functools import partial
from pathlib import Path

import click

from report import at_most, seconds, show
from tfwheel.build import build
from tfwheel.cache import Cache
from tfwheel.cli.options import target_options
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.manifest import read_manifest
from tfwheel.matrix import Target
from tfwheel.publish.catalog import CATALOG, Catalog
from tfwheel.publish.folder import Folder, add_release
from tfwheel.publish.gate import Channel, Release
from tfwheel.publish.shelf import Shelf
from tfwheel.publish.static import refresh_pages
from tfwheel.report import Report

SIZES = (1000, 10)


def fill(root: Path, release: Release, count: int) -> None:
    """An index of `count` earlier revisions, whose files are hard links to one copy."""
    add_release(root, Channel.STAGING, release)
    folder = root / Channel.STAGING / release.manifest.stack
    (entry,) = Catalog.model_validate_json((folder / CATALOG).read_bytes()).releases
    local = entry.version.partition("+")[2]
    entries = []
    for number in range(count):
        renamed = f"{local}.{number}"
        entries.append(entry.model_validate_json(entry.model_dump_json().replace(local, renamed)))
        for old, new in zip(entry.files, entries[-1].files, strict=True):
            (folder / "files" / new.file).hardlink_to(folder / "files" / old.file)
    (folder / CATALOG).write_text(Catalog(releases=tuple(entries)).model_dump_json())
    refresh_pages(Shelf(Folder(root), Channel.STAGING, release.manifest.stack))
    for path in (folder / "files").glob(f"*+{local}-*"):
        path.unlink()


@click.command()
@target_options
def main(target: Target) -> None:
    cache = Cache.for_user()
    times: dict[int, list[float]] = {size: [] for size in SIZES}
    with cache.scratch("bench-publish") as scratch:
        wheels = build(target, dist=scratch, engine=Engine(EngineChoice.AUTO, cache), cache=cache)
        # This index is thrown away, so it needs no verification.
        untested = Report.model_construct(device="simulated", device_name="none")
        manifests = tuple(read_manifest(wheel.path) for wheel in wheels)
        release = Release(wheels=tuple(wheels), manifests=manifests, report=untested)
        for size in SIZES * 5:
            fill(root := scratch / "index", release, size)
            times[size].append(seconds(partial(add_release, root, Channel.STAGING, release)))
            shutil.rmtree(root)
    many, few = (statistics.median(times[size]) for size in SIZES)
    show([at_most("Publish beside 1,000 releases / beside 10", many, few, 1.25)])


if __name__ == "__main__":
    main()
