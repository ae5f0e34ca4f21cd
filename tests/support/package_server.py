"""A small package server on loopback, with the habits that some real ones have."""

import hashlib
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote


@dataclass
class Habits:
    url: str = ""
    algorithm: str | None = "sha256"
    # How many requests for a page go by before an upload is listed.
    lag: int = 0
    # By index and name.
    files: dict = field(default_factory=dict)
    hidden_for: dict = field(default_factory=dict)
    served_instead: dict = field(default_factory=dict)
    yanked: set = field(default_factory=set)

    def link(self, key):
        self.hidden_for[key] -= 1
        if self.hidden_for[key] >= 0:
            return ""
        digest = self.algorithm and hashlib.new(self.algorithm, self.files[key]).hexdigest()
        fragment = f"#{self.algorithm}={digest}" if digest else ""
        return f'<a href="../../{quote(key[1])}{fragment}" {"data-yanked" * (key in self.yanked)}>'


@contextmanager
def package_server(**options):
    habits = Habits(**options)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            index, first, *rest = unquote(self.path).strip("/").split("/")
            if first == "simple":
                keys = [k for k in habits.files if k[0] == index and [k[1].split("-")[0]] == rest]
                self.answer("".join(map(habits.link, keys)).encode())
            else:
                self.answer({**habits.files, **habits.served_instead}.get((index, first)))

        def do_POST(self):
            head = f"Content-Type: {self.headers['Content-Type']}\n\n".encode()
            form = BytesParser().parsebytes(
                head + self.rfile.read(int(self.headers["Content-Length"]))
            )
            (part,) = (part for part in form.get_payload() if part.get_filename())
            key = self.path.strip("/"), part.get_filename()
            if key in habits.files:
                self.answer(b"", 409)
                return
            habits.files[key], habits.hidden_for[key] = part.get_payload(decode=True), habits.lag
            self.answer(b"")

        def answer(self, body, status=200):
            self.send_response(404 if body is None else status)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        habits.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield habits
        finally:
            server.shutdown()
