"""Real index servers, on loopback."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from support.command import call, finish, free_port, start

USER, PASSWORD = "release", "s3cret-$pa55"
ROOT = ("root", "root")
CREDENTIALS = {"TFWHEEL_INDEX_USERNAME": USER, "TFWHEEL_INDEX_PASSWORD": PASSWORD}


def wait_for(url, is_alive=lambda: True):
    for _ in range(1200):
        try:
            return httpx.get(url)
        except httpx.TransportError:
            assert is_alive()
            time.sleep(0.1)
    raise AssertionError(f"{url} never answered")


@contextmanager
def nginx(index, cache):
    port = free_port()
    server = start("serve", "--index", index, f"--port={port}", cache=cache.root, **CREDENTIALS)
    try:
        wait_for(url := f"http://127.0.0.1:{port}", lambda: server.poll() is None)
        yield url
    finally:
        server.terminate()
        output = finish(server).stdout
    assert server.returncode == 0
    assert PASSWORD not in output


@contextmanager
def devpi(folder, *indexes):
    programs, port = Path(sys.executable).parent, free_port()
    call(programs / "devpi-init", "--serverdir", folder, "--no-root-pypi", "--root-passwd=root")
    argv = [programs / "devpi-server", "--serverdir", folder, "--host=127.0.0.1", f"--port={port}"]
    with subprocess.Popen([*argv, "--offline-mode"], stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(url := f"http://127.0.0.1:{port}/{USER}", lambda: server.poll() is None)
            httpx.put(url, json={"password": PASSWORD}, auth=ROOT, timeout=60).raise_for_status()
            for name in indexes:
                settings = {"bases": [], "volatile": False}
                reply = httpx.put(f"{url}/{name}", json=settings, auth=ROOT, timeout=60)
                reply.raise_for_status()
            yield url
        finally:
            server.terminate()


def with_netrc(folder, password=PASSWORD):
    (folder / "netrc").write_text(f"machine 127.0.0.1 login {USER} password {password}\n")
    return {**os.environ, "NETRC": str(folder / "netrc")}
