"""A static index in a folder.

Files are written first, then the catalog, then the pages, each by atomic rename. Wherever that
is cut short, every link leads to a whole file, and the same command finishes the job.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from email.parser import BytesHeaderParser
from pathlib import Path

from tfwheel.cache import exclusively
from tfwheel.errors import PublishError, UsageError
from tfwheel.files import CHUNK, atomic_file, sha256_of, write_atomically
from tfwheel.manifest import read_dist_info
from tfwheel.pack import Wheel
from tfwheel.publish.catalog import CATALOG, Catalog, Entry, File, Patch, read_catalog
from tfwheel.publish.gate import Channel, Release, changed_bytes
from tfwheel.publish.pages import landing_page, simple_pages


def add_release(root: Path, channel: Channel, release: Release) -> bool:
    """Whether anything was new."""
    manifest = release.manifest
    key = f"{channel}/{manifest.stack}"
    patches = tuple(Patch(**p.model_dump(include=set(Patch.model_fields))) for p in release.patches)
    with _changing(root) as catalogs:
        for name, catalog in catalogs.items():
            _refuse_other_bytes(catalog.find(manifest.version), release, f"{root / name}")
        catalog = catalogs.get(key, Catalog())
        entry = catalog.find(manifest.version) or Entry(
            version=manifest.version, requirement=manifest.requirement, patches=patches, files=()
        )
        known = {file.file for file in entry.files}
        new = [wheel for wheel in release.wheels if wheel.path.name not in known]
        if new and entry.yanked is not None:
            problem = f"{entry.version} is yanked, so no wheel can be added to it."
            raise PublishError(problem, "Raise the row's `revision` in matrix.toml.")
        files = [_store(wheel, release, root / key / "files") for wheel in new]
        entry = entry.model_copy(update={"files": (*entry.files, *files)})
        catalogs[key] = catalog.with_entry(entry) if new else catalog
        _write(root, key, catalogs)
    return bool(new)


def yank(root: Path, channel: Channel, version: str, reason: str | None) -> None:
    """Marks a release's TensorFlow and Keras. A `reason` of None takes the mark away."""
    if not root.is_dir():
        raise UsageError(f"There is no index at {root}.", "Name its folder with --index.")
    with _changing(root) as catalogs:
        in_channel = {key: value for key, value in catalogs.items() if key.startswith(channel)}
        for key, catalog in in_channel.items():
            if entry := catalog.find(version):
                catalogs[key] = catalog.with_entry(entry.model_copy(update={"yanked": reason}))
                _write(root, key, catalogs)
                return
    versions = [entry.version for catalog in in_channel.values() for entry in catalog.releases]
    remedy = f"It has {', '.join(versions[-10:])}." if versions else "It is empty; see --channel."
    raise UsageError(f"The {channel} channel has no release {version!r}.", remedy)


@contextmanager
def _changing(root: Path) -> Iterator[dict[str, Catalog]]:
    with exclusively(root / ".lock", str(root)):
        stacks = [path for channel in Channel for path in (root / channel).glob("*/")]
        for folder in [root, *stacks, *(path for stack in stacks for path in stack.glob("**/"))]:
            for leftover in folder.glob(".*.partial"):
                leftover.unlink(missing_ok=True)
        catalogs = {path.relative_to(root).as_posix(): read_catalog(path) for path in stacks}
        yield {key: catalog for key, catalog in catalogs.items() if catalog.releases}


def _refuse_other_bytes(entry: Entry | None, release: Release, where: str) -> None:
    if entry is None:
        return
    published = {file.file: file.sha256 for file in entry.files}
    for wheel in release.wheels:
        if published.get(wheel.path.name, wheel.sha256) != wheel.sha256:
            raise changed_bytes(wheel.path.name, where)
    # Another Python's wheel has a new name, and must still be the same release.
    if [patch.sha256 for patch in entry.patches] != [patch.sha256 for patch in release.patches]:
        raise changed_bytes(entry.version, where)


def _store(wheel: Wheel, release: Release, folder: Path) -> File:
    name, digest = wheel.path.name, hashlib.sha256()
    with wheel.path.open("rb") as source, atomic_file(folder / name) as copy:
        while chunk := source.read(CHUNK):
            digest.update(chunk)
            copy.write(chunk)
        if digest.hexdigest() != wheel.sha256:
            raise PublishError(f"{name} changed while it was being published.", "Verify it again.")
        copy.flush()
        os.fsync(copy.fileno())
    metadata = read_dist_info(folder / name, "METADATA")
    write_atomically(folder / f"{name}.metadata", metadata)
    return File(
        file=name,
        sha256=wheel.sha256,
        metadata_sha256=sha256_of(metadata),
        requires_python=BytesHeaderParser().parsebytes(metadata)["Requires-Python"],
        device=release.report.device,
        device_name=release.report.device_name,
    )


def _write(root: Path, key: str, catalogs: dict[str, Catalog]) -> None:
    files = {CATALOG: catalogs[key].model_dump_json().encode(), **simple_pages(catalogs[key])}
    paths = {root / key / name: content for name, content in files.items()}
    for path, content in (paths | {root / "index.html": landing_page(catalogs)}).items():
        if not path.is_file() or path.read_bytes() != content:
            write_atomically(path, content)
