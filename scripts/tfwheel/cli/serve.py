"""`tfwheel serve`"""

from pathlib import Path

import click

from tfwheel import credentials
from tfwheel.cache import Cache
from tfwheel.cli.options import dist_option, index_option, index_or_default
from tfwheel.errors import TfwheelError
from tfwheel.publish.location import folder_at
from tfwheel.serve import HOST, serving


@click.command("serve")
@dist_option
@index_option
@click.option("--port", type=click.IntRange(1, 65535), default=8080, show_default=True)
def serve_command(dist: Path, index: str | None, port: int) -> None:
    """Serve a folder index on loopback, behind a password, until Ctrl-C."""
    cache, user, given = Cache.for_user(), credentials.username(), credentials.given_password()
    stored = cache.root / "index-password"
    password = given or credentials.stored_password(stored)
    folder = folder_at(index_or_default(index, dist))
    with serving(folder, port, user, password, cache) as server:
        click.echo(f"Serving http://{HOST}:{port}/ until Ctrl-C.")
        click.echo(f"User {user}; the password is in {credentials.PASSWORD if given else stored}.")
        click.echo(f"For pip and uv, add to ~/.netrc: machine {HOST} login {user} password ...")
        try:
            status = server.wait()
        except KeyboardInterrupt:
            return
    if status != 0:
        raise TfwheelError(f"nginx stopped with status {status}.")
