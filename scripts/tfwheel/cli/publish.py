"""`tfwheel publish`"""

import shlex
from pathlib import Path

import click

from tfwheel.cache import Cache
from tfwheel.cli.options import (
    channel_option,
    dist_option,
    index_option,
    index_or_default,
    target_options,
)
from tfwheel.matrix import Target
from tfwheel.pack import built_wheels
from tfwheel.publish import Published, publish
from tfwheel.publish.gate import Channel


@click.command("publish")
@target_options
@dist_option
@channel_option
@index_option
def publish_command(target: Target, dist: Path, channel: Channel, index: str | None) -> None:
    """Publish a build's verified wheels to a folder, a bucket or a server."""
    done = publish(
        built_wheels(target, dist),
        channel=channel,
        index=index_or_default(index, dist),
        artifacts=dist / "release",
        cache=Cache.for_user(),
        verify_command=f"make verify {target.variables}",
    )
    show_published(done, channel)


def show_published(done: Published, channel: Channel) -> None:
    """Prints where a release went, and the pip command for it."""
    state = "Published to" if done.is_new else "The same bytes are already in"
    command = ["pip", "install", "--extra-index-url", done.index_url, done.requirement]
    where = ", in a folder on this machine" * done.index_url.startswith("file:")
    click.echo(f"\n{state} {channel}{where}. Install with:\n  {shlex.join(command)}")
