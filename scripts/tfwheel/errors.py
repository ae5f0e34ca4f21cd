"""Every failure that a user can cause or cure."""

import errno


class TfwheelError(Exception):
    """Says what failed and what to try."""

    exit_code = 1

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}\n{remedy}".strip())
        self.problem = problem


class UsageError(TfwheelError):
    """The command, or a file that it names, is wrong."""

    exit_code = 2


class FetchError(TfwheelError):
    """An input could not be downloaded, or differs from its pin."""

    exit_code = 3


class PatchError(TfwheelError):
    """A patch is damaged, conflicts, or could not take effect."""

    exit_code = 4


class CompileError(TfwheelError):
    """The compiler, the linker or Bazel failed."""

    exit_code = 5


class VerifyError(TfwheelError):
    """A wheel failed its tests, or they could not run."""

    exit_code = 6


class PublishError(TfwheelError):
    """The gate or the index refused a release."""

    exit_code = 7


class DiskFullError(TfwheelError):
    exit_code = 8

    def __init__(self) -> None:
        super().__init__(
            "No space left on the disk. Nothing that was there before has changed.",
            "Free some space, or point TFWHEEL_CACHE or DIST at a larger disk, and try again.",
        )


def from_os_error(error: OSError) -> TfwheelError:
    """The same failure, with the path and what to try."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFullError()
    if error.filename is None:
        return TfwheelError(str(error))
    problem = f"Cannot use {error.filename}: {error.strerror}."
    return TfwheelError(problem, "Check that path and its permissions, or choose another.")


def describe_invalid(error: ValueError) -> str:
    """One line for a parse or validation error, without pydantic's links and dumps."""
    if not hasattr(error, "errors"):
        return str(error)
    return "; ".join(
        f"{'.'.join(map(str, detail['loc'])) or 'file'}: {detail['msg']}"
        for detail in error.errors()
    )
