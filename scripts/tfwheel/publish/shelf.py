"""One channel's folder for one stack, in a static index."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfwheel.errors import PublishError, describe_invalid
from tfwheel.publish.catalog import CATALOG, Catalog
from tfwheel.publish.gate import Channel
from tfwheel.publish.pages import Link, links_in, simple_pages, yank_shown
from tfwheel.publish.store import Store, Stored
from tfwheel.report import Report, beside

REPAIR = "Run `tfwheel index check --repair` with the same --index."


@dataclass(frozen=True)
class Shelf:
    """Where that folder keeps each thing, and the reading and writing of its catalog."""

    store: Store
    channel: Channel
    stack: str

    def __str__(self) -> str:
        return f"{self.store}/{self.key}"

    @property
    def key(self) -> str:
        return f"{self.channel}/{self.stack}"

    def file_key(self, name: str) -> str:
        """The store's key for a wheel, or for a file that goes with one."""
        return f"{self.key}/files/{name}"

    def report_key(self, wheel: str) -> str:
        """The store's key for the report on the wheel of this name."""
        return self.file_key(beside(Path(wheel), ".report.json").name)

    def yank_key(self, version: str) -> str:
        """It holds the reason, or nothing once the yank is undone."""
        return self.file_key(f"{version}.yanked")

    def read_report(self, key: str) -> Report | None:
        """None if it is missing or cannot be read."""
        stored = self.store.read(key)
        try:
            return Report.model_validate_json(stored.content) if stored else None
        except ValueError:
            return None

    def links(self) -> dict[str, Link]:
        """What the pages offer to pip."""
        folder = f"{self.key}/simple"
        projects = [name for name in self.store.names_in(folder) if name != "index.html"]
        pages = [self.store.read(f"{folder}/{name}/index.html") for name in projects]
        return {link.file: link for page in pages if page for link in links_in(page.content)}

    def read_catalog(self) -> tuple[Catalog, Stored | None]:
        """The catalog, and what to give `write_catalog` with its successor."""
        # Looked for first, because the pages are written last.
        has_pages = self.store.names_in(f"{self.key}/simple")
        stored = self.store.read(f"{self.key}/{CATALOG}")
        if stored is None and not has_pages:
            return Catalog(), None
        try:
            if stored:
                return Catalog.model_validate_json(stored.content), stored
            problem = "is missing, though there are pages beside it."
        except ValueError as error:
            problem = f"cannot be read: {describe_invalid(error)[:300]}"
        remedy = f"Restore it from the files. {REPAIR} If a newer tfwheel wrote it, upgrade."
        raise PublishError(f"{self}/{CATALOG} {problem}", remedy)

    def read_current_catalog(self) -> tuple[Catalog, Stored | None]:
        """Refuses a catalog that the pages have got ahead of, as one from a backup."""
        links = self.links()
        catalog, stored = self.read_catalog()
        listed = catalog.files()
        forgotten = [name for name in links if name not in listed]
        forgotten += [
            f"the yank of {entry.version}"
            for entry in catalog.releases
            if not entry.yanked
            and yank_shown(entry, links)
            and not self._is_unyanked(entry.version)
        ]
        if forgotten:
            problem = f"{self}/{CATALOG} is older than the index: it lacks {forgotten[0]}."
            raise PublishError(problem, REPAIR)
        return catalog, stored

    def write_catalog(self, catalog: Catalog, over: Stored | None) -> None:
        """Raises Overtaken if the stored one is no longer `over`."""
        self.store.write(f"{self.key}/{CATALOG}", catalog.model_dump_json().encode(), over=over)

    def pages(self, catalog: Catalog) -> dict[str, bytes]:
        """The pages that pip reads, by key, as `catalog` would have them."""
        return {f"{self.key}/{name}": page for name, page in simple_pages(catalog).items()}

    def _is_unyanked(self, version: str) -> bool:
        mark = self.store.read(self.yank_key(version))
        return mark is not None and not mark.content


def shelves_in(store: Store) -> Iterator[Shelf]:
    """Every channel's folder for every stack that the index has."""
    for channel in Channel:
        for stack in store.names_in(channel):
            yield Shelf(store, channel, stack)
