"""What an INDEX names: a folder, a bucket or a server."""

import re
from pathlib import Path

from tfwheel.errors import UsageError
from tfwheel.publish.bucket import Bucket
from tfwheel.publish.folder import Folder
from tfwheel.publish.store import Store

_KINDS = "INDEX must be a folder, an s3:// address, or an http or https address."
# What comes before the first slash: user@host, host:port, a domain name or an IP address.
_HOST = re.compile(r".*[@:].*|localhost|([\w-]+\.)+[a-z]{2,}|\d+(\.\d+){3}", re.IGNORECASE)


def is_url(index: str) -> bool:
    """Whether `index` is a server that takes uploads."""
    if "://" in index and not index.startswith(("http://", "https://", "s3://")):
        raise UsageError(_KINDS)
    return index.startswith(("http://", "https://"))


def folder_at(index: str) -> Path:
    """Refuses what was more likely meant as another machine."""
    if "://" in index:
        raise UsageError("This works only on a folder index.")
    first = index.partition("/")[0]
    if _HOST.fullmatch(first) and not Path(first).is_dir():
        # The text is not repeated, because it may hold a password.
        raise UsageError(
            "INDEX looks like another machine's address, and would become a local folder.",
            "Put https:// before a server's address. Mount a remote folder first. "
            "For a local folder of that name, put ./ before it.",
        )
    return Path(index).expanduser().resolve()


def open_store(index: str) -> Store:
    """The static index at `index`."""
    if is_url(index):
        problem = "This works only on a folder or an S3 index."
        raise UsageError(problem, "On a server, use its own tools, or `make publish`.")
    return Bucket(index) if index.startswith("s3://") else Folder(folder_at(index))
