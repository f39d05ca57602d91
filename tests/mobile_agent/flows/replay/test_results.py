"""What a flow adds to its steps and its result: line numbers, the failing line, values and repairs."""

import json

import pytest

from mobile_agent import Repair, read_run
from mobile_agent.cli.terminal import Terminal
from mobile_agent.flows.replay.runner import FlowRunner
from tests.support.counter_device import CounterDevice
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, GIVE_UP, make_tap_reply, read_steps


def get_final_texts(result):
    return [element.text for element in read_run(result.run_dir).screen(result.final_screen).elements]


@pytest.mark.parametrize("line", ["Wait for Saved for 1 second", "Assert Saved", "断言Saved", "Get content of Total"])
def test_failing_line_is_recorded_with_the_screen_at_the_failure(run_task, monkeypatch, line):
    def change_screen_once_stable(flow_runner, flow_line):
        # The screen changes after the last action has been recorded.
        if flow_line.number == 3:
            device.tap_count = 7
        run_line(flow_runner, flow_line)

    device, run_line = CounterDevice(), FlowRunner._run_line
    monkeypatch.setattr(FlowRunner, "_run_line", change_screen_once_stable)
    monkeypatch.setattr("mobile_agent.flows.replay.timeouts.TARGET_TIMEOUT", 0.3)
    result = run_task(device, f"Tap Add\n# comment\n{line}\nTap Add")
    first_step, *_, last_step = read_steps(result)
    assert (bool(result), result.failed_line, first_step.line) == (False, 3, 1)
    assert result.actions_executed == device.input_count
    assert (last_step.line, last_step.executed, last_step.before) == (3, False, result.final_screen)
    assert last_step.reason in result.message
    assert "7 taps" in get_final_texts(result)


def test_line_that_the_gate_stops_is_recorded_once(run_task, phone):
    result = run_task(phone, "open Notes\nTap Gift ideas\nTap Delete")
    assert (result.status, result.failed_line, result.actions_executed) == ("needs_person", 3, 2)
    assert [(step.line, step.executed) for step in read_steps(result)] == [(1, True), (2, True), (3, False)]


def test_failed_expectation_has_no_failing_line(run_task):
    result = run_task(CounterDevice(), "Tap Add", expect="Saved")
    assert (result.status, result.failed_line, "1 taps" in get_final_texts(result)) == ("failed_check", None, True)


def test_only_steps_that_send_input_count_as_actions(run_task, phone):
    result = run_task(phone, "open Notes\nAssert Gift ideas\nTap Later if it appears\nScroll to Gift ideas")
    assert (bool(result), result.steps, result.actions_executed) == (True, 4, 1)


def test_values_are_kept_by_variable_or_label_after_a_failure(run_task):
    flow = "Get content of Count as $before\nTap Add\nGet content of Count\nTap Add\nGet content of Count\nAssert Saved"
    result = run_task(CounterDevice(), flow, variables={"input": "not read"})
    assert (result.ok, result.values) == (False, {"before": "0 taps", "Count": "1 taps", "Count (2)": "2 taps"})
    assert read_run(result.run_dir).result.values == result.values


@pytest.mark.parametrize("variable", ["status", "pin"])
def test_values_from_the_agents_are_redacted(run_task, monkeypatch, variable):
    monkeypatch.setenv("PASSWORD", "hunter2-xyzzy")
    with FakeModelServer([FINISH | {"answer": "it is hunter2-xyzzy"}]) as model:
        flow = f"Tap Add\nGet content of Password as ${variable}"
        result = run_task(CounterDevice(), flow, model, secrets=["PASSWORD"])
    assert result.values == {variable: "it is $PASSWORD"}


@pytest.mark.parametrize(
    ("last_line", "expected_heading"), [("Assert Count", "Done after repair"), ("Assert Saved", "Failed check")]
)
def test_repair_is_reported_even_if_a_later_line_fails(run_task, capsys, last_line, expected_heading):
    with FakeModelServer([make_tap_reply("Add"), FINISH]) as model:
        result = run_task(CounterDevice(), f"Tap Add\nTap Increase\n{last_line}", model)
    (repair,) = result.repairs
    agent_steps = [step for step in read_steps(result) if step.by == "agent"]
    assert ([step.line for step in agent_steps], '"Increase"' in repair.reason) == ([2, 2], True)
    first_step, last_step = (step.number for step in agent_steps)
    assert repair == Repair(
        line=2, text="Tap Increase", reason=repair.reason, first_step=first_step, last_step=last_step
    )
    assert json.loads(result.model_dump_json())["repairs"] == [repair.model_dump()]
    assert read_run(result.run_dir).result.repairs == (repair,)
    Terminal().print_result(result)
    heading, repair_line, *_ = capsys.readouterr().err.splitlines()
    assert heading.startswith(expected_heading)
    assert repair_line == f"Repaired line 2 (Tap Increase): {repair.reason}"


def test_failed_repair_is_the_failing_line(run_task):
    with FakeModelServer([make_tap_reply("Add"), GIVE_UP]) as model:
        result = run_task(CounterDevice(), "Tap Add\nTap Increase", model)
    assert (result.status, result.repairs, result.failed_line) == ("gave_up", (), 2)
    assert (read_steps(result)[-1].reason, "2 taps" in get_final_texts(result)) == (GIVE_UP["answer"], True)


def test_goal_is_not_a_repair(run_task):
    with FakeModelServer([make_tap_reply("Add"), FINISH]) as model:
        result = run_task(CounterDevice(), "Tap Add\nMake the number larger", model)
    assert (result.ok, result.repairs, [step.line for step in read_steps(result)]) == (True, (), [1, 2, 2, 2])
