"""`tfwheel matrix`"""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from tfwheel import resources
from tfwheel.cache import Cache
from tfwheel.cli.options import matrix_option, patches_option, sets_option
from tfwheel.cli.tables import fixes_table, release_tables
from tfwheel.errors import UsageError
from tfwheel.matrix import Matrix, Target, load_matrix
from tfwheel.matrix.builds import builds_named, with_each_python
from tfwheel.report import beside
from tfwheel.wheel_name import WheelName


def release_entries(
    matrix: Matrix, releases: str | None, sets: Sequence[Path] = ()
) -> list[dict[str, str]]:
    """Without `releases`, only the builds that CUDA selects by itself."""
    if releases is None:
        selected = [Target.select(matrix, each.selector, each.cudnn) for each in matrix.stacks]
        targets = [each for target in selected for each in with_each_python(target)]
    else:
        targets = builds_named(matrix, releases)
    entries = [_entry(target.with_sets(sets), "") for target in targets]
    for build in matrix.from_source.release:
        if any(target.tensorflow == matrix.base for target in targets):
            target = Target.select_source(matrix, build.cuda, build.cudnn, build.python)
            entries.append(_entry(target.with_sets(sets), build.archs))
    return entries


def _entry(target: Target, archs: str) -> dict[str, str]:
    # CUDA would select a TensorFlow too.
    by_keras = target.keras_alone and not target.stack.platform
    first, official = target.packages[0], WheelName.parse(target.repacked[0].name)
    wheel = Path(target.repacked[0].name.replace(official.version, target.version_of(first), 1))
    return {
        "id": target.id,
        "tf": "" if target.keras_alone else target.tensorflow.version,
        "keras": target.keras.version if target.keras else "",
        "cuda": "" if by_keras else target.stack.selector,
        "cudnn": "" if by_keras else target.stack.cudnn,
        "py": target.python,
        "from": target.route,
        "archs": archs,
        "stack": target.stack.name,
        "report": beside(wheel, ".report.json").name,
    }


@click.command("matrix")
@matrix_option
@patches_option
@sets_option
@click.option("--fixes", is_flag=True, help="Show which releases each fix reaches.")
@click.option("--json", "as_json", is_flag=True, help="One entry for each build, for CI.")
@click.option("--releases", help="With --json: all, or such as '2.19, 2.17+keras3.10, keras3.12'.")
@click.option("--add", metavar="VERSION", help="Pin another release of TensorFlow.")
@click.option("--pin", is_flag=True, help="Fill in the wheels that a new entry leaves out.")
def matrix_command(
    matrix: Path,
    patches: Path,
    sets: list[Path],
    fixes: bool,
    as_json: bool,
    releases: str | None,
    add: str | None,
    pin: bool,
) -> None:
    """Show the releases, or add one."""
    if releases is not None and not as_json:
        raise UsageError("RELEASES narrows only the JSON.", "Give JSON=1 too.")
    if add is not None:
        from tfwheel.fetch.add_release import add_release  # tomlkit is slow to import.

        version = add_release(matrix, add, patches, Cache.for_user()).version
        options = "" if matrix == resources.MATRIX else f" --matrix {shlex.quote(str(matrix))}"
        click.echo(f"TensorFlow {version} is in {matrix}. Build and verify it with:")
        for stage in ("build", "verify"):
            click.echo(f"  tfwheel {stage} --tf {version}{options}")
    elif pin:
        from tfwheel.fetch.discover import fill_in_pins

        added = fill_in_pins(matrix, Cache.for_user())
        click.echo("\n".join(f"Pinned {name}" for name in added) or "Everything is pinned.")
    elif as_json:
        click.echo(json.dumps({"include": release_entries(load_matrix(matrix), releases, sets)}))
    else:
        show = fixes_table if fixes else release_tables
        click.echo(show(load_matrix(matrix), patches))
