"""The publish stage: verified wheels, into an index and a folder of release artifacts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfwheel import console
from tfwheel.cache import Cache, exclusively
from tfwheel.errors import UsageError
from tfwheel.publish.artifacts import write_artifacts
from tfwheel.publish.folder import add_release
from tfwheel.publish.gate import Channel, admit


@dataclass(frozen=True, kw_only=True)
class Published:
    index_url: str
    requirement: str
    is_new: bool


def is_url(index: str) -> bool:
    if "://" in index and not index.startswith(("http://", "https://")):
        raise UsageError("INDEX must be a folder, or an http or https address.")
    return "://" in index


def publish(
    wheels: Sequence[Path], *, channel: Channel, index: str, artifacts: Path, cache: Cache
) -> Published:
    # The build's own lock, so that what is checked is what is sent.
    with exclusively(wheels[0].parent / ".lock", str(wheels[0].parent)):
        with console.step("Check the wheels against their report"):
            release = admit(wheels, channel)
        if is_url(index):
            # httpx is slow to import, and a folder never needs it.
            from tfwheel.publish.upload import upload_release

            index_url, is_new = upload_release(index, channel, release)
        else:
            root = Path(index).expanduser().resolve()
            with console.step(f"Add them to {root}"):
                is_new = add_release(root, channel, release)
            index_url = f"{(root / channel / release.manifest.stack).as_uri()}/simple/"
        with console.step(f"Write the release artifacts to {artifacts}"):
            write_artifacts(release, artifacts, cache)
    return Published(index_url=index_url, requirement=release.manifest.requirement, is_new=is_new)
