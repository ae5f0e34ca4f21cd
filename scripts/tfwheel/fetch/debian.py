"""The Debian mirrors that this machine's apt uses."""

import re
import shutil

from tfwheel import process


def mirrors() -> list[str]:
    """The addresses of Debian's own archive in apt's settings. They may hold passwords."""
    if shutil.which("apt-get") is None:
        return []
    listing = process.read_secretly(["apt-get", "update", "--print-uris"])
    found = re.findall(r"^'(https?://\S+)/dists/\S+/InRelease'", listing, re.MULTILINE)
    # Other repositories, such as vendors' and security updates, lack TensorFlow's source.
    return list(dict.fromkeys(url for url in found if url.endswith("/debian")))


def proxy_for(url: str) -> str | None:
    """The proxy that apt would use for `url`, if any."""
    scheme = url.partition(":")[0]
    setting = process.read_secretly(["apt-config", "shell", "P", f"Acquire::{scheme}::Proxy"])
    match = re.fullmatch(r"P='(https?://.+)'", setting.strip())
    return match[1] if match else None
