"""`tfwheel matrix`"""

import json
from pathlib import Path

import click

from tfwheel.cli.options import matrix_option
from tfwheel.matrix import load_matrix


@click.command("matrix")
@matrix_option
@click.option("--json", "as_json", is_flag=True, help="One entry for each row and Python.")
def matrix_command(matrix: Path, as_json: bool) -> None:
    """Show the rows."""
    rows = load_matrix(matrix).rows
    entries = [
        {"cuda": row.cuda, "cudnn": row.cudnn, "py": python, "stack": row.stack}
        for row in rows
        for python in row.wheels
    ]
    click.echo(json.dumps({"include": entries}) if as_json else "\n".join(map(str, rows)))
