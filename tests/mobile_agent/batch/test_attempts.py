"""Set-up flows, tear-down flows and retries, through the command line on an in-process device."""

import json
import os
import signal
import threading
from contextlib import nullcontext
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from controller.actions import Tap
from controller.concurrency import wait_until
from controller.errors import DeviceLost, UserAbortError
from mobile_agent.batch.worker import LocalWorker
from mobile_agent.cli import root_command
from tests.support.batches import write_files
from tests.support.counter_device import CounterDevice
from tests.support.html_structure import extract_text

READ_COUNT = "Get the number in Count as $count\n"
FAILING_STEPS = READ_COUNT + "Assert $count < 0"


class ButtonDevice(CounterDevice):
    """A counter whose button has the text `label`."""

    actions = (Tap,)  # without Scroll, a missing target fails immediately
    label = "Add"

    def tree(self):
        return super().tree().replace('"Add"', f'"{self.label}"')


@pytest.fixture
def device(monkeypatch):
    device = ButtonDevice()
    monkeypatch.setattr("mobile_agent.batch.worker.open_device", lambda settings: nullcontext(device))
    monkeypatch.setattr("mobile_agent.batch.worker._release_freed_memory", lambda: None)
    monkeypatch.setattr("mobile_agent.flows.replay.timeouts.TARGET_TIMEOUT", 0)
    return device


class SuiteRun:
    """The outputs of one `mobile-agent batch` command."""

    def __init__(self, directory, files, *options):
        arguments = ["batch", str(write_files(directory, files)), "--perception", "tree", "--json", *options]
        invocation = CliRunner().invoke(root_command, arguments, catch_exceptions=False)
        self.exit_code, self.terminal = invocation.exit_code, invocation.stderr
        if invocation.stdout:
            self.json = json.loads(invocation.stdout)
            self.tasks = self.json["tasks"]
            self.statuses = [task["status"] for task in self.tasks]
            self.junit = ElementTree.parse(self.json["junit"]).find("testsuite")
            self.index = extract_text(Path(self.json["index"]).read_text(encoding="utf-8"))


def test_hooks_enclose_each_task_and_pass_values_on_also_after_a_failure(tmp_path, device):
    files = {
        "_setup.txt": "Tap Add\nGet the number in Count as $start",
        "a.txt": READ_COUNT + "Assert $count > $start",
        "b.txt": READ_COUNT + "Assert $start = 3",
        "_teardown.txt": "Assert $count = $start\nTap Add",
    }
    run = SuiteRun(tmp_path, files)
    assert (run.statuses, run.exit_code, device.tap_count) == (["failed_check", "success"], 1, 4)
    assert [hook["status"] for task in run.tasks for hook in task["hooks"]] == ["success"] * 4
    assert Path(run.tasks[0]["screenshot"]).is_file()
    assert Path(run.json["index"]).parents[2] == tmp_path / "runs"
    assert len(SuiteRun(tmp_path, {}, "--name", "a.txt").tasks) == 1


def test_failed_setup_is_an_error_that_skips_the_task_and_not_the_teardown(tmp_path, device):
    files = {"_setup.txt": FAILING_STEPS, "a.txt": "Tap Add\nTap Add", "_teardown.txt": "Tap Add"}
    run = SuiteRun(tmp_path, files)
    assert (run.statuses, run.exit_code, device.tap_count) == (["setup_failed"], 1, 1)
    assert (run.junit.get("errors"), run.junit.get("failures")) == ("1", "0")
    assert run.junit.find(".//error").get("message").startswith("Set-up _setup.txt failed. Stopped at line 2")
    assert "Set-up _setup.txt failed." in run.terminal
    assert "Failed at line 2: Assert $count < 0" in run.index


def test_failed_teardown_is_an_error_unless_the_task_has_failed_and_later_teardowns_run(tmp_path, device):
    files = {"a.txt": "Assert Panel", "b.txt": FAILING_STEPS, "_teardown.txt": "Tap Subtract"}
    run = SuiteRun(tmp_path, files, "--teardown", "Tap Add")
    assert (run.statuses, device.tap_count) == (["teardown_failed", "failed_check"], 2)
    assert (run.junit.get("errors"), run.junit.get("failures")) == ("1", "1")
    assert "Tear-down _teardown.txt also failed." in run.terminal
    files = {"b.txt": "Assert Count", "_teardown.txt": "Assert Panel"}
    assert SuiteRun(tmp_path, files, "--retry").statuses == ["success", "success"]


def test_teardown_runs_after_ctrl_c_and_interrupted_setup_leaves_task_waiting(tmp_path, device, monkeypatch, request):
    # A shell starts a background job with SIGINT ignored.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    cancelled, cancel_worker = threading.Event(), LocalWorker.cancel
    monkeypatch.setattr(LocalWorker, "cancel", lambda worker: (cancel_worker(worker), cancelled.set()))

    def press_ctrl_c(tap_count):
        if tap_count == 1:
            os.kill(os.getpid(), signal.SIGINT)
            assert wait_until(cancelled.is_set, timeout=30)

    device.after_tap = press_ctrl_c
    run = SuiteRun(tmp_path, {"_setup.txt": "Tap Add\nTap Add", "a.txt": "Tap Add", "_teardown.txt": "Tap Add"})
    assert (run.statuses, run.exit_code, device.tap_count) == (["waiting"], 130, 2)


@pytest.mark.parametrize(
    ("error", "expected_status", "expected_tap_count"),
    [(UserAbortError("Stopped by the user."), "waiting", 1), (DeviceLost("Unplugged."), "device_lost", 2)],
)
def test_teardown_is_omitted_only_if_user_takes_device_over(
    tmp_path, device, error, expected_status, expected_tap_count
):
    def raise_error(tap_count):
        if tap_count == 1:
            raise error

    device.after_tap = raise_error
    run = SuiteRun(tmp_path, {"a.txt": "Tap Add", "_teardown.txt": "Tap Add"}, "--retries", "2")
    assert (run.statuses, device.tap_count) == ([expected_status], expected_tap_count)


def test_task_that_passes_on_retry_is_flaky_in_every_output(tmp_path, device):
    run = SuiteRun(tmp_path, {"a.txt": f"Tap Add\n{READ_COUNT}Assert $count = 2"}, "--retries", "3")
    assert (run.statuses, run.exit_code, device.tap_count, run.json["flaky"]) == (["success"], 0, 2, 1)
    (attempt,) = run.tasks[0]["earlier_attempts"]
    assert (run.tasks[0]["flaky"], attempt["failed_line"], attempt["values"]) == (True, 3, {"count": "1"})
    assert attempt["run_dir"] != run.tasks[0]["run_dir"]
    assert "1 done (1 flaky)" in run.terminal
    assert "1 flaky" in run.index
    assert "Attempt 1 on" in run.index
    assert (run.junit.get("failures"), run.junit.find(".//property[@name='flaky']").get("value")) == ("0", "true")
    assert "Failed at line 3" in run.junit.findtext("testcase/flakyFailure/system-out")


def test_retries_are_bounded_and_include_setup_but_not_an_invalid_flow(tmp_path, device):
    files = {"a.txt": FAILING_STEPS, "b.txt": "Tap $undefined", "c/_setup.txt": "Tap Subtract", "c/d.txt": "Tap Add"}
    run = SuiteRun(tmp_path, files, "--retries", "2")
    assert run.statuses == ["failed_check", "setup_error", "setup_failed"]
    assert [(len(task["earlier_attempts"]), task["flaky"]) for task in run.tasks] == [
        (2, False),
        (0, False),
        (2, False),
    ]
    assert [len(run.junit.findall(f"testcase/{tag}")) for tag in ("rerunFailure", "rerunError")] == [2, 2]
    assert SuiteRun(tmp_path, {}, "--retries", "11").exit_code == 2


@pytest.mark.parametrize("label", ["Send", "Pay now", "发送", "Delete"])
def test_irreversible_step_is_not_retried_even_if_approved(tmp_path, device, label):
    device.label = label
    run = SuiteRun(tmp_path, {"a.txt": f'Tap "{label}"\n{FAILING_STEPS}'}, "--retries", "2", "--yes")
    assert (run.statuses, device.tap_count) == (["failed_check"], 1)
    expected = f'Not retried, because that would repeat step 1 (tap "{label}").'
    outputs = (run.terminal, run.index, run.junit.findtext(".//system-out"), run.tasks[0]["retry_refusal"])
    assert all(expected in output for output in outputs)


def test_repeatable_tag_allows_retry_of_send_and_manual_retry_names_it(tmp_path, device):
    device.label = "Send"
    SuiteRun(tmp_path, {"a.txt": f"# tags: repeatable\nTap Send\n{FAILING_STEPS}"}, "--retries", "1")
    assert device.tap_count == 2
    assert '--retry repeats step 1 (tap "Send") of a.txt.' in SuiteRun(tmp_path, {}, "--retry").terminal


def test_each_selection_has_its_own_ledger_and_an_empty_one_is_an_error(tmp_path, device):
    files = {"a.txt": "# tags: a\nAssert Panel", "b.txt": "# tags: b\nAssert Count"}
    index_paths = [Path(SuiteRun(tmp_path, files, "--tag", tag).json["index"]) for tag in "ab"]
    assert index_paths[0].parents[1] != index_paths[1].parents[1]
    assert SuiteRun(tmp_path, {}, "--tag", "a", "--exclude-tag", "a").exit_code == 2


def test_task_is_cut_off_if_batch_was_killed_during_its_teardown(tmp_path, device):
    run = SuiteRun(tmp_path, {"a.txt": "Tap Add", "_teardown.txt": "Assert Panel"})
    ledger_path = Path(run.json["index"]).with_name("ledger.jsonl")
    ledger_path.write_text("".join(ledger_path.read_text().splitlines(keepends=True)[:2]))
    assert (SuiteRun(tmp_path, {}).statuses, device.tap_count) == (["cut_off"], 1)
