"""`tfwheel publish`"""

import shlex
from pathlib import Path

import click

from tfwheel.cache import Cache
from tfwheel.cli.options import channel_option, dist_option, index_option, target_options
from tfwheel.matrix import Target
from tfwheel.pack import built_wheels
from tfwheel.publish import publish
from tfwheel.publish.gate import Channel


@click.command("publish")
@target_options
@dist_option
@channel_option
@index_option
def publish_command(target: Target, dist: Path, channel: Channel, index: str | None) -> None:
    """Publish a row's verified wheels to a folder or a server."""
    done = publish(
        built_wheels(target, dist),
        channel=channel,
        index=index or str(dist / "index"),
        artifacts=dist / "release",
        cache=Cache.for_user(),
    )
    state = "Published to" if done.is_new else "The same bytes are already in"
    command = ["pip", "install", "--extra-index-url", done.index_url, done.requirement]
    click.echo(f"\n{state} {channel}. Install with:\n  {shlex.join(command)}")
