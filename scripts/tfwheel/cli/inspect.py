"""`tfwheel inspect`"""

import json
from pathlib import Path

import click

from tfwheel.cache import Cache
from tfwheel.errors import VerifyError
from tfwheel.inspection.live import ask_registries
from tfwheel.inspection.static import inspect_wheel, verdict


@click.command("inspect")
@click.argument("wheel", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--live", is_flag=True, help="Also load the binary, which runs the wheel's code.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def inspect_command(wheel: Path, live: bool, as_json: bool) -> None:
    """Say whether any TensorFlow wheel has the CudnnRNN ops and their GPU kernels."""
    found = inspect_wheel(wheel)
    asked = ask_registries(wheel, Cache.for_user()) if live else None
    lines = [
        f"{found.project} {found.version} for {found.platform}",
        f"CUDA {found.cuda or 'none'}, cuDNN {found.cudnn or 'none'}",
        f"tfwheel patches:{'' if found.patches else ' none'}",
        *(f"  {name!a}: {outcome}".replace("'", "") for name, outcome in found.patches.items()),
        f"CudnnRNN ops: {'present' if found.ops else 'missing'}",
        f"GPU kernels: {'present' if found.gpu_kernels else 'missing'}",
    ]
    if asked:
        lines.append(f"Registered: {asked.ops} ops, {asked.gpu_kernels} GPU kernels")
        lines += filter(None, [asked.message])
    document = found.model_dump() | {"live": asked and asked.model_dump()}
    click.echo(json.dumps(document, indent=2) if as_json else "\n".join(lines))
    if problem := verdict((asked or found).ops, (asked or found).gpu_kernels):
        raise VerifyError(problem, "Use a GPU build; on Windows, one from 1.4.0 to 2.10.1.")
