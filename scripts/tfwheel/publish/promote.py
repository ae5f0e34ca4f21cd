"""From staging to stable, with nothing but the index."""

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.errors import PublishError
from tfwheel.publish.gate import Channel, admit, yanked_already
from tfwheel.publish.shelf import Shelf
from tfwheel.publish.static import add_release, find_release
from tfwheel.publish.store import Store


def promote(store: Store, version: str, cache: Cache) -> tuple[Shelf, str, bool]:
    """Stable's shelf, the requirement, and whether anything was new.

    Every Python's wheel must pass the stable gate before any is added. Staging keeps its copy.
    """
    staging, entry = find_release(store, Channel.STAGING, version)
    if entry.yanked is not None:
        raise yanked_already(version, Channel.STAGING, entry.yanked)
    project = entry.project
    again = "Publish the same wheels to staging again, with their report from a real GPU."
    with cache.scratch(f"promote-{staging.stack}") as scratch:
        with console.step("Check the staged wheels against their reports"):
            paths = {
                file: store.local_copy(staging.file_key(file.file), scratch) for file in entry.files
            }
            for file, path in paths.items():
                if not path.is_file() or cache.sha256(path) != file.sha256:
                    raise PublishError(f"{file.file} is damaged or missing in {staging}.", again)
            pinned = [path for file, path in paths.items() if file.project != project]
            releases = []
            for path in (path for file, path in paths.items() if file.project == project):
                if not store.local_copy(staging.report_key(path.name), scratch).is_file():
                    raise PublishError(f"{staging} holds no report for {path.name}.", again)
                try:
                    releases.append(admit([path, *pinned], Channel.STABLE))
                except PublishError as error:
                    raise PublishError(error.problem, again) from None
        with console.step(f"Add them to {store}"):
            added = [add_release(store, Channel.STABLE, release) for release in releases]
    return Shelf(store, Channel.STABLE, staging.stack), entry.requirement, any(added)
