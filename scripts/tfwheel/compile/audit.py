"""auditwheel's word on whether binaries keep to a wheel's platform tag."""

import logging
import tempfile
from collections.abc import Collection
from pathlib import Path
from zipfile import ZipFile

from packaging.utils import parse_wheel_filename

from tfwheel.errors import CompileError


def audit_library(library: Path, wheel_name: str, provided: Collection[str]) -> None:
    """Check `library` alone, which takes a second where the whole wheel takes minutes."""
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        wheel = Path(folder, wheel_name)
        with ZipFile(wheel, "w") as archive:
            archive.write(library, f"tensorflow/{library.name}")
            archive.writestr("tensorflow-0.dist-info/RECORD", f"tensorflow/{library.name},,\n")
        if problem := platform_problem(wheel, provided):
            raise CompileError(f"{library.name} {problem}", "Check the matrix's toolchain.")


def platform_problem(wheel: Path, provided: Collection[str] = ()) -> str | None:
    """Why `wheel` is not fit for its tag, if it is not. `provided` libraries count as present."""
    # Slow to import, and a build with nothing to do never needs it.
    from auditwheel.architecture import Architecture
    from auditwheel.libc import Libc
    from auditwheel.wheel_abi import analyze_wheel_abi

    logging.getLogger("auditwheel").addHandler(logging.NullHandler())
    found = analyze_wheel_abi(
        Libc.GLIBC,
        Architecture.x86_64,
        wheel,
        frozenset(provided),
        disable_isa_ext_check=False,
        allow_graft=False,
    )
    for tag in parse_wheel_filename(wheel.name)[3]:
        if found.overall_policy < found.policies.get_policy_by_name(tag.platform):
            needs = sorted(set().union(*found.versioned_symbols.values()))
            needs += sorted(found.external_refs[found.policies.highest.name].libs)
            return (
                f"is tagged {tag.platform}, but auditwheel finds it fit only for "
                f"{found.overall_policy.name}. It needs {', '.join(needs)}."
            )
    return None
