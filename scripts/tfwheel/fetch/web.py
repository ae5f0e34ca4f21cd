"""Plain HTTP downloads."""

import re
from pathlib import Path

from tfwheel import console
from tfwheel.errors import FetchError
from tfwheel.process import check_cancelled

ATTEMPTS = 3
NETWORK_REMEDY = "Check the network and any proxy, and try again. Finished downloads are kept."


def without_credentials(text: str) -> str:
    """`text` with the user and password taken out of each address in it."""
    return re.sub(r"://[^/\s]*@", "://", text)


def download(url: str, destination: Path, proxy: str | None = None) -> None:
    """Writes `url` to `destination`, trying again after a passing fault. Raises FetchError."""
    import httpx  # Slow to import, and a warm cache never needs it.

    for _ in range(ATTEMPTS):
        try:
            with (
                httpx.stream("GET", url, proxy=proxy, follow_redirects=True, timeout=60) as reply,
                destination.open("wb") as stream,
                console.download_progress() as report,
            ):
                reply.raise_for_status()
                total = int(reply.headers.get("content-length", 0))
                for chunk in reply.iter_bytes():
                    check_cancelled()
                    stream.write(chunk)
                    report(reply.num_bytes_downloaded, total)
            return
        except httpx.HTTPStatusError as error:
            reason = f"the server answered {error.response.status_code}"
            if not error.response.is_server_error:
                break
        except (httpx.RemoteProtocolError, httpx.ReadError):
            reason = "the download was cut short"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = f"no connection ({error})"
    raise FetchError(without_credentials(f"Could not download {url}: {reason}."), NETWORK_REMEDY)
