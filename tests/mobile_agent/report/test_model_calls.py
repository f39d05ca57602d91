"""The assignment of model calls to the report's panels."""

import pytest

from mobile_agent import read_run
from mobile_agent.report.model_calls import assign_calls, find_automatic_steps
from tests.support.runs import REPOSITORY_ROOT
from tests.support.saved_runs import create_in_memory_run, create_model_call, create_step

BACK = {"action": "press", "key": "back"}


def list_assignments(steps, calls):
    return [(item.panel_number, item.is_discarded) for item in assign_calls(create_in_memory_run(steps, calls))]


@pytest.mark.parametrize(
    ("second_step", "expected_automatic_steps"),
    [
        (create_step(2, BACK), {2}),
        (create_step(2, decision_id=3), set()),
        (create_step(2, BACK, decision_id=3), set()),
    ],
)
def test_decision_without_step_is_discarded(second_step, expected_automatic_steps):
    steps = [create_step(1, decision_id=1, outcome="wrong_page"), second_step]
    calls = [create_model_call(1, decision_id=1), create_model_call(2, decision_id=2)]
    assert list_assignments(steps, calls) == [(1, False), (1, True)]
    assert find_automatic_steps(create_in_memory_run(steps, calls)) == expected_automatic_steps


def test_retries_belong_to_first_step_of_chain():
    steps = [create_step(1, decision_id=1), create_step(2, decision_id=1, chained=True)]
    calls = [create_model_call(1, decision_id=1, error="timeout"), create_model_call(1, decision_id=1)]
    assert list_assignments(steps, calls) == [(1, False), (1, False)]


@pytest.mark.parametrize("cancelled", [False, True])
def test_unanswered_last_call_is_on_final_panel(cancelled):
    call = create_model_call(2, decision_id=2, error="no answer", cancelled=cancelled)
    (assigned,) = assign_calls(create_in_memory_run([create_step(1, decision_id=1)], [call]))
    assert (assigned.panel_number, assigned.is_discarded, assigned.has_failed) == (2, False, not cancelled)


def test_automatic_back_of_run_without_decision_ids_has_no_decision():
    run = read_run(REPOSITORY_ROOT / "tests/fixtures/e061969/run")
    decisions = [assigned for assigned in assign_calls(run) if assigned.call.agent == "decision"]
    assert find_automatic_steps(run) == {3}
    assert 3 not in {assigned.panel_number for assigned in decisions}
    assert {assigned.panel_number for assigned in decisions if assigned.is_discarded} == {2}
