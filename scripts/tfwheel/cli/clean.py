"""`tfwheel clean`"""

import click

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.cache_space import KINDS, free, size_of


@click.command("clean")
@click.option("--all", "everything", is_flag=True, help="Remove the downloads too.")
@click.option("--dry-run", is_flag=True, help="Only report.")
def clean_command(everything: bool, dry_run: bool) -> None:
    """Report the cache's size, and free what can be made again without the network."""
    cache, total = Cache.for_user(), 0
    click.echo(f"Cache: {cache.root}")
    for kind, downloaded in KINDS.items():
        if size := size_of(cache.root / kind):
            kept = downloaded and not everything
            total += 0 if kept else size
            click.echo(f"  {kind:<13}{console.megabytes(size):>12}{'  kept' if kept else ''}")
    if not dry_run:
        free(cache, [kind for kind, downloaded in KINDS.items() if everything or not downloaded])
    click.echo(f"{'Would free' if dry_run else 'Freed'} {console.megabytes(total)}.")
