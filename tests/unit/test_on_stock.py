"""What counts as showing a fault on stock."""

import importlib

import pytest

from tfwheel.resources import REGRESSION_SUITE


class CancelledError(Exception):
    pass


CANCELLED = CancelledError("Function was cancelled before it was started")
THE_FAULT = ValueError("slice index 0 out of bounds")


@pytest.fixture
def judge(monkeypatch, tmp_path):
    """Judges a test that raises each error in turn, or passes for None. Returns its runs."""
    monkeypatch.syspath_prepend(REGRESSION_SUITE)
    on_stock = importlib.import_module("on_stock")

    def judge(*errors):
        def test():
            # Each run is in a fork, so files count them.
            run = len(list(tmp_path.iterdir()))
            (tmp_path / str(run)).touch()
            if errors[run]:
                raise errors[run]

        on_stock.expect_the_fault(test, "out of bounds")
        return len(list(tmp_path.iterdir()))

    return judge


def test_the_symptom_counts_at_once(judge):
    assert judge(THE_FAULT) == 1


def test_a_cancellation_that_hides_the_symptom_is_run_again(judge):
    assert judge(CANCELLED, CANCELLED, THE_FAULT) == 3


@pytest.mark.parametrize(
    ("errors", "reason"),
    [
        ([CANCELLED] * 3, "but not with(?s:.*)was cancelled"),
        ([ValueError("another fault")], "but not with(?s:.*)another fault"),
        ([None], "proves nothing"),
        ([CANCELLED, None], "proves nothing"),
        ([CancelledError("simulated GPU: this is not simulated")], "the simulator stops it"),
    ],
)
def test_nothing_else_counts_or_gets_another_run(judge, errors, reason):
    with pytest.raises(pytest.fail.Exception, match=reason):
        judge(*errors, THE_FAULT)
