"""`tfwheel patches`"""

from pathlib import Path

import click

from tfwheel.cli.options import patches_option
from tfwheel.errors import UsageError
from tfwheel.patch.own_tree import APPLIES, carry_out, refuse_conflicts, rehearse


@click.command("patches")
@click.argument("action", type=click.Choice(["check", "apply"]))
@click.argument(
    "tree", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@patches_option
def patches_command(action: str, tree: Path, patches: Path) -> None:
    """Check or apply the fixes in your own TensorFlow source tree."""
    rehearsal = rehearse(tree, patches)
    if not rehearsal.verdicts:
        problem = f"No patch is meant for TensorFlow {rehearsal.release}."
        raise UsageError(problem, "docs/patches.md lists each patch's releases.")
    click.echo(f"TensorFlow {rehearsal.release}")
    for verdict in rehearsal.verdicts:
        click.echo(f"  {verdict.patch.name}: {verdict.state}")
    refuse_conflicts(rehearsal)
    if action == "apply":
        carry_out(rehearsal)
        count = sum(verdict.state == APPLIES for verdict in rehearsal.verdicts)
        click.echo(f"Applied {count}." if count else "Nothing to do.")
