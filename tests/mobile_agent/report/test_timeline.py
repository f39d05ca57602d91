"""The division of a run's time into phases."""

import pytest

from mobile_agent.records.models import Result
from mobile_agent.report.timeline import build_timeline
from tests.support.saved_runs import create_in_memory_run, create_step

CHECK = {"action": "check", "that": "text"}


def list_spans(steps, run_seconds):
    timeline = build_timeline(create_in_memory_run(steps, result=Result(status="failed", seconds=run_seconds)), [])
    assert sum(timeline.phase_totals.values()) == pytest.approx(run_seconds)
    return [(span.category, span.duration, span.panel_number) for span in timeline.lanes["steps"]]


@pytest.mark.parametrize(
    "step",
    [
        create_step(1, CHECK, by="flow", intent="Wait for Done", started=5, timings={"think": 5}),
        create_step(1, {"action": "stop"}, by="flow", executed=False, started=5, timings={"think": 5}),
        create_step(1, {"action": "wait"}, started=0, timings={"act": 5}),
        create_step(1, {"action": "ask_user", "question": "Which?"}, started=0, timings={"act": 5}),
    ],
)
def test_wait_is_neither_decision_nor_input(step):
    assert list_spans([step], 5) == [("settle", 5, 1)]


def test_pause_belongs_to_its_own_step():
    steps = [
        create_step(1, CHECK, by="flow", intent="Wait 3 s", started=0),
        create_step(2, by="flow", started=4, timings={"think": 4, "act": 1}),
    ]
    assert list_spans(steps, 5) == [("settle", 3, 1), ("settle", 1, 2), ("act", 1, 2)]


def test_interrupted_pause_ends_with_run():
    assert list_spans([create_step(1, CHECK, by="flow", intent="Wait 60 s", started=0)], 2) == [("settle", 2, 1)]


def test_time_before_first_step_and_after_last_step_is_included():
    step = create_step(started=5, timings={"think": 2, "gate": 1, "act": 1, "settle": 2})
    assert list_spans([step], 20) == [
        ("startup", 2, 1),
        ("think", 2, 1),
        ("gate", 1, 1),
        ("act", 1, 1),
        ("settle", 2, 1),
        ("final", 12, 2),
    ]
