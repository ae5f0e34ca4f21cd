"""Make .venv hold the given lock files. Standard library only: the Makefile runs this first."""

import fcntl
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
CREATED = VENV / "created-for"


def run(*argv: str | Path, remedy: str) -> None:
    """Exits with the end of the program's output and `remedy` if it fails."""
    result = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        reason = "\n".join(result.stdout.splitlines()[-5:])
        sys.exit(f"{reason}\nerror: could not set up .venv. {remedy}")


def create_environment() -> None:
    """Makes .venv, or mends one whose checkout has moved."""
    if PYTHON.exists() and CREATED.exists():
        if CREATED.read_text() == str(ROOT):
            return
        follow_move(CREATED.read_text())
    else:
        shutil.rmtree(VENV, ignore_errors=True)
        run(sys.executable, "-m", "venv", VENV, remedy="On Debian or Ubuntu, install python3-venv.")
    for site_packages in VENV.glob("lib/*/site-packages"):
        (site_packages / "tfwheel.pth").write_text(f"{ROOT / 'scripts'}\n")
    CREATED.write_text(str(ROOT))


def follow_move(old_root: str) -> None:
    """Only the scripts name the folder. Mending them needs no network, unlike a new .venv."""
    print(f"The checkout has moved from {old_root}; updating .venv", file=sys.stderr)
    old = os.fsencode(f"{old_root}/.venv")
    # The form that pip writes for a path with spaces, which serves for any path.
    launcher = os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(str(PYTHON))} \"$0\" \"$@\"\n' '''\n")
    for script in (VENV / "bin").iterdir():
        if script.is_symlink() or not script.is_file() or script.stat().st_size > 1 << 16:
            continue
        text = script.read_bytes()
        start = re.match(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!.*/bin/python[\d.]*\n", text)
        if start:
            script.write_bytes(launcher + text[start.end() :])
        elif old in text:
            script.write_bytes(text.replace(old, os.fsencode(VENV)))


def install(lock_file: Path) -> None:
    """Installs exactly what `lock_file` pins, unless that is done already."""
    installed = VENV / lock_file.name
    if installed.exists() and installed.read_bytes() == lock_file.read_bytes():
        return
    print(f"Installing {lock_file.relative_to(ROOT)} into .venv", file=sys.stderr)
    pip: list[str | Path] = [PYTHON, "-m", "pip", "install", "--no-deps", "--require-hashes"]
    run(*pip, "-r", lock_file, remedy="Check the network, pip's index settings and free space.")
    shutil.copyfile(lock_file, installed)


def main() -> None:
    """Sets up .venv with the lock files that the arguments name. Runs take turns."""
    with (ROOT / ".venv.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        create_environment()
        for name in sys.argv[1:]:
            install(ROOT / "requirements" / f"{name}.txt")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the command again to go on.")
    except OSError as error:
        sys.exit(f"error: could not set up .venv: {error}")
