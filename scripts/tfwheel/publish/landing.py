"""An index's front page, where a person finds the command for the release that they run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from urllib.parse import quote

from packaging.version import Version

from tfwheel.publish.catalog import Catalog, Entry
from tfwheel.publish.gate import Channel
from tfwheel.publish.pages import html_link, html_page
from tfwheel.wheel_name import WheelName

_LAYOUT = '<meta name="generator" content="tfwheel, layout 2">'
_STYLE = """<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
pre, .warning { background: #8882; padding: .75rem; white-space: pre-wrap }
.warning { border-left: 4px solid #d80 }
li, pre { overflow-wrap: anywhere }
table { border-collapse: collapse }
th, td { padding: .25rem 1.25rem .25rem 0; text-align: left; vertical-align: top }
tr { border-bottom: 1px solid #8884 }
h2 { border-bottom: 1px solid #8886; margin-top: 2.5rem }
</style>"""
# A static page cannot know where it is served from.
_FILL_IN_ADDRESS = """<script>
const here = new URL(".", location.href);
here.username = here.password = "";
for (const span of document.querySelectorAll(".here")) span.textContent = here.href;
</script>"""


@dataclass(frozen=True)
class _Line:
    """The revisions of one release in one folder, newest first."""

    folder: str
    entries: list[Entry]

    @property
    def current(self) -> Entry | None:
        return next((entry for entry in self.entries if entry.yanked is None), None)

    @property
    def anchor(self) -> str:
        return f"{self.folder}/{_without_revision(self.entries[0])}".replace("+", "/")

    @property
    def stack(self) -> str:
        return self.folder.partition("/")[2]

    @property
    def sets(self) -> str:
        """The names of its patch sets. In a version, each is followed by its revision."""
        *parts, _ = self.entries[0].version.partition("+")[2].split(".")
        return ", ".join(name for name, after in pairwise(parts) if after.isdigit())

    def wheels(self, project: str) -> list[WheelName]:
        files = (self.current or self.entries[0]).files
        return [name for file in files if (name := WheelName.parse(file.file)).project == project]

    def version_of(self, project: str) -> str:
        return next((name.version.partition("+")[0] for name in self.wheels(project)), "")


def tested_on(device: str, name: str) -> str:
    """A report's device, in words that never pass the simulated one off as real."""
    return f"a real GPU ({name})" if device == "gpu" else "a simulated GPU only"


def _without_revision(entry: Entry) -> str:
    public, _, local = entry.version.partition("+")
    return f"{entry.project}-{public}+{'.'.join(p for p in local.split('.') if not p.isdigit())}"


def _lines_in(catalogs: Mapping[str, Catalog], channel: Channel) -> list[_Line]:
    """TensorFlow before Keras alone, and the newest first."""
    found = [
        (entry.project, Version(entry.version), folder, entry)
        for folder, catalog in catalogs.items()
        for entry in catalog.releases
        if folder.startswith(f"{channel}/")
    ]
    lines: dict[tuple[str, str], _Line] = {}
    for _, _, folder, entry in sorted(found, key=lambda each: each[:3], reverse=True):
        lines.setdefault((folder, _without_revision(entry)), _Line(folder, [])).entries.append(
            entry
        )
    return list(lines.values())


def _finder(lines: list[_Line]) -> Iterable[str]:
    has_sets = any(line.sets for line in lines)
    heading = "<th>TensorFlow<th>Keras<th>Python<th>Stack" + "<th>Patch sets" * has_sets
    yield f"<table><tr>{heading}<th></tr>"
    for line in lines:
        minors = sorted(int(wheel.python[3:]) for wheel in line.wheels("tensorflow"))
        cells = [
            line.version_of("tensorflow") or "Your own",
            line.version_of("keras") or "Bundled",
            ", ".join(f"3.{minor}" for minor in minors) or "Any",
            line.stack,
            *[line.sets or "None"] * has_sets,
        ]
        link = html_link("Install" if line.current else "Yanked", f"#{line.anchor}")
        yield f"<tr>{''.join(f'<td>{escape(cell)}' for cell in cells)}<td>{link}</tr>"
    yield "</table>"


def _describe(line: _Line, entry: Entry) -> Iterable[str]:
    address = f'<span class="here">THIS_INDEX/</span>{escape(line.folder)}/simple/'
    # Double quotes, which Windows's shell knows too.
    yield f'<pre>pip install --extra-index-url {address} "{escape(entry.requirement)}"</pre>'
    for wheel in line.wheels("tf_keras"):
        yield f'<p>If you use tf_keras, add <code>"{escape(wheel.requirement)}"</code>.</p>'
    if entry.untested:
        names = ", ".join(f"<code>{escape(name)}</code>" for name in entry.untested)
        yield f'<p class="warning">These patches have no test: {names}.</p>'
    yield "<ul>"
    for file in entry.files:
        link = html_link(file.file, f"{line.folder}/files/{quote(file.file)}")
        yield f"<li>{link}, tested on {escape(tested_on(file.device, file.device_name))}</li>"
    yield "</ul><details><summary>Patches</summary><ul>"
    for patch in entry.patches:
        outcome = "" if patch.outcome == "applied" else f" ({patch.outcome})"
        yield f"<li><code>{escape(patch.name)}</code> {escape(patch.subject + outcome)}</li>"
    yield "</ul></details>"


def _section(line: _Line) -> Iterable[str]:
    tensorflow, keras = line.version_of("tensorflow"), line.version_of("keras")
    title = f"TensorFlow {tensorflow}" + f" with Keras {keras}" * bool(keras)
    title = f"{title if tensorflow else f'Keras {keras} alone'}, {line.stack}"
    title += f", with {line.sets}" * bool(line.sets)
    yield f'<h3 id="{escape(line.anchor)}">{escape(title)}</h3>'
    current = line.current
    yield from _describe(line, current) if current else ["<p>Every release is yanked.</p>"]
    if others := [entry for entry in line.entries if entry is not current]:
        yield "<p>Other releases:</p><ul>"
        yield from (f"<li>{escape(_with_yank(entry))}</li>" for entry in others)
        yield "</ul>"


def _with_yank(entry: Entry) -> str:
    return entry.version + ("" if entry.yanked is None else f", yanked: {entry.yanked}")


def landing_page(catalogs: Mapping[str, Catalog]) -> bytes:
    """`catalogs` is keyed by channel/stack."""
    body = [
        "<h1>TensorFlow wheels with working cuDNN RNNs</h1>",
        "<p>Find the TensorFlow and the Keras that you run; <code>pip list</code> shows them. "
        "Keep the whole version in the command. With a shorter one, pip may take stock "
        "TensorFlow without a word. If this index needs a password, put it in "
        "<code>~/.netrc</code>.</p>",
    ]
    for channel in Channel:
        if not (lines := _lines_in(catalogs, channel)):
            continue
        body.append(f"<h2>{channel}</h2>")
        if channel is Channel.STAGING:
            body.append(
                '<p class="warning">A staging wheel may have been tested only on a simulated '
                "GPU, which says nothing of real cuDNN or of speed.</p>"
            )
        body += [*_finder(lines), *(part for line in lines for part in _section(line))]
    head = f'{_LAYOUT}<meta name="viewport" content="width=device-width, initial-scale=1">{_STYLE}'
    return html_page("tfwheel index", head, [*body, _FILL_IN_ADDRESS])


def is_whole_in_the_first_layout(page: bytes, catalogs: Mapping[str, Catalog]) -> bool:
    """Whether the first tfwheel wrote `page` for these releases. The next change replaces it."""
    text = page.decode(errors="replace")
    entries = [entry for catalog in catalogs.values() for entry in catalog.releases]
    return (
        _LAYOUT not in text
        and text.endswith("</html>\n")
        and text.count(", yanked: ") == sum(entry.yanked is not None for entry in entries)
        and all(escape(_with_yank(entry)) in text for entry in entries)
    )
