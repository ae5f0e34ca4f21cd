"""`tfwheel matrix`"""

import json
from pathlib import Path

import click

from tfwheel import console
from tfwheel.cache import Cache
from tfwheel.cli.options import matrix_option, patches_option
from tfwheel.matrix import Matrix, Target, load_matrix
from tfwheel.patch.apply import Outcome
from tfwheel.patch.plan import plan_for

WORDS = {
    Outcome.APPLIED: "carried",
    Outcome.ALREADY_PRESENT: "already upstream",
    Outcome.NOT_AVAILABLE: "not available",
}


def rows_against_patches(matrix: Matrix, patches: Path) -> str:
    columns = []
    for row in matrix.rows:
        plan, pythons = plan_for(matrix, row, patches), list(row.wheels)
        cells = {"`CUDA=`": row.selector, "cuDNN": row.cudnn, "TensorFlow": row.tensorflow}
        cells["Python"] = " to ".join(dict.fromkeys([pythons[0], pythons[-1]]))
        fixes = [patch for patch in (*plan.fixes, *plan.ports, *plan.keras) if patch.is_fix]
        columns.append(cells | {patch.name: WORDS[plan.outcome_of(patch)] for patch in fixes})
    found = dict.fromkeys(name for column in columns for name in column)
    names = sorted(found, key=lambda name: name.startswith("keras/"))
    # A fix that is written for some releases leaves the others alone.
    return console.table(
        [[name, *(cells.get(name, "not needed") for cells in columns)] for name in names]
    )


def release_entries(matrix: Matrix) -> list[dict[str, str]]:
    targets = [
        (Target(matrix=matrix, row=row, python=python), "")
        for row in matrix.rows
        # One Keras wheel serves every Python.
        for python in ([row.python] if row.windows else row.wheels)
    ]
    for build in matrix.from_source.release:
        targets.append(
            (Target.select_source(matrix, build.cuda, build.cudnn, build.python), build.archs)
        )
    return [
        {
            "cuda": target.row.selector,
            "cudnn": target.row.cudnn,
            "py": target.python,
            "from": "source" if target.from_source else "overlay",
            "archs": archs,
            "stack": target.row.stack,
        }
        for target, archs in targets
    ]


@click.command("matrix")
@matrix_option
@patches_option
@click.option("--json", "as_json", is_flag=True, help="One entry for each row and Python, for CI.")
@click.option("--pin", is_flag=True, help="Fill in the wheels that a new row leaves out.")
def matrix_command(matrix: Path, patches: Path, as_json: bool, pin: bool) -> None:
    """Show the rows against the patches."""
    if pin:
        from tfwheel.fetch.discover import fill_in_pins  # tomlkit is slow to import.

        added = fill_in_pins(matrix, Cache.for_user())
        click.echo("\n".join(f"Pinned {name}" for name in added) or "Every row is pinned.")
    elif as_json:
        click.echo(json.dumps({"include": release_entries(load_matrix(matrix))}))
    else:
        click.echo(rows_against_patches(load_matrix(matrix), patches))
