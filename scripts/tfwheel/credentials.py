"""The index's user name and password, which come only from the environment or a private file."""

import os
import secrets
from pathlib import Path

from tfwheel.errors import UsageError

USERNAME = "TFWHEEL_INDEX_USERNAME"
PASSWORD = "TFWHEEL_INDEX_PASSWORD"


def username() -> str:
    """The index's user. Raises UsageError for one that HTTP's Basic scheme cannot carry."""
    name = os.environ.get(USERNAME) or "tfwheel"
    if ":" in name or not name.isprintable():
        raise UsageError(f"{USERNAME} holds a colon or a control character.", "Choose another.")
    return name


def given_password() -> str | None:
    """The index's password from the environment. An empty one counts as none."""
    return os.environ.get(PASSWORD) or None


def stored_password(path: Path) -> str:
    """A random password, made on first use, in a file that only its owner can read."""
    if not path.is_file() or not path.read_text().strip():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(secrets.token_urlsafe(18) + "\n")
    return path.read_text().strip()
