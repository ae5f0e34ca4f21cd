"""The pinned clang, aimed at the pinned glibc and libstdc++."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfwheel.compile.engine import Engine, Job
from tfwheel.errors import CompileError

_TRIPLE = "x86_64-conda-linux-gnu"
CLANG = (
    "toolchain/bin/clang-16",
    "--driver-mode=g++",
    "--no-default-config",
    "-no-canonical-prefixes",
    f"--target={_TRIPLE}",
    f"--sysroot=toolchain/{_TRIPLE}/sysroot",
    f"--gcc-install-dir=toolchain/lib/gcc/{_TRIPLE}/9.4.0",
    "-O2",
    "-fPIC",
)
LINK_SHARED = (
    "-shared",
    "--ld-path=toolchain/bin/ld.lld",
    "-Ltoolchain/lib",
    "-Wl,-Bsymbolic",
    # Otherwise a full disk is a bus error.
    "-Wl,--no-mmap-output-file",
)
# The same path in every run, for where clang insists on an absolute one.
WORKING_FOLDER = "/proc/self/cwd"
# What any code that includes TensorFlow's headers must share with the official build.
TENSORFLOW_DEFINES = ("-DNDEBUG", "-DEIGEN_MAX_ALIGN_BYTES=64")
_NOT_IN_THE_WHEEL = {
    r"undefined (?:hidden )?symbol: (.+)": "code that the official libraries do not export",
    r"fatal error: '(.+)' file not found": "a header that neither the wheel nor the source has",
}


def run_clang(
    engine: Engine,
    what: str,
    argv: Sequence[str],
    inputs: Mapping[str, Path],
    out: Path,
    remedy: str = "",
) -> None:
    """Raises CompileError if it fails, with `remedy` if that is for want of a symbol or header."""
    finished = engine.run(Job(argv=tuple(argv), inputs=inputs, out=out))
    if finished.ok:
        return
    for pattern, lack in _NOT_IN_THE_WHEEL.items() if remedy else ():
        if names := re.findall(pattern, finished.output):
            detail = "\n".join(f"  {name[:200]}" for name in names[:5])
            raise CompileError(f"Could not build {what}. It needs {lack}:\n{detail}", remedy)
    output = finished.output.replace(f"{WORKING_FOLDER}/", "")
    errors = [line for line in output.splitlines() if "error" in line]
    detail = "\n".join(f"  {line}" for line in errors[:10]) or finished.tail()
    raise CompileError(f"Could not build {what} (exit status {finished.status}):\n{detail}")
