"""An index on an existing server, such as devpi."""

import os
import re
from urllib.parse import unquote, urlsplit

import httpx
from uv import find_uv_bin

from tfwheel import console, process
from tfwheel.credentials import PASSWORD, USERNAME, given_password, username
from tfwheel.errors import PublishError, UsageError
from tfwheel.publish.gate import Channel, Release, changed_bytes

SIMPLE_URL = "TFWHEEL_INDEX_SIMPLE_URL"


def _fill_in(template: str, channel: Channel, stack: str) -> str:
    url = template.replace("{channel}", channel).replace("{stack}", stack).rstrip("/") + "/"
    if "@" in urlsplit(url).netloc:
        remedy = f"Take them out, and set {USERNAME} and {PASSWORD}."
        raise UsageError("The index's address holds credentials, which others could see.", remedy)
    return url


class _Server:
    def __init__(self, template: str, channel: Channel, stack: str) -> None:
        self.url = _fill_in(template, channel, stack)
        password = given_password()
        if password is None:
            raise UsageError(f"Uploading to {self.url} needs a password.", f"Set {PASSWORD}.")
        self._credentials = username(), password
        configured = os.environ.get(SIMPLE_URL)
        self.simple = _fill_in(configured, channel, stack) if configured else self._find_simple()

    def _get(self, url: str) -> httpx.Response:
        try:
            # Some servers redirect an unknown name to the public index; that means "not here".
            reply = httpx.get(url, auth=self._credentials, timeout=120, follow_redirects=False)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise PublishError(f"Cannot reach {url}: {error}.", "Check INDEX.") from None
        if reply.status_code in (401, 403):
            problem = f"{url} refused the credentials ({reply.status_code})."
            raise PublishError(problem, f"Check {USERNAME} and {PASSWORD}.")
        if reply.is_server_error:
            raise PublishError(f"{url} answered {reply.status_code}.", "Try again later.")
        return reply

    def _find_simple(self) -> str:
        for url in (f"{self.url}+simple/", f"{self.url}simple/"):
            if self._get(url).is_success:
                return url
        remedy = f"Create that index, or set {SIMPLE_URL} to the address that pip should use."
        raise PublishError(f"There is no package index at {self.url}.", remedy)

    def files(self, project: str) -> dict[str, str]:
        """Each file's sha256, or "" where the server gives none."""
        reply = self._get(f"{self.simple}{project}/")
        links = re.findall(r"""href=["']([^"']+)""", reply.text if reply.is_success else "")
        parts = map(urlsplit, links)
        return {
            unquote(part.path).rpartition("/")[2]: part.fragment.partition("sha256=")[2]
            for part in parts
        }

    def upload(self, wheel: str) -> process.Finished:
        names = ("UV_PUBLISH_USERNAME", "UV_PUBLISH_PASSWORD")
        env = {key: value for key, value in os.environ.items() if not key.startswith("UV_PUBLISH")}
        argv = [find_uv_bin(), "publish", "--no-config", "--trusted-publishing=never"]
        # uv reads its arguments as patterns.
        argv += [f"--publish-url={self.url}", re.sub(r"([*?\[\]])", r"[\1]", wheel)]
        return process.run(argv, env=env | dict(zip(names, self._credentials, strict=True)))


def upload_release(template: str, channel: Channel, release: Release) -> tuple[str, bool]:
    """The address for pip, and whether anything was new."""
    stack = release.manifest.stack
    server = _Server(template, channel, stack)
    new = []
    for wheel, manifest in zip(release.wheels, release.manifests, strict=True):
        present = server.files(manifest.project)
        for name in present:
            if "+cu" in name and not re.search(rf"\+{stack.replace('-', '.')}\.\d+-", name):
                problem = f"{server.url} holds another stack's {name}, and pip would mix them up."
                raise PublishError(problem, "Give each stack an index: put {stack} in INDEX.")
        if wheel.path.name not in present:
            new.append((wheel, manifest.project))
        elif present[wheel.path.name] != wheel.sha256:
            raise changed_bytes(wheel.path.name, server.url)

    # Keras first, and seen to be there, before the TensorFlow that pins it.
    for wheel, project in reversed(new):
        with console.step(f"Upload {wheel.path.name}"):
            upload = server.upload(str(wheel.path))
            # Asked even after a failure: another publisher may have sent the same bytes first.
            if server.files(project).get(wheel.path.name) != wheel.sha256:
                detail = upload.tail(4) if not upload.ok else "  The index lacks its sha256."
                remedy = f"Check {USERNAME}, {PASSWORD} and that user's right to upload."
                raise PublishError(f"Could not upload {wheel.path.name}:\n{detail}", remedy)
    return server.simple, bool(new)
