"""Finds damage in a static index, and rebuilds its catalogs and pages from its files."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tfwheel.cache import Cache
from tfwheel.errors import PublishError
from tfwheel.files import sha256_of
from tfwheel.manifest import read_dist_info, read_manifest
from tfwheel.pack import Wheel
from tfwheel.publish.catalog import CATALOG, Catalog, Entry, File, entry_for, file_for
from tfwheel.publish.gate import Channel, admit
from tfwheel.publish.landing import is_whole_in_the_first_layout, landing_page
from tfwheel.publish.pages import yank_shown
from tfwheel.publish.shelf import Shelf
from tfwheel.publish.static import LANDING_PAGE, refresh_pages, require_index, until_not_overtaken
from tfwheel.publish.store import Store, put
from tfwheel.wheel_name import WheelName

PUBLISH_AGAIN = "Publish the same wheel again, or copy it from a backup."


@dataclass(frozen=True)
class Damage:
    """One fault in an index. It has a `remedy` only if a repair cannot mend it."""

    key: str
    problem: str
    # What a person must do. Empty where `--repair` can mend it.
    remedy: str = ""


def check_index(store: Store, cache: Cache, *, repair: bool) -> list[Damage]:
    """All that was wrong. This reads every wheel. No wheel is ever removed or forgotten."""
    shelves = require_index(store)
    if not repair:
        return _check(shelves, cache, repair=False)
    with store.changing():
        return until_not_overtaken(lambda: _check(shelves, cache, repair=True))


def _check(shelves: list[Shelf], cache: Cache, *, repair: bool) -> list[Damage]:
    damage, catalogs, store = [], {}, shelves[0].store
    for shelf in shelves:
        with cache.scratch(f"check-{shelf.channel}-{shelf.stack}") as scratch:
            survey = _Survey(shelf, scratch)
            for mend in survey.mends if repair else []:
                mend()
        damage += survey.damage
        if survey.catalog.releases:
            catalogs[shelf] = survey.catalog

    pages = {
        key: page
        for shelf, catalog in catalogs.items()
        for key, page in shelf.pages(catalog).items()
    }
    by_key, front = {shelf.key: each for shelf, each in catalogs.items()}, store.read(LANDING_PAGE)
    if not (front and is_whole_in_the_first_layout(front.content, by_key)):
        pages[LANDING_PAGE] = landing_page(by_key)
    for key, page in pages.items():
        if (stored := store.read(key)) is None or stored.content != page:
            damage.append(Damage(key, "is out of date or damaged" if stored else "is missing"))
    for shelf in catalogs if repair else []:
        refresh_pages(shelf)
    return damage


class _Survey:
    """One shelf's damage, the catalog that it should have, and the writes that would mend it."""

    def __init__(self, shelf: Shelf, scratch: Path) -> None:
        self.damage: list[Damage] = []
        self.mends: list[Callable[[], object]] = []
        self._shelf, self._store, self._scratch = shelf, shelf.store, scratch
        self._links = shelf.links()
        self._names = self._store.names_in(f"{shelf.key}/files")
        key = f"{shelf.key}/{CATALOG}"
        stored = self._store.read(key)
        try:
            found: Catalog | None = shelf.read_catalog()[0]
        except PublishError:
            if stored and _is_newer_format(stored.content):
                raise PublishError(f"A newer tfwheel wrote {shelf}.", "Upgrade.") from None
            found = None
            self.damage.append(Damage(key, "cannot be read" if stored else "is missing"))

        self.catalog = found or Catalog()
        self._adopt_reported_wheels()
        self._adopt_linked_wheels()
        for entry in self.catalog.releases:
            self._restore_yank(entry)
        for file in self.catalog.files().values():
            self._check_file(file)
        for name in sorted({*self._links, *self._wheel_names()} - set(self.catalog.files())):
            problem = "is not listed, and nothing here vouches for its bytes"
            if name in self._links:
                raise PublishError(
                    f"{self._shelf} offers {name}, which is damaged or missing, and which its "
                    "catalog lacks. Rebuilding the pages would forget its digest.",
                    f"Copy it from a backup. Its sha256 is {self._links[name].sha256}.",
                )
            self.damage.append(Damage(shelf.file_key(name), problem, "Publish it, or remove it."))
        if self.catalog != found:
            self.mends.append(partial(shelf.write_catalog, self.catalog, stored))

    def _wheel_names(self) -> list[str]:
        return [name for name in self._names if name.endswith(".whl")]

    def _copy(self, name: str) -> Path:
        return self._store.local_copy(self._shelf.file_key(name), self._scratch)

    def _adopt(
        self, wheels: list[Wheel], files: list[File], untested: tuple[str, ...] = ()
    ) -> None:
        """`wheels` are one Python's, the one that users ask for first."""
        new = entry_for([read_manifest(wheel.path) for wheel in wheels])
        entry = self.catalog.find(new.version) or new.model_copy(update={"untested": untested})
        if entry.patches != new.patches:
            return
        listed = {file.file for file in entry.files}
        files = [file for file in files if file.file not in listed]
        for file in files:
            self.damage.append(Damage(self._shelf.file_key(file.file), "is not in the catalog"))
        self.catalog = self.catalog.with_entry(
            entry.model_copy(update={"files": (*entry.files, *files)})
        )

    def _adopt_reported_wheels(self) -> None:
        """Through the same gate as when they were published."""
        for name in (name for name in self._names if name.endswith(".report.json")):
            report = self._shelf.read_report(self._shelf.file_key(name))
            if report is None:
                self.damage.append(
                    Damage(self._shelf.file_key(name), "cannot be read", PUBLISH_AGAIN)
                )
                continue
            names = {pin.file for pin in report.wheels}
            if not names or not names <= set(self._names):
                continue
            entry = self.catalog.find(WheelName.parse(report.wheels[0].file).version)
            if entry and names <= {file.file for file in entry.files}:
                continue
            paths = [self._copy(pin.file) for pin in report.wheels]
            if [sha256_of(path) for path in paths] != [pin.sha256 for pin in report.wheels]:
                continue
            self._copy(name)
            try:
                wheels = list(admit(paths, self._shelf.channel).wheels)
            except PublishError:
                continue
            files = [file_for(wheel, report.device, report.device_name) for wheel in wheels]
            self._adopt(wheels, files, report.untested)

    def _adopt_linked_wheels(self) -> None:
        """Earlier releases of tfwheel kept no report, but a page has each wheel's digest."""

        def whole(name: str) -> Wheel | None:
            path, link = self._copy(name), self._links.get(name)
            if link and path.is_file() and sha256_of(path) == link.sha256:
                return Wheel(path=path, sha256=link.sha256)
            return None

        # TensorFlow before the Keras that it pins.
        for name in sorted(self._links, reverse=True):
            if name in self.catalog.files() or (first := whole(name)) is None:
                continue
            local = WheelName.parse(name).version.partition("+")[2]
            pinned = [
                other
                for other in self._links
                if other.startswith("keras-") and f"+{local}-" in other and other != name
            ]
            wheels = [first, *filter(None, map(whole, pinned))]
            if len(wheels) == 1 + len(pinned):
                # Only a real GPU's report has ever opened stable.
                is_stable = self._shelf.channel is Channel.STABLE
                files = [
                    file_for(w, "gpu" if is_stable else "simulated", "not recorded") for w in wheels
                ]
                self._adopt(wheels, files)

    def _restore_yank(self, entry: Entry) -> None:
        key = self._shelf.yank_key(entry.version)
        if mark := self._store.read(key):
            reason = mark.content.decode(errors="replace") or None
        else:
            reason = entry.yanked or yank_shown(entry, self._links)
        if reason != entry.yanked:
            self.damage.append(
                Damage(
                    f"{self._shelf.key}/{CATALOG}", f"is wrong on whether {entry.version} is yanked"
                )
            )
            self.catalog = self.catalog.with_entry(entry.model_copy(update={"yanked": reason}))

    def _check_file(self, file: File) -> None:
        key, source = self._shelf.file_key(file.file), self._shelf
        found = self._store.sha256(key)
        if found != file.sha256:
            problem = "is cut short or changed" if found else "is missing"
            # The other channel may hold the same bytes.
            (channel,) = set(Channel) - {source.channel}
            source = Shelf(self._store, channel, source.stack)
            if self._store.sha256(source.file_key(file.file)) != file.sha256:
                self.damage.append(Damage(key, problem, PUBLISH_AGAIN))
                return
            self.damage.append(Damage(key, problem))

        def good_copy() -> Path:
            return self._store.local_copy(source.file_key(file.file), self._scratch)

        if source != self._shelf:
            self.mends.append(
                lambda: self._store.add_wheel(
                    key, Wheel(path=good_copy(), sha256=file.sha256), replace=True
                )
            )
        if self._store.sha256(f"{key}.metadata") != file.metadata_sha256:
            self.damage.append(Damage(f"{key}.metadata", "is missing or changed"))
            self.mends.append(
                lambda: put(self._store, f"{key}.metadata", read_dist_info(good_copy(), "METADATA"))
            )


def _is_newer_format(content: bytes) -> bool:
    try:
        return bool(json.loads(content)["format"] > Catalog().format)
    except (ValueError, KeyError, TypeError):
        return False
