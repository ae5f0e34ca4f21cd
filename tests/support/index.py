"""A folder index, read as a client reads it."""

from html.parser import HTMLParser
from urllib.parse import unquote

from tfwheel.files import sha256_of


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.tags, self.text = [], [], ""
        self.feed(path.read_text() if path.exists() else "")

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "a":
            self.links.append(dict(attributes))

    def handle_data(self, data):
        self.text += data


def offered(root, project, channel="staging", stack="cu118-cudnn89"):
    """Each linked file's name and attributes, after checking its digests."""
    folder = root / channel / stack / "simple" / project
    found = {}
    for link in Page(folder / "index.html").links:
        address, _, digest = link["href"].partition("#sha256=")
        path = folder / unquote(address)
        assert sha256_of(path) == digest
        metadata = path.with_name(f"{path.name}.metadata")
        assert link["data-core-metadata"] == f"sha256={sha256_of(metadata)}"
        found[path.name] = link
    return found


def revisions(root, channel="staging"):
    """Those of TensorFlow on offer. Each must have its Keras."""
    tensorflow, keras = (
        {int(name.split("-")[1].rpartition(".")[2]) for name in offered(root, project, channel)}
        for project in ("tensorflow", "keras")
    )
    assert tensorflow <= keras
    return tensorflow
