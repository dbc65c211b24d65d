import pytest

from tests.support import faults

pytestmark = pytest.mark.slow


def test_under_a_run_of_faults_no_call_hangs_or_is_wrong_and_nothing_leaks(tmp_path):
    outcome = faults.run(tmp_path, faults=8, seed=1)
    assert outcome.calls["right"] and outcome.calls["right after a loss"]
    # While its only worker restarts, a model may turn new calls away.
    assert set(outcome.calls) <= {"right", "right after a loss", "turned away"}
    assert outcome.after == outcome.before
    assert outcome.released
