"""One index on a server: what it lists, its files, and uploads to it."""

import os
import re
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import httpx
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from tfwheel import process
from tfwheel.credentials import PASSWORD, USERNAME, given_password, username
from tfwheel.errors import PublishError, UsageError
from tfwheel.publish.gate import Channel

SIMPLE_URL = "TFWHEEL_INDEX_SIMPLE_URL"


class NoIndex(PublishError):
    """The server answers, but has no index at that address."""


@dataclass(frozen=True, kw_only=True)
class Listed:
    """A file as a server's page lists it. The digest may be empty."""

    name: str
    url: str
    algorithm: str
    digest: str
    yanked: str | None


class _Links(HTMLParser):
    def __init__(self, page: str, address: str) -> None:
        super().__init__()
        self.found: dict[str, Listed] = {}
        self._address = address
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        url, fragment = urldefrag(urljoin(self._address, given.get("href", "")))
        name = unquote(urlsplit(url).path).rpartition("/")[2]
        algorithm, _, digest = fragment.lower().partition("=")
        if tag == "a" and name.endswith(".whl"):
            yanked = given.get("data-yanked")
            self.found[name] = Listed(
                name=name, url=url, algorithm=algorithm, digest=digest, yanked=yanked
            )


def addresses(template: str) -> list[str]:
    """The one for uploads, and the one for pip if it is given."""
    return [template, *filter(None, [os.environ.get(SIMPLE_URL)])]


def _fill_in(template: str, channel: Channel, stack: str) -> str:
    url = template.replace("{channel}", channel).replace("{stack}", stack).rstrip("/") + "/"
    if "@" in urlsplit(url).netloc:
        remedy = f"Take them out, and set {USERNAME} and {PASSWORD}."
        raise UsageError("The index's address holds credentials, which others could see.", remedy)
    return url


class Server:
    """One index on a server that takes uploads."""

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
        raise NoIndex(f"There is no package index at {self.url}.", remedy)

    def files(self, project: str) -> dict[str, Listed]:
        """What the project's page lists now, by name. Empty if there is no page."""
        reply = self._get(page := f"{self.simple}{canonicalize_name(project)}/")
        return _Links(reply.text if reply.is_success else "", page).found

    def download(self, listed: Listed, folder: Path) -> Path | None:
        """None if the server has lost the file."""
        # Files may lie on another host, which must not see the password.
        is_ours = urlsplit(listed.url)[:2] == urlsplit(self.simple)[:2]
        auth, path = self._credentials if is_ours else None, folder / listed.name
        try:
            with httpx.stream(
                "GET", listed.url, auth=auth, timeout=120, follow_redirects=True
            ) as reply:
                if reply.status_code in (404, 410):
                    return None
                if not reply.is_success:
                    problem = f"{self.url} answered {reply.status_code} for {listed.name}."
                    raise PublishError(
                        problem, "Check that user's right to download, or try later."
                    )
                with path.open("wb") as copy:
                    copy.writelines(reply.iter_bytes())
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problem = f"Could not download {listed.name} from {self.url}: {type(error).__name__}."
            raise PublishError(problem, "Try again later.") from None
        return path

    def upload(self, wheel: Path) -> process.Finished:
        """Sends `wheel` with the credentials in the environment. A failure is not raised."""
        names = ("UV_PUBLISH_USERNAME", "UV_PUBLISH_PASSWORD")
        env = {key: value for key, value in os.environ.items() if not key.startswith("UV_PUBLISH")}
        argv = [find_uv_bin(), "publish", "--no-config", "--trusted-publishing=never"]
        # uv reads its arguments as patterns.
        argv += [f"--publish-url={self.url}", re.sub(r"([*?\[\]])", r"[\1]", str(wheel))]
        return process.run(argv, env=env | dict(zip(names, self._credentials, strict=True)))
