"""Runs a function in a forked child.

A failed cuDNN call can poison the stream or abort, and CUDA reads its settings only once, so no
two tests share a GPU context. Forking after `import tensorflow` saves paying for that each time.
"""

import faulthandler
import gc
import os
import pickle
import re
import signal
import sys
import tempfile
import traceback
import unittest

import pytest

TIME_LIMIT_SECONDS = 900
# Lets a caller match the error alone, without the source lines above it.
BEFORE_THE_ERROR = "The test raised "


def run_forked(function):
    """Returns ("passed" | "failed" | "skipped", text)."""
    with tempfile.TemporaryFile() as channel, tempfile.TemporaryFile() as log:
        gc.freeze()  # Or the child's first collection would copy every page.
        child = os.fork()
        if child == 0:
            try:
                os.dup2(log.fileno(), 2)
                faulthandler.disable()
                signal.alarm(TIME_LIMIT_SECONDS)
                pickle.dump(_outcome_of(function), channel)
                for stream in (channel, sys.stdout, sys.stderr):
                    stream.flush()
            finally:
                os._exit(0)
        _, status = os.waitpid(child, 0)
        log.seek(0)
        logged = log.read().decode(errors="replace")
        sys.stderr.write(logged)
        if os.WIFSIGNALED(status):
            name = signal.Signals(os.WTERMSIG(status)).name
            return "failed", f"The process died of {name}: {last_words(logged)}"
        channel.seek(0)
        outcome = channel.read()
    return pickle.loads(outcome) if outcome else ("failed", "The process ended early.")


def last_words(log):
    """Why a process aborted: its fatal log lines, or else the end of its log."""
    fatal = re.findall(r"^(?:F\d{4} |.*\d: F |simulated GPU: ).*", log, re.MULTILINE)
    return "\n".join(fatal or log.strip().splitlines()[-3:])


def _outcome_of(function):
    try:
        function()
    except (pytest.skip.Exception, unittest.SkipTest) as skip:
        return "skipped", str(skip)
    except BaseException as error:
        frames = "".join(traceback.format_tb(error.__traceback__))
        return "failed", f"{frames}{BEFORE_THE_ERROR}{type(error).__name__}: {error}"
    return "passed", ""
