"""`tfwheel yank`"""

from pathlib import Path

import click

from tfwheel.cli.options import channel_option, dist_option, index_option, index_or_default
from tfwheel.errors import UsageError
from tfwheel.publish.gate import Channel
from tfwheel.publish.location import open_store
from tfwheel.publish.static import yank


@click.command("yank")
@click.argument("version")
@click.option("--reason", help="Shown by pip and on the index's page.")
@click.option("--undo", is_flag=True, help="Take the mark away.")
@dist_option
@channel_option
@index_option
def yank_command(
    version: str, reason: str | None, undo: bool, dist: Path, channel: Channel, index: str | None
) -> None:
    """Mark a release, such as 2.14.1+cu118.cudnn89.1, as one to avoid. Its files stay."""
    if undo == bool(reason):
        raise UsageError("Give either --reason or --undo.")
    text = reason and reason.encode(errors="replace").decode()
    yank(open_store(index_or_default(index, dist)), channel, version.rpartition("==")[2], text)
    click.echo(f"{version} is {'no longer ' if undo else ''}yanked in {channel}.")
