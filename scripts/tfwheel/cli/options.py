"""Options that several subcommands share."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tfwheel import console, resources
from tfwheel.compile.engine import EngineChoice
from tfwheel.errors import UsageError
from tfwheel.matrix import Target, load_matrix
from tfwheel.publish.gate import Channel
from tfwheel.verify.device import DeviceChoice

Command = Callable[..., None]


def _folders_in(text: str) -> list[Path]:
    """One folder, or several with colons, commas or spaces between, since WITH cannot repeat."""
    for separators in (None, "[:,]", r"[:,\s]"):
        names = re.split(separators, text) if separators else [text]
        folders = [Path(name.strip()).expanduser() for name in names if name.strip()]
        if folders and all(folder.is_dir() for folder in folders):
            return folders
    return [Path(name).expanduser() for name in re.split("[:,]", text) if name]


sets_option = click.option(
    "--with",
    "sets",
    multiple=True,
    metavar="FOLDER",
    callback=lambda _context, _option, given: [
        each for text in given for each in _folders_in(text)
    ],
    help="A folder of your own patches, to add to ours. May repeat.",
)
matrix_option = click.option(
    "--matrix",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default=resources.MATRIX,
    help="Your own matrix.toml.",
)
patches_option = click.option(
    "--patches",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=resources.PATCHES,
    help="Your own copy of the patches folder.",
)
checkout_option = click.option(
    "--source",
    "checkout",
    type=click.Path(path_type=Path),
    help="A checkout of the release's source, for a patch set's kernels.",
)
all_option = click.option(
    "--all", "everything", is_flag=True, help="Every release, each with its default Python."
)
dist_option = click.option(
    "--dist",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default="dist",
    show_default=True,
    help="The folder for wheels; each stack has its own inside.",
)
engine_option = click.option(
    "--engine",
    type=click.Choice(EngineChoice, case_sensitive=False),
    default="auto",
    show_default=True,
    help="Where to compile. auto uses Docker if an engine answers.",
)

device_option = click.option(
    "--device",
    type=click.Choice(DeviceChoice, case_sensitive=False),
    default="auto",
    show_default=True,
    help="auto uses a real GPU if there is one.",
)

channel_option = click.option(
    "--channel",
    type=click.Choice(Channel, case_sensitive=False),
    default="stable",
    show_default=True,
    help="stable needs a real GPU's report.",
)
index_option = click.option(
    "--index", help="A folder, s3://BUCKET/PREFIX or a server's URL.  [default: DIST/index]"
)


def index_or_default(index: str | None, dist: Path) -> str:
    """The index that was named, or the folder inside `dist`."""
    return index or str(dist / "index")


def target_options(command: Command) -> Command:
    """Adds the options that choose a build, and passes it on as `target`."""

    @click.option("--tf", help="TensorFlow, such as 2.19 or 2.19.1.  [default: the CUDA's]")
    @click.option("--keras", help="Such as 3.10. With neither --tf nor --cuda, that Keras alone.")
    @click.option("--cuda", help="11.8, 11, 11.x or cu118.  [default: the release's]")
    @click.option("--cudnn", help="Such as 8.9.  [default: the release's]")
    @click.option("--py", help="Such as 3.11.  [default: the release's]")
    @click.option(
        "--from",
        "route",
        type=click.Choice(["overlay", "source"], case_sensitive=False),
        default="overlay",
        show_default=True,
        help="source builds all of TensorFlow with Bazel.",
    )
    @sets_option
    @matrix_option
    @functools.wraps(command)
    def with_target(route: str, matrix: Path, sets: list[Path], **options: Any) -> None:
        given = {name: options.pop(name) for name in ("tf", "keras", "cuda", "cudnn", "py")}
        if options.get("everything") and (any(given.values()) or route == "source"):
            raise UsageError(
                "Every release was asked for, so TF, KERAS, CUDA, CUDNN, PY and FROM cannot be "
                "given."
            )
        select = Target.select_source if route == "source" else Target.select
        target = select(load_matrix(matrix), python=given.pop("py"), **given)
        target = target.with_sets(sets)
        for note in target.notes:
            console.note(note)
        if not options.get("everything"):
            _warn_if_unverified(target)
        command(target=target, **options)

    return with_target


def _warn_if_unverified(target: Target) -> None:
    for package in target.packages:
        if not package.verified:
            console.note(
                f"warning: the matrix does not list {package.project} {package.version} as "
                f"verified. Use its wheel only after `make verify {target.variables}` passes."
            )
