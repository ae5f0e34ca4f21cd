"""The publish stage: verified wheels, into an index and a folder of release artifacts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfwheel import console
from tfwheel.cache import Cache, exclusively
from tfwheel.publish.artifacts import write_artifacts
from tfwheel.publish.gate import Channel, admit
from tfwheel.publish.location import is_url, open_store
from tfwheel.publish.static import add_release

__all__ = ["Channel", "Published", "is_url", "publish"]


@dataclass(frozen=True, kw_only=True)
class Published:
    """What to give pip. `is_new` is False if the index had these bytes already."""

    index_url: str
    requirement: str
    is_new: bool


def publish(
    wheels: Sequence[Path],
    *,
    channel: Channel,
    index: str,
    artifacts: Path,
    cache: Cache,
    verify_command: str = "make verify",
) -> Published:
    """Sends `wheels`, the one that users ask for first, through the gate and into `index`.

    If the gate refuses them, nothing is written, and the error names `verify_command`.
    """
    store = None if is_url(index) else open_store(index)
    # The build's own lock, so that what is checked is what is sent.
    with exclusively(wheels[0].parent / ".lock", str(wheels[0].parent)):
        with console.step("Check the wheels against their report"):
            release = admit(wheels, channel, verify_command)
        if store is None:
            # httpx is slow to import, and a folder never needs it.
            from tfwheel.publish.upload import upload_release

            index_url, is_new = upload_release(index, channel, release, cache)
        else:
            with console.step(f"Add them to {store}"):
                is_new = add_release(store, channel, release)
            index_url = store.url(f"{channel}/{release.manifest.stack}/simple/")
        with console.step(f"Write the release artifacts to {artifacts}"):
            write_artifacts(release, artifacts, cache)
    return Published(index_url=index_url, requirement=release.manifest.requirement, is_new=is_new)
