"""Real clients against a loopback server that misbehaves on request."""

import io
import os
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.command import free_port
from support.releases import DEFAULT, MATRIX
from support.sets import make_set
from support.wheels import make_wheel
from tfwheel.errors import FetchError, UsageError
from tfwheel.fetch import debian
from tfwheel.fetch.conda import download_package
from tfwheel.fetch.kernel_source import fetch_kernel_source
from tfwheel.fetch.pypi import download_wheel
from tfwheel.fetch.source import fetch_source
from tfwheel.files import sha256_of
from tfwheel.matrix import Pin, Source, Target


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.files.get(self.path)
        if body is None:
            return self.send_error(404)
        is_page = self.path.endswith("/")
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if is_page else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[: len(body) // 2] if self.server.cut and not is_page else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cut = {}, False
        server.url = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        point_at(server.url, monkeypatch)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def point_at(url, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"{url}/simple")
    monkeypatch.setenv("TFWHEEL_CONDA_CHANNEL", f"{url}/channel")


@pytest.fixture(params=["pip", "conda"])
def offered(request, server, tmp_path):
    """A pin, and the function that downloads it."""
    wheel = make_wheel(tmp_path)
    content = wheel.read_bytes()
    server.files[f"/channel/{wheel.name}"] = content
    server.files["/simple/demo/"] = f'<a href="/channel/{wheel.name}">{wheel.name}</a>'.encode()
    download = download_wheel if request.param == "pip" else download_package
    return Pin(file=wheel.name, sha256=sha256_of(content)), download


def downloads_in(cache):
    return list((cache.root / "downloads").iterdir())


def test_a_download_is_kept_and_mended(offered, server, cache):
    pin, download = offered
    path = download(pin, cache)
    path.write_bytes(b"damaged")
    assert sha256_of(download(pin, cache)) == pin.sha256
    server.files.clear()
    assert download(pin, cache) == path


def test_a_wrong_digest(offered, cache):
    pin, download = offered
    with pytest.raises(FetchError, match=f"has sha256 {pin.sha256}, but the matrix pins 0000"):
        download(Pin(file=pin.file, sha256="0" * 64), cache)
    assert not downloads_in(cache)


def test_a_cut_download(offered, server, cache):
    pin, download = offered
    server.cut = True
    with pytest.raises(FetchError, match="cut short"):
        download(pin, cache)
    assert not downloads_in(cache)


def test_no_network_and_no_password_in_the_message(offered, cache, monkeypatch, caplog):
    pin, download = offered
    caplog.set_level("INFO", "tfwheel")
    point_at(f"http://user:hunter2@127.0.0.1:{free_port()}", monkeypatch)
    with pytest.raises(FetchError, match="no connection") as raised:
        download(pin, cache)
    assert "hunter2" not in str(raised.value) + caplog.text


def tarball(content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        member = tarfile.TarInfo("top/dir/f.cc")
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def source_on(server, archive):
    pin = Pin(file="pool/tf.tar.gz", sha256=sha256_of(archive))
    files = {"dir/f.cc": sha256_of(b"source")}
    upstream = {"upstream": f"{server.url}/upstream", "upstream_sha256": pin.sha256}
    return Source(tensorflow="1", debian=pin, files=files, **upstream)


@pytest.mark.parametrize("path", ["/debian/pool/tf.tar.gz", "/upstream"])
def test_the_source_comes_from_either_origin(server, cache, monkeypatch, path):
    monkeypatch.setattr(debian, "mirrors", lambda: [f"{server.url}/debian"])
    monkeypatch.setattr(debian, "proxy_for", lambda url: None)
    archive = server.files[path] = tarball(b"source")
    folder = fetch_source(source_on(server, archive), cache)
    assert [path.read_bytes() for path in folder.rglob("[!.]*.*")] == [b"source"]


def test_upstreams_files_are_pinned_too(server, cache, monkeypatch):
    monkeypatch.setattr(debian, "mirrors", list)
    server.files["/upstream"] = tarball(b"other")
    with pytest.raises(FetchError, match=r"dir/f\.cc has sha256"):
        fetch_source(source_on(server, server.files["/upstream"]), cache)


def test_another_releases_source_comes_from_upstream_once(server, cache, tmp_path):
    pins = MATRIX.source.model_copy(update={"upstream": f"{server.url}/v2.14.1.tar.gz"})
    target = Target.select(MATRIX.model_copy(update={"source": pins}), tf="2.19.1")
    with pytest.raises(FetchError, match=r"(?s)v2\.19\.1\.tar\.gz.*404.*SOURCE="):
        fetch_kernel_source(target, None, cache)
    server.files["/v2.19.1.tar.gz"] = b"<html>Sign in to the proxy</html>"
    with pytest.raises(FetchError, match="Could not unpack"):
        fetch_kernel_source(target, None, cache)

    files = {"tensorflow/tf_version.bzl": 'TF_VERSION = "2.19.1"', "tensorflow/a.cc": "code"}
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.add(make_set(tmp_path / "tree", files), "tensorflow-2.19.1")
    server.files["/v2.19.1.tar.gz"] = content.getvalue()
    assert fetch_kernel_source(target, None, cache).read("tensorflow/a.cc") == "code"
    server.files.clear()
    assert fetch_kernel_source(target, None, cache).archive.sha256 == sha256_of(content.getvalue())
    with pytest.raises(UsageError, match=r"holds TensorFlow 2\.19\.1, and this build is of 2\.14"):
        fetch_kernel_source(DEFAULT, tmp_path / "tree", cache)
