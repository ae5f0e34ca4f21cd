"""Decides whether a fix's test shows its fault on the stock wheel."""

import re

import pytest

from isolation import BEFORE_THE_ERROR, run_forked

MOST_RUNS = 3


def expect_the_fault(test, symptom):
    """Runs the test in a fork, and fails unless its error matches the pattern `symptom`."""
    for _ in range(MOST_RUNS):
        outcome, text = run_forked(test)
        if outcome == "skipped":
            pytest.skip(text)
        if outcome == "passed":
            pytest.fail("This passes on the stock wheel, so it proves nothing.", pytrace=False)
        if re.search("simulated GPU: .*(is not simulated|cannot launch)", text):
            pytest.fail(f"Stock fails only because the simulator stops it:\n{text}", pytrace=False)
        error = text.rpartition(BEFORE_THE_ERROR)[2]
        if re.search(symptom, error, re.DOTALL):
            return
        # A failed branch of a graph cancels the others, and now and then one of those is reported.
        if not error.startswith("CancelledError:"):
            break
    pytest.fail(f"Stock fails, but not with {symptom!r}:\n{text}", pytrace=False)
