"""`tfwheel index check`"""

from pathlib import Path

import click

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.cli.options import dist_option, index_option, index_or_default
from tfwheel.errors import PublishError
from tfwheel.publish.check import check_index
from tfwheel.publish.location import open_store
from tfwheel.publish.shelf import REPAIR


@click.group("index")
def index_command() -> None:
    """Look after a folder or an S3 index."""


@index_command.command("check")
@click.option("--repair", is_flag=True, help="Rebuild the catalogs and pages from the files.")
@dist_option
@index_option
def check_command(repair: bool, dist: Path, index: str | None) -> None:
    """Read every file, catalog and page, and list what is damaged."""
    store = open_store(index_or_default(index, dist))
    with console.step(f"Check {store}"):
        found = check_index(store, Cache.for_user(), repair=repair)
    for damage in found:
        outcome = damage.remedy or ("Repaired." if repair else "")
        click.echo(f"{damage.key} {damage.problem}. {outcome}".strip())
    if left := [damage for damage in found if damage.remedy or not repair]:
        remedy = "Each says what to do." if all(damage.remedy for damage in left) else REPAIR
        raise PublishError(f"The index is damaged in {len(left)} of the places above.", remedy)
    click.echo("The index is whole.")
