"""A folder index on loopback, behind a password, served by nginx."""

import base64
import hashlib
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfwheel import resources
from tfwheel.cache import Cache
from tfwheel.errors import TfwheelError, UsageError
from tfwheel.fetch.programs import install_programs

HOST = "127.0.0.1"


def password_entry(username: str, password: str) -> str:
    """A line for nginx's password file, in the one salted scheme that needs no libcrypt."""
    salt = secrets.token_bytes(16)
    digest = hashlib.sha1(password.encode() + salt).digest()
    return f"{username}:{{SSHA}}{base64.b64encode(digest + salt).decode()}\n"


def _nginx(cache: Cache) -> str | Path:
    installed = shutil.which("nginx", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    return installed or install_programs(["nginx"], cache) / "sbin" / "nginx"


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serving(
    index: Path, port: int, username: str, password: str, cache: Cache
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs nginx on loopback until the block ends. Raises UsageError if the port is taken."""
    if not (index / "index.html").is_file():
        raise UsageError(f"There is no index at {index}.", "Run `make publish` first.")
    if _is_listening(port):
        raise UsageError(f"Port {port} is in use.", "Choose another with PORT=.")
    nginx = _nginx(cache)
    with tempfile.TemporaryDirectory() as name:
        # The same names as in docker/index.Dockerfile.
        prefix = Path(name)
        shutil.copy(resources.DOCKER / "index.nginx.conf", prefix / "nginx.conf")
        (prefix / "index").symlink_to(index.resolve())
        (prefix / "tmp").mkdir()
        (prefix / "htpasswd").write_text(password_entry(username, password))
        (prefix / "listen.conf").write_text(f"listen {HOST}:{port};\n")
        argv = [nginx, "-p", prefix, "-c", prefix / "nginx.conf", "-e", "stderr"]
        # Started by root, nginx would otherwise read the index as nobody.
        argv += ["-g", "user root;"] if os.geteuid() == 0 else []
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, env={}) as server:
            try:
                while not _is_listening(port):
                    if server.poll() is not None:
                        raise TfwheelError("nginx did not start.", "Its message is above.")
                    time.sleep(0.05)
                yield server
            finally:
                server.terminate()
