"""Changes to a static index, in a folder or a bucket.

Files are written first, then the catalog, then the pages. Wherever that is cut short, every link
leads to a whole file, and the same command finishes the job. Where another publisher writes
first, the change starts again from what is there now.
"""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from tfwheel import console
from tfwheel.errors import UsageError
from tfwheel.manifest import read_dist_info
from tfwheel.pack import Wheel
from tfwheel.publish.catalog import Catalog, Entry, entry_for, file_for
from tfwheel.publish.gate import Channel, Release, changed_bytes, yanked_already
from tfwheel.publish.landing import landing_page
from tfwheel.publish.shelf import Shelf, shelves_in
from tfwheel.publish.store import Overtaken, Store, put
from tfwheel.report import Report

T = TypeVar("T")
ATTEMPTS = 50
LANDING_PAGE = "index.html"


def until_not_overtaken(change: Callable[[], T]) -> T:
    """Runs `change` again while other publishers write first, up to ATTEMPTS times."""
    for _ in range(ATTEMPTS - 1):
        with suppress(Overtaken):
            return change()
        time.sleep(random.random() / 2)
    return change()


def add_release(store: Store, channel: Channel, release: Release) -> bool:
    """Whether anything was new. A damaged copy of one of its wheels is replaced."""
    shelf = Shelf(store, channel, release.manifest.stack)
    with store.changing():
        is_new = until_not_overtaken(lambda: _add(shelf, release))
        refresh_pages(shelf)
    return is_new


def yank(store: Store, channel: Channel, version: str, reason: str | None) -> None:
    """Marks the wheels that no other release needs. A `reason` of None takes the mark away."""
    shelf, _ = find_release(store, channel, version)

    def mark() -> None:
        catalog, stored = shelf.read_current_catalog()
        put(store, shelf.yank_key(version), (reason or "").encode())
        (entry,) = (entry for entry in catalog.releases if entry.version == version)
        shelf.write_catalog(catalog.with_entry(entry.model_copy(update={"yanked": reason})), stored)

    with store.changing():
        until_not_overtaken(mark)
        refresh_pages(shelf)
    for other in set(Channel) - {channel}:
        entry = Shelf(store, other, shelf.stack).read_catalog()[0].find(version)
        if reason and entry and not entry.yanked:
            console.note(f"warning: {other} still offers it. Yank it there too: --channel {other}")


def require_index(store: Store) -> list[Shelf]:
    """The index's shelves. Raises UsageError if it has none."""
    if shelves := list(shelves_in(store)):
        return shelves
    raise UsageError(f"There is no index at {store}.", "Name it with --index.")


def find_release(store: Store, channel: Channel, version: str) -> tuple[Shelf, Entry]:
    """Raises UsageError, with the versions that are there, if `channel` lacks `version`."""
    versions = []
    for shelf in (shelf for shelf in require_index(store) if shelf.channel is channel):
        catalog, _ = shelf.read_current_catalog()
        if entry := catalog.find(version):
            return shelf, entry
        versions += [entry.version for entry in catalog.releases]
    remedy = f"It has {', '.join(versions[-10:])}." if versions else "It is empty."
    raise UsageError(f"The {channel} channel has no release {version!r}.", remedy)


def read_catalogs(store: Store) -> dict[str, Catalog]:
    """By channel/stack."""
    catalogs = {shelf.key: shelf.read_catalog()[0] for shelf in shelves_in(store)}
    return {key: catalog for key, catalog in catalogs.items() if catalog.releases}


def refresh_pages(shelf: Shelf) -> None:
    """Makes the shelf's pages and the landing page say what the catalogs say."""

    def refresh() -> None:
        catalogs = read_catalogs(shelf.store)
        while True:
            pages = shelf.pages(catalogs[shelf.key]) | {LANDING_PAGE: landing_page(catalogs)}
            for key, page in pages.items():
                old = shelf.store.read(key)
                if old and old.content == page:
                    continue
                # Checked after that read, so that a newer page is never replaced by an older.
                if _changed_since(shelf, catalogs):
                    break
                shelf.store.write(key, page, over=old)
            if not _changed_since(shelf, catalogs):
                return
            catalogs = read_catalogs(shelf.store)

    until_not_overtaken(refresh)


def _changed_since(shelf: Shelf, catalogs: dict[str, Catalog]) -> bool:
    return shelf.store.is_shared and read_catalogs(shelf.store) != catalogs


def _add(shelf: Shelf, release: Release) -> bool:
    version = release.manifest.version
    read_catalogs(shelf.store)  # The landing page needs them all, so refuse before any write.
    catalog, stored = shelf.read_current_catalog()
    before = catalog.find(version)
    entry = before or entry_for(release.manifests)
    own, known = {file.file for file in entry.files}, catalog.files()
    is_new = any(wheel.path.name not in own for wheel in release.wheels)
    for channel in Channel:
        other = Shelf(shelf.store, channel, shelf.stack)
        theirs = catalog if other == shelf else other.read_current_catalog()[0]
        _refuse_other_bytes(theirs, release, str(other))
        there = theirs.find(version)
        if is_new and there and there.yanked is not None:
            raise yanked_already(version, channel, there.yanked)

    restored = [_store(shelf, wheel, wheel.path.name in known) for wheel in release.wheels]
    report = _keep_the_better_report(shelf, release)
    files = {file.file: file for file in entry.files}
    for wheel in release.wheels:
        old = files.get(wheel.path.name)
        if old is None or (old.device, report.device) == ("simulated", "gpu"):
            files[wheel.path.name] = file_for(wheel, report.device, report.device_name)
    entry = entry.model_copy(update={"files": tuple(files.values()), "untested": report.untested})
    if entry != before:
        shelf.write_catalog(catalog.with_entry(entry), stored)
    return is_new or any(restored)


def _refuse_other_bytes(catalog: Catalog, release: Release, where: str) -> None:
    published = {name: file.sha256 for name, file in catalog.files().items()}
    for wheel in release.wheels:
        if published.get(wheel.path.name, wheel.sha256) != wheel.sha256:
            raise changed_bytes(wheel.path.name, where)
    # Another Python's wheel has a new name, and must still be the same release.
    entry, ours = catalog.find(release.manifest.version), [each.sha256 for each in release.patches]
    if entry and [patch.sha256 for patch in entry.patches] != ours:
        raise changed_bytes(entry.version, where)


def _store(shelf: Shelf, wheel: Wheel, is_listed: bool) -> bool:
    """Whether it had to be written. `is_listed` says that the catalog has these very bytes."""
    name, key = wheel.path.name, shelf.file_key(wheel.path.name)
    found = shelf.store.sha256(key)
    if found != wheel.sha256:
        if is_listed:
            state = "damaged" if found else "missing"
            console.note(f"warning: the published {name} was {state}. Putting it back.")
        elif found:
            raise changed_bytes(name, str(shelf))
        shelf.store.add_wheel(key, wheel, replace=found is not None)
    put(shelf.store, f"{key}.metadata", read_dist_info(wheel.path, "METADATA"))
    return found != wheel.sha256


def _keep_the_better_report(shelf: Shelf, release: Release) -> Report:
    """The index keeps each report, for `promote`. A real GPU's, or one with more tests, wins."""
    key, report = shelf.report_key(release.wheels[0].path.name), release.report
    old = shelf.read_report(key)

    def worth(each: Report) -> tuple[bool, int]:
        return each.device == "gpu", -len(each.untested)

    if old and old.wheels == report.wheels and worth(old) >= worth(report):
        return old
    put(shelf.store, key, report.model_dump_json(indent=2).encode())
    return report
