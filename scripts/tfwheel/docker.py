"""The project's images, and containers that do not outlive their run."""

import os
import secrets
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import cache as memoized
from pathlib import Path

from tfwheel import console, process, resources
from tfwheel.cache import Cache
from tfwheel.errors import TfwheelError
from tfwheel.fetch import debian
from tfwheel.files import digests_in, key_of

SUITE = "bookworm"
PUBLIC_BASE = f"debian:{SUITE}-slim"
BOOTSTRAPPED_BASE = f"tfwheel-base:{SUITE}"


class Unavailable(TfwheelError):
    """There is no engine, or no image for it to run."""


def require_engine() -> None:
    """Raises Unavailable unless a Docker engine answers."""
    if shutil.which("docker") is None:
        raise Unavailable("Docker is not installed.")
    if not (info := process.run(["docker", "version", "--format={{.Server.Version}}"])).ok:
        raise Unavailable(f"No Docker engine answers: {info.tail(1).strip()}")


def require_image(tag: str) -> None:
    """Pulls `tag` if it is not here. Raises Unavailable if that fails."""
    if not _exists(tag):
        console.note(f"Pulling {tag}")
        _require(["docker", "pull", "--quiet", tag], f"pull {tag}")


def image(name: str, cache: Cache, base: str | None = None) -> str:
    """The tag of docker/<name>.Dockerfile's image, built if this engine lacks it."""
    require_engine()
    dockerfile = resources.DOCKER / f"{name}.Dockerfile"
    tag = f"tfwheel-{name}:{key_of(digests_in(resources.DOCKER), base)[:12]}"
    if not _exists(tag):
        options = [f"--file={dockerfile}", f"--build-arg=BASE={base or base_image(cache)}"]
        # The host's network, because an engine may have no other.
        argv = ["docker", "build", "--network=host", f"--tag={tag}", *options]
        with console.step(f"Build the image {tag}"):
            _require([*argv, resources.DOCKER], f"build {tag}")
    return tag


def base_image(cache: Cache) -> str:
    """Debian's image: pulled, or where pulling fails, bootstrapped from Debian's packages."""
    override = os.environ.get("TFWHEEL_BASE_IMAGE")
    for tag in [override] if override else [PUBLIC_BASE, BOOTSTRAPPED_BASE]:
        if _exists(tag):
            return tag
    wanted = override or PUBLIC_BASE
    console.note(f"Pulling {wanted}")
    if process.run(["docker", "pull", "--quiet", wanted]).ok:
        return wanted

    def bootstrap(folder: Path) -> None:
        if shutil.which("mmdebstrap") is None:
            problem = f"{wanted} cannot be pulled, and mmdebstrap is not installed to make it."
            raise Unavailable(problem)
        # In a file, because a mirror's address may hold a password.
        sources = folder / "sources.list"
        mirrors = debian.mirrors()[:1]
        sources.write_text("".join(f"deb {mirror} {SUITE} main\n" for mirror in mirrors))
        with console.step(f"Bootstrap Debian {SUITE}, since {wanted} cannot be pulled"):
            argv: list[str | Path] = ["mmdebstrap", "--quiet", "--variant=minbase", SUITE]
            argv += [folder / "root.tar", *([sources] if mirrors else [])]
            _require(argv, f"bootstrap Debian {SUITE}")
        sources.unlink()

    root = cache.entry("downloads", f"debian-{SUITE}", bootstrap) / "root.tar"
    with console.step(f"Import {BOOTSTRAPPED_BASE}"):
        _require(["docker", "import", root, BOOTSTRAPPED_BASE], "import the base image")
    return BOOTSTRAPPED_BASE


def mount(source: Path, target: str | Path, *, writable: bool = False) -> str:
    """The `docker run` option for a bind mount, safe for any path."""
    # Docker reads the value as CSV, which lets a path hold commas and quotes.
    fields = [f"source={source}", f"target={target}"]
    quoted = ['"' + field.replace('"', '""') + '"' for field in fields]
    return ",".join(["--mount=type=bind", *quoted, *([] if writable else ["readonly"])])


def run(
    image: str,
    options: Sequence[str],
    argv: process.Argv,
    env: Mapping[str, str] | None = None,
    on_line: Callable[[str], None] | None = None,
) -> process.Finished:
    """Run as the caller, so that the files written are the caller's."""
    name = f"tfwheel-{secrets.token_hex(6)}"
    command = ["docker", "run", "--rm", f"--name={name}", f"--user={_caller()}", "--cap-drop=ALL"]
    command += ["--security-opt=no-new-privileges", *options]
    command += [f"--env={key}={value}" for key, value in (env or {}).items()]
    try:
        return process.run([*command, image, *argv], on_line=on_line)
    except BaseException:
        # Ending the client leaves its container running.
        subprocess.run(["docker", "rm", "--force", name], capture_output=True, check=False)
        raise


@memoized
def _caller() -> str:
    # A rootless engine maps the container's root to the caller.
    security = process.run(["docker", "info", "--format={{.SecurityOptions}}"]).output
    return "0:0" if "rootless" in security else f"{os.getuid()}:{os.getgid()}"


def _exists(tag: str) -> bool:
    return process.run(["docker", "image", "inspect", "--format={{.Id}}", tag]).ok


def _require(argv: process.Argv, purpose: str) -> None:
    if not (finished := process.run(argv)).ok:
        raise Unavailable(f"Could not {purpose}: {finished.tail(2).strip()}")
