"""`tfwheel promote`"""

from pathlib import Path

import click

from tfwheel.cache import Cache
from tfwheel.cli.options import dist_option, index_option, index_or_default
from tfwheel.cli.publish import show_published
from tfwheel.publish import Published
from tfwheel.publish.location import open_store
from tfwheel.publish.promote import promote


@click.command("promote")
@click.argument("version")
@dist_option
@index_option
def promote_command(version: str, dist: Path, index: str | None) -> None:
    """Add a staged release, such as 2.14.1+cu118.cudnn89.2, to stable, through the same gate."""
    store = open_store(index_or_default(index, dist))
    shelf, requirement, is_new = promote(store, version.rpartition("==")[2], Cache.for_user())
    url = store.url(f"{shelf.key}/simple/")
    show_published(Published(index_url=url, requirement=requirement, is_new=is_new), shelf.channel)
