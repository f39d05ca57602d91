"""However a run ends, its result is stored and counts the actions that reached the device."""

import errno
import json
import os
import subprocess
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner

from controller.actions import Tap
from controller.errors import ActionFailed, DeviceError, DeviceLost
from mobile_agent import Agent, read_run
from mobile_agent.batch.runner import run_batch
from mobile_agent.cli import root_command
from mobile_agent.records import events
from mobile_agent.records.run_directory import RunDirectory
from mobile_agent.settings import load_settings
from tests.support.counter_device import CounterDevice, create_tap_flow
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, REPOSITORY_ROOT, make_tap_reply, run_task_on_phone

PASSWORD = "hunter2-xyzzy"


@pytest.fixture
def fail_writes(monkeypatch):
    """A function that makes each write to a path for which `predicate` is true raise ENOSPC."""
    open_path = Path.open

    def fail_writes(predicate):
        def open_or_fail(path, mode="r", *args, **kwargs):
            if mode[0] in "wa" and predicate(path):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return open_path(path, mode, *args, **kwargs)

        monkeypatch.setattr(Path, "open", open_or_fail)

    return fail_writes


def raise_at_tap(tap_number, error):
    def after_tap(tap_count):
        if tap_count == tap_number:
            raise error

    return after_tap


def assert_is_stored(result):
    assert read_run(result.run_dir).result == result.model_copy(update={"run_dir": None})


def get_sent_taps(result):
    steps = read_run(result.run_dir).steps
    return [step for step in steps if (step.executed or step.partial) and step.action["action"] == "tap"]


@pytest.mark.parametrize("file_name", ["steps.jsonl", ".jpg", ".xml", ""])
def test_disk_that_fills_at_step_5_fails_the_run_with_5_actions(tmp_path, fail_writes, file_name):
    def is_disk_full(path):
        has_reserve = any(tmp_path.glob("*/result.json.part"))
        return device.tap_count >= 5 and file_name in path.name and has_reserve

    device = CounterDevice()
    fail_writes(is_disk_full)
    result = run_task_on_phone(device, create_tap_flow(8), tmp_path)
    assert (result.status, result.exit_code, result.actions_executed, device.tap_count) == ("failed", 1, 5, 5)
    assert "No space left on device" in result.message
    assert "5 actions reached the device" in result.message
    assert len(get_sent_taps(result)) == 5
    assert_is_stored(result)


def test_action_whose_step_cannot_be_written_is_not_sent(tmp_path, fail_writes):
    finalized_steps = []
    fail_writes(lambda path: path.name == "steps.jsonl" and len(finalized_steps) == 2)
    device = CounterDevice()
    subscribers = (lambda event: isinstance(event, events.StepFinalized) and finalized_steps.append(event.step),)
    result = run_task_on_phone(device, create_tap_flow(4), tmp_path, subscribers=subscribers)
    assert (result.status, result.actions_executed, device.tap_count, result.failed_line) == ("failed", 2, 2, 3)
    assert [step.executed for step in finalized_steps] == [True, True, False]


def test_result_is_returned_if_nothing_more_can_be_written(tmp_path, fail_writes):
    device = CounterDevice()
    fail_writes(lambda path: device.tap_count >= 2)
    result = run_task_on_phone(device, create_tap_flow(4), tmp_path)
    assert (result.status, result.actions_executed, result.message.count("Cannot write")) == ("failed", 2, 1)
    assert (read_run(result.run_dir).result, len(get_sent_taps(result))) == (None, 2)


@pytest.mark.parametrize("agent", ["planning", "decision", "reflection"])
def test_model_call_that_cannot_be_written_ends_the_run(tmp_path, fail_writes, monkeypatch, agent):
    def append_or_fail(directory, name, record):
        if getattr(record, "agent", "") == agent:
            tap_counts.append(device.tap_count)
            name = "unwritable"
        append_record(directory, name, record)

    device, tap_counts, append_record = CounterDevice(), [], RunDirectory.append_record
    monkeypatch.setattr(RunDirectory, "append_record", append_or_fail)
    fail_writes(lambda path: path.name == "unwritable")
    with FakeModelServer([*[make_tap_reply("Add")] * 3, FINISH]) as model:
        result = run_task_on_phone(device, "Count up to a small number", tmp_path, model)
    assert (result.status, result.actions_executed) == ("failed", device.tap_count)
    # Planning runs in parallel, so one action may already have passed its last check.
    assert device.tap_count <= tap_counts[0] + (agent == "planning")
    assert_is_stored(result)


def test_unwritable_report_does_not_fail_a_recorded_success(tmp_path, fail_writes):
    fail_writes(lambda path: path.name.startswith("report.html"))
    events = []
    result = run_task_on_phone(CounterDevice(), "Tap Add", tmp_path, subscribers=(events.append,))
    assert (result.status, result.actions_executed) == ("success", 1)
    assert "The report was not written" in events[-1].message
    assert_is_stored(result)


def test_unwritable_result_fails_the_run_and_says_that_the_task_succeeded(tmp_path, fail_writes):
    fail_writes(lambda path: path.name.startswith("result.json"))
    flow_path = tmp_path / "flow.txt"
    result = run_task_on_phone(CounterDevice(), "Tap Add\nGet content of Count", tmp_path, save_flow=flow_path)
    assert (result.status, result.actions_executed, result.values) == ("failed", 1, {"Count": "1 taps"})
    assert "result.json" in result.message
    assert "The task itself had succeeded" in result.message
    assert "No space left" in (result.run_dir / "report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="RLIMIT_FSIZE is POSIX only")
def test_file_size_limit_that_cuts_a_step_in_half(tmp_path):
    script = """
import contextlib, pathlib, resource
from mobile_agent.cli import main
from mobile_agent.runtime import runner
from controller.actions import Tap
from tests.support.counter_device import CounterDevice

def limit_file_size(tap_count):
    if tap_count == 5:
        size = next(pathlib.Path("runs").glob("*/steps.jsonl")).stat().st_size + 10
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

runner.open_device = lambda settings: contextlib.nullcontext(CounterDevice(limit_file_size))
main()
"""
    process = subprocess.run(
        [sys.executable, "-c", script, "--instruction", create_tap_flow(8), "--perception", "tree", "--json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)},
        capture_output=True,
        text=True,
        timeout=200,
    )
    output = json.loads(process.stdout)
    run = read_run(output["run_dir"])
    assert (process.returncode, output["actions_executed"], run.result.actions_executed) == (1, 5, 5)
    assert (run.result.status, len(run.steps), "File too large" in run.result.message) == ("failed", 5, True)
    assert (run.path / "steps.jsonl").read_bytes().endswith(b"}\n")
    assert f"5 actions reached the device\nRun directory: {run.path}" in process.stderr
    assert not [*run.path.rglob("*.part"), *run.path.glob("report.html")]


@pytest.mark.parametrize(
    ("error", "expected_status", "expected_count", "has_traceback"),
    [
        (ZeroDivisionError(f"bad {PASSWORD} \udc80"), "failed", 3, True),
        (ConnectionResetError(), "failed", 3, True),
        (DeviceLost("It was unplugged."), "device_lost", 3, False),
        (KeyboardInterrupt(), "interrupted", 3, False),
        (DeviceError("It refuses input."), "failed", 2, False),
        (ActionFailed("It refuses this tap."), "failed", 2, False),
    ],
)
def test_exception_from_a_device(tmp_path, monkeypatch, error, expected_status, expected_count, has_traceback):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    device = CounterDevice(raise_at_tap(3, error))
    with Agent(device, perception="tree", runs_dir=tmp_path, secrets=["PASSWORD"]) as agent:
        result = agent.run(create_tap_flow(5))
    assert (result.status, result.actions_executed, result.failed_line) == (expected_status, expected_count, 3)
    assert (len(get_sent_taps(result)), (result.run_dir / "report.html").exists()) == (expected_count, True)
    assert_is_stored(result)
    assert not has_traceback or type(error).__name__ in result.message
    traceback_path = result.run_dir / "traceback.txt"
    assert traceback_path.exists() == has_traceback
    assert not has_traceback or "in after_tap" in traceback_path.read_text(encoding="utf-8")
    assert not any(PASSWORD.encode() in path.read_bytes() for path in tmp_path.rglob("*.*"))


def test_device_that_refuses_the_first_action_is_a_setup_error(tmp_path):
    result = run_task_on_phone(CounterDevice(raise_at_tap(1, DeviceError("It refuses input."))), "Tap Add", tmp_path)
    assert (result.status, result.actions_executed, get_sent_taps(result)) == ("setup_error", 0, [])


@pytest.mark.parametrize(("member", "expected_count"), [("capture", 0), ("tree", 0), ("state", 0), ("close", 2)])
def test_unexpected_exception_from_any_member_of_a_device(tmp_path, member, expected_count):
    device = CounterDevice()
    setattr(device, member, lambda: 1 / 0)
    result = run_task_on_phone(device, create_tap_flow(2), tmp_path)
    assert (result.status, result.actions_executed) == ("failed", expected_count)
    assert "ZeroDivisionError" in (result.run_dir / "traceback.txt").read_text(encoding="utf-8")
    assert_is_stored(result)


def test_unexpected_exception_before_the_device_is_open_has_a_run_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("mobile_agent.runtime.device_lease.open_device", lambda settings: 1 / 0)
    result = Agent(runs_dir=tmp_path).run("Tap Add")
    assert (result.status, result.actions_executed) == ("failed", 0)
    assert {"traceback.txt", "report.html", "result.json"} <= {path.name for path in result.run_dir.iterdir()}


def test_system_exit_is_raised_after_the_result_is_stored(tmp_path):
    with pytest.raises(SystemExit):
        run_task_on_phone(CounterDevice(raise_at_tap(2, SystemExit(7))), create_tap_flow(3), tmp_path)
    assert read_run(next(tmp_path.iterdir())).result.actions_executed == 2


@pytest.mark.parametrize(
    ("event_type", "expected_count"),
    [(events.RunStarted, 0), (events.StepStarted, 0), (events.StepFinalized, 1), (events.RunEnded, 2), (object, 0)],
)
def test_exception_from_a_subscriber(tmp_path, event_type, expected_count):
    device, subscribers = CounterDevice(), (lambda event: isinstance(event, event_type) and 1 / 0,)
    result = run_task_on_phone(device, create_tap_flow(2), tmp_path, subscribers=subscribers)
    assert (result.status, result.actions_executed, device.tap_count) == ("failed", expected_count, expected_count)
    assert (len(get_sent_taps(result)), result.message.count("ZeroDivisionError")) == (expected_count, 1)
    assert "ZeroDivisionError" in (result.run_dir / "report.html").read_text(encoding="utf-8")
    assert_is_stored(result)


def test_step_that_is_cancelled_before_its_input_is_not_executed(tmp_path):
    def cancel_at_step_2(event):
        if isinstance(event, events.StepStarted) and event.step.number == 2:
            cancel.set()

    device, cancel = CounterDevice(), threading.Event()
    result = run_task_on_phone(device, create_tap_flow(3), tmp_path, subscribers=(cancel_at_step_2,), cancel=cancel)
    assert (result.status, result.actions_executed, device.tap_count) == ("interrupted", 1, 1)
    assert len(get_sent_taps(result)) == 1


def test_ctrl_c_while_the_report_is_written_keeps_the_action_count(tmp_path, monkeypatch):
    monkeypatch.setattr("mobile_agent.report.html.write_report", lambda *_: raise_at_tap(0, KeyboardInterrupt())(0))
    result = run_task_on_phone(CounterDevice(), create_tap_flow(2), tmp_path)
    assert (result.status, result.actions_executed) == ("interrupted", 2)
    assert_is_stored(result)


def test_command_line_prints_the_action_count_and_no_traceback(tmp_path, monkeypatch):
    device = CounterDevice(raise_at_tap(2, KeyError("driver")))
    monkeypatch.setattr("mobile_agent.runtime.runner.open_device", lambda settings: nullcontext(device))
    arguments = ["--instruction", create_tap_flow(3), "--perception", "tree", "--runs-dir", tmp_path, "--json"]
    invocation = CliRunner().invoke(root_command, arguments)
    assert (invocation.exit_code, json.loads(invocation.stdout)["actions_executed"]) == (1, 2)
    assert "Failed: Unexpected error: KeyError: 'driver'. 2 actions reached the device." in invocation.stderr
    assert "Traceback" not in invocation.stderr


def test_batch_continues_after_an_unexpected_exception(tmp_path, monkeypatch):
    device = CounterDevice(raise_at_tap(1, KeyError("driver")))
    monkeypatch.setattr("mobile_agent.batch.worker.open_device", lambda settings: nullcontext(device))
    (batch_file := tmp_path / "tasks.txt").write_text("Tap Add\nAssert Count\n", encoding="utf-8")
    result = run_batch(batch_file, load_settings(perception="tree", runs_dir=tmp_path / "runs"))
    assert result.batch_run.count_states() == {"failed": 1, "success": 1}
    (traceback_path,) = tmp_path.rglob("traceback.txt")
    assert traceback_path.with_name("report.html").exists()
    assert read_run(traceback_path.parent).result.actions_executed == 1


def test_missing_target_is_reported_on_a_device_that_cannot_scroll(tmp_path, monkeypatch):
    monkeypatch.setattr("mobile_agent.flows.replay.timeouts.TARGET_TIMEOUT", 0)
    monkeypatch.setattr(CounterDevice, "actions", (Tap,))
    result = run_task_on_phone(CounterDevice(), "Tap Subtract", tmp_path)
    assert (result.status, result.failed_line, result.actions_executed) == ("failed", 1, 0)
    assert '"Subtract"' in result.message
