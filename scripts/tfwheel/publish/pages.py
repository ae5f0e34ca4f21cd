"""The pages that pip reads: the simple repository API."""

import re
from collections.abc import Iterable, Mapping
from html import escape, unescape
from typing import NamedTuple
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

from tfwheel.publish.catalog import Catalog, Entry, File


def html_page(title: str, head: str, body: Iterable[str]) -> bytes:
    """A whole page. `title` is text; `head` and `body` are HTML already."""
    start = f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">{head}'
    lines = [f"{start}<title>{escape(title)}</title></head><body>", *body, "</body></html>\n"]
    return "\n".join(lines).encode(errors="replace")


def html_link(text: str, href: str, attributes: Mapping[str, str | None] | None = None) -> str:
    """An anchor with every part escaped. An attribute of None is left out."""
    given = {"href": href, **(attributes or {})}.items()
    words = " ".join(f'{name}="{escape(value)}"' for name, value in given if value is not None)
    return f"<a {words}>{escape(text)}</a>"


def _file_link(file: File, yanked: str | None) -> str:
    metadata = f"sha256={file.metadata_sha256}"
    attributes = {"data-core-metadata": metadata, "data-dist-info-metadata": metadata}
    return html_link(
        file.file,
        f"../../files/{quote(file.file)}#sha256={file.sha256}",
        {**attributes, "data-requires-python": file.requires_python, "data-yanked": yanked},
    )


class Link(NamedTuple):
    """A wheel as a page offers it to pip."""

    file: str
    sha256: str
    yanked: str | None


def links_in(page: bytes) -> list[Link]:
    """Reads back what `_file_link` wrote."""
    pattern = r'href="../../files/([^"#]+)#sha256=(\w{64})"(?:[^>]* data-yanked="([^"]*)")?'
    return [
        Link(unquote(name), digest, unescape(yanked) or None)
        for name, digest, yanked in re.findall(pattern, page.decode(errors="replace"))
    ]


def yank_shown(entry: Entry, links: Mapping[str, Link]) -> str | None:
    """The reason that the pages give for `entry`, going by its own project's wheels."""
    marked = (links[f.file] for f in entry.files if f.file in links and links[f.file].yanked)
    own = f"{entry.project}-"
    return next((link.yanked for link in marked if link.file.startswith(own)), None)


def simple_pages(catalog: Catalog) -> dict[str, bytes]:
    """In the order to write them: Keras before the TensorFlow that pins it."""
    links: dict[str, dict[str, str]] = {}
    yanked = catalog.yanked_files()
    for name, file in catalog.files().items():
        link = _file_link(file, yanked.get(name))
        links.setdefault(canonicalize_name(file.project), {})[name] = f"{link}<br>"
    head = '<meta name="pypi:repository-version" content="1.0">'
    projects = sorted(links, key=lambda project: project == "tensorflow")
    pages = {
        f"simple/{name}/index.html": html_page(name, head, links[name].values())
        for name in projects
    }
    listing = [html_link(name, f"{name}/") + "<br>" for name in projects]
    return pages | {"simple/index.html": html_page("Projects", head, listing)}
