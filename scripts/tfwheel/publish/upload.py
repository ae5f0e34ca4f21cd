"""Publishing to an existing server, such as devpi."""

import hashlib
import re
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.credentials import PASSWORD, USERNAME
from tfwheel.errors import PublishError, UsageError
from tfwheel.files import sha256_of
from tfwheel.manifest import read_manifest
from tfwheel.pack import Wheel
from tfwheel.publish.gate import Channel, Release, changed_bytes, yanked_already
from tfwheel.publish.server import Listed, NoIndex, Server, addresses

# Artifactory lists an upload up to a minute later.
LISTING_SECONDS = 120.0


def upload_release(
    template: str, channel: Channel, release: Release, cache: Cache | None = None
) -> tuple[str, bool]:
    """The address for pip, and whether anything was new."""
    stack = release.manifest.stack
    _keep_staging_from_stable(template, channel)
    server = Server(template, channel, stack)
    with (cache or Cache.for_user()).scratch(f"upload-{stack}") as scratch:
        new = []
        for wheel, manifest in zip(release.wheels, release.manifests, strict=True):
            present = server.files(manifest.project)
            _refuse_other_stacks(server, present, stack)
            if listed := present.get(wheel.path.name):
                _require_same_bytes(server, listed, wheel, scratch)
            else:
                new.append((wheel, manifest.project))
        if new:
            _require_same_release(server, channel, release, scratch)
        if new and channel is Channel.STABLE and "{channel}" in template:
            with suppress(NoIndex):
                staging = Server(template, Channel.STAGING, stack)
                _require_same_release(staging, Channel.STAGING, release, scratch)

        # Keras first, and seen to be there, before the TensorFlow that pins it.
        for wheel, project in reversed(new):
            with console.step(f"Upload {wheel.path.name}"):
                listed = _upload(server, wheel, project)
                if not _link_matches(listed, wheel):
                    _require_same_bytes(server, listed, wheel, scratch)
    return server.simple, bool(new)


def _keep_staging_from_stable(template: str, channel: Channel) -> None:
    if channel is not Channel.STAGING or "{channel}" in template:
        return
    remedy = "Put {channel} in INDEX, or give the staging index's address."
    for address in addresses(template):
        parts = urlsplit(address)
        if re.search("(?<![a-z])stable(?![a-z])", f"{parts.hostname}{parts.path}".lower()):
            raise UsageError("CHANNEL=staging, but the index's address says stable.", remedy)
    if not re.search("staging", template, re.IGNORECASE):
        console.note(
            "warning: INDEX has no {channel}, so this staging release goes wherever it points, "
            f"and may have been tested only on a simulated GPU. {remedy}"
        )


def _refuse_other_stacks(server: Server, present: dict[str, Listed], stack: str) -> None:
    for name in present:
        if "+cu" in name and not re.search(
            rf"\+{stack.replace('-', '.')}(\.keras\d+)?\.\d+-", name
        ):
            problem = f"{server.url} holds another stack's {name}, and pip would mix them up."
            raise PublishError(problem, "Give each stack an index: put {stack} in INDEX.")


def _link_matches(listed: Listed, wheel: Wheel) -> bool:
    """False too where the link has no digest that we know."""
    if listed.algorithm not in hashlib.algorithms_guaranteed:
        return False
    digest = hashlib.new(listed.algorithm, usedforsecurity=False)
    with wheel.path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: digest).hexdigest() == listed.digest


def _require_same_bytes(server: Server, listed: Listed, wheel: Wheel, scratch: Path) -> None:
    """Judged by the file itself: its link says only what was once uploaded."""
    copy = server.download(listed, scratch)
    if copy and sha256_of(copy) == wheel.sha256:
        return
    if copy is None or _link_matches(listed, wheel):
        problem = f"{server.url} lists {listed.name}, but the file there is damaged or missing."
        raise PublishError(problem, "Delete it with the server's own tools, and publish again.")
    raise changed_bytes(listed.name, server.url)


def _require_same_release(
    server: Server, channel: Channel, release: Release, scratch: Path
) -> None:
    """Another Python's wheel has a new name, and must still have the same patches."""
    manifest = release.manifest
    prefix = f"{manifest.project}-{manifest.version}-"
    siblings = [
        file for name, file in server.files(manifest.project).items() if name.startswith(prefix)
    ]
    for sibling in siblings:
        if sibling.yanked is not None:
            raise yanked_already(manifest.version, channel, sibling.yanked)
    if not siblings:
        return
    with console.step(f"Compare the patches with those of {siblings[0].name}"):
        copy = server.download(siblings[0], scratch)
        try:
            patches = read_manifest(copy).patches if copy else None
        except UsageError:
            patches = None
    if patches is None:
        problem = (
            f"{server.url} lists {siblings[0].name}, but the file there is damaged or missing."
        )
        raise PublishError(problem, "Delete it with the server's own tools, and publish it again.")
    if [patch.sha256 for patch in patches] != [patch.sha256 for patch in manifest.patches]:
        raise changed_bytes(manifest.version, server.url)


def _upload(server: Server, wheel: Wheel, project: str) -> Listed:
    name, upload = wheel.path.name, server.upload(wheel.path)
    # A refusal may mean that an earlier upload of these bytes is not listed yet.
    may_appear = upload.ok or re.search(r"\b409\b|already exists", upload.output)
    deadline, pause = time.monotonic() + LISTING_SECONDS * bool(may_appear), 0.25
    while (listed := server.files(project).get(name)) is None and time.monotonic() < deadline:
        if pause == 1:
            console.note("    Waiting for the server to list it")
        time.sleep(pause)
        pause = min(2 * pause, 8)
    if listed:
        return listed
    if may_appear:
        raise PublishError(
            f"The server took {name}, but {server.simple} does not list it after "
            f"{LISTING_SECONDS:.0f} s.",
            "Run the same command again later. It goes on from here.",
        )
    remedy = f"Check {USERNAME}, {PASSWORD} and that user's right to upload."
    raise PublishError(f"Could not upload {name}:\n{upload.tail(4)}", remedy)
