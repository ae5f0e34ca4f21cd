"""Runs a function in a forked child.

A failed cuDNN call can poison the stream or abort, and CUDA reads its settings only once, so no
two tests share a GPU context. Forking after `import tensorflow` saves paying for that each time.
"""

import faulthandler
import os
import pickle
import signal
import sys
import tempfile
import traceback

import pytest

TIME_LIMIT_SECONDS = 900


def run_forked(function):
    """Returns ("passed" | "failed" | "skipped", text)."""
    with tempfile.TemporaryFile() as channel:
        child = os.fork()
        if child == 0:
            try:
                faulthandler.disable()
                signal.alarm(TIME_LIMIT_SECONDS)
                pickle.dump(_outcome_of(function), channel)
                for stream in (channel, sys.stdout, sys.stderr):
                    stream.flush()
            finally:
                os._exit(0)
        _, status = os.waitpid(child, 0)
        if os.WIFSIGNALED(status):
            return "failed", f"The process died of {signal.Signals(os.WTERMSIG(status)).name}."
        channel.seek(0)
        outcome = channel.read()
    return pickle.loads(outcome) if outcome else ("failed", "The process ended early.")


def _outcome_of(function):
    try:
        function()
    except pytest.skip.Exception as skip:
        return "skipped", str(skip)
    except BaseException as error:
        # The marker lets a caller match the error alone, without the source lines above it.
        frames = "".join(traceback.format_tb(error.__traceback__))
        return "failed", f"{frames}>>> {type(error).__name__}: {error}"
    return "passed", ""
