"""An index's HTML: the simple repository API for pip, and a landing page for people."""

import re
from collections.abc import Iterable, Mapping
from html import escape, unescape
from typing import NamedTuple
from urllib.parse import quote, unquote

from packaging.version import Version

from tfwheel.publish.catalog import Catalog, Entry, File
from tfwheel.publish.gate import Channel

_STYLE = """<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
pre, .warning { background: #8882; padding: .75rem; white-space: pre-wrap }
.warning { border-left: 4px solid #d80 }
li, pre { overflow-wrap: anywhere }
h2 { border-bottom: 1px solid #8886; margin-top: 2.5rem }
</style>"""
# A static page cannot know where it is served from.
_FILL_IN_ADDRESS = """<script>
const here = new URL(".", location.href);
here.username = here.password = "";
for (const span of document.querySelectorAll(".here")) span.textContent = here.href;
</script>"""


def _page(title: str, head: str, body: Iterable[str]) -> bytes:
    start = f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">{head}'
    lines = [f"{start}<title>{escape(title)}</title></head><body>", *body, "</body></html>\n"]
    return "\n".join(lines).encode(errors="replace")


def _link(text: str, href: str, attributes: Mapping[str, str | None] | None = None) -> str:
    given = {"href": href, **(attributes or {})}.items()
    words = " ".join(f'{name}="{escape(value)}"' for name, value in given if value is not None)
    return f"<a {words}>{escape(text)}</a>"


def _file_link(file: File, yanked: str | None) -> str:
    metadata = f"sha256={file.metadata_sha256}"
    attributes = {"data-core-metadata": metadata, "data-dist-info-metadata": metadata}
    return _link(
        file.file,
        f"../../files/{quote(file.file)}#sha256={file.sha256}",
        {**attributes, "data-requires-python": file.requires_python, "data-yanked": yanked},
    )


class Link(NamedTuple):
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


def simple_pages(catalog: Catalog) -> dict[str, bytes]:
    """In the order to write them: Keras before the TensorFlow that pins it."""
    links: dict[str, dict[str, str]] = {}
    for entry in catalog.releases:
        for file in entry.files:
            links.setdefault(file.project, {})[file.file] = _file_link(file, entry.yanked) + "<br>"
    head = '<meta name="pypi:repository-version" content="1.0">'
    projects = sorted(links, key=lambda project: project == "tensorflow")
    pages = {
        f"simple/{name}/index.html": _page(name, head, links[name].values()) for name in projects
    }
    listing = [_link(name, f"{name}/") + "<br>" for name in projects]
    return pages | {"simple/index.html": _page("Projects", head, listing)}


def tested_on(device: str, name: str) -> str:
    return f"a real GPU ({name})" if device == "gpu" else "a simulated GPU only"


def _describe(folder: str, entry: Entry) -> Iterable[str]:
    address = f'<span class="here">THIS_INDEX/</span>{escape(folder)}/simple/'
    # Double quotes, which Windows's shell knows too.
    yield f'<pre>pip install --extra-index-url {address} "{escape(entry.requirement)}"</pre><ul>'
    for file in entry.files:
        link = _link(file.file, f"{folder}/files/{quote(file.file)}")
        yield f"<li>{link}, tested on {escape(tested_on(file.device, file.device_name))}</li>"
    yield "</ul><details open><summary>Patches</summary><ul>"
    for patch in entry.patches:
        outcome = "" if patch.outcome == "applied" else f" ({patch.outcome})"
        yield f"<li><code>{escape(patch.name)}</code> {escape(patch.subject + outcome)}</li>"
    yield "</ul></details>"


def _stack_section(folder: str, catalog: Catalog) -> Iterable[str]:
    entries = sorted(catalog.releases, key=lambda entry: Version(entry.version), reverse=True)
    current = next((entry for entry in entries if entry.yanked is None), None)
    yield f"<h3>{escape(folder.partition('/')[2])}</h3>"
    yield from _describe(folder, current) if current else ["<p>Every release is yanked.</p>"]
    if others := [entry for entry in entries if entry is not current]:
        yield "<p>Other releases:</p><ul>"
        for entry in others:
            yanked = "" if entry.yanked is None else f", yanked: {entry.yanked}"
            yield f"<li>{escape(entry.version + yanked)}</li>"
        yield "</ul>"


def landing_page(catalogs: Mapping[str, Catalog]) -> bytes:
    """`catalogs` is keyed by channel/stack."""
    body = [
        "<h1>TensorFlow wheels with working cuDNN RNNs</h1>",
        "<p>Keep the whole version in the command. With a shorter one, pip may take stock "
        "TensorFlow without a word. If this index needs a password, put it in "
        "<code>~/.netrc</code>.</p>",
    ]
    for channel in Channel:
        folders = sorted(folder for folder in catalogs if folder.startswith(f"{channel}/"))
        if folders:
            body.append(f"<h2>{channel}</h2>")
        if folders and channel is Channel.STAGING:
            body.append(
                '<p class="warning">A staging wheel may have been tested only on a simulated '
                "GPU, which says nothing of real cuDNN or of speed.</p>"
            )
        for folder in folders:
            body += _stack_section(folder, catalogs[folder])
    head = f'<meta name="viewport" content="width=device-width, initial-scale=1">{_STYLE}'
    return _page("tfwheel index", head, [*body, _FILL_IN_ADDRESS])
