"""Whole batches on virtual phones: scheduling, resuming, and device failures."""

import shutil
import signal
import subprocess
import sys
import threading
import uuid
from pathlib import Path
from xml.etree import ElementTree

import pytest

from controller.errors import DeviceError
from mobile_agent.errors import UsageError
from mobile_agent.flows.replay import timeouts
from mobile_agent.runtime.device_lease import acquire_device_lease
from mobile_agent.virtual.ui.handset import Handset
from tests.support.batches import LinkRecorder, format_link_tasks, get_task_states
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, REPOSITORY_ROOT, make_tap_reply, parse_json_output, run_cli


def test_devices_run_concurrently_and_each_task_runs_once(run_tasks, start_phone):
    barrier = threading.Barrier(2, timeout=60)
    first_phone, second_phone = (
        start_phone(LinkRecorder(lambda name: name in "ab" and barrier.wait())) for _ in range(2)
    )
    result = run_tasks(format_link_tasks("abcd"), first_phone, second_phone)
    assert (get_task_states(result), result.exit_code) == (["success"] * 4, 0)
    assert sorted(first_phone.display.opened_names + second_phone.display.opened_names) == list("abcd")


def test_finished_batch_starts_new_batch_run_and_retains_earlier_results(run_tasks, start_phone):
    phone = start_phone(LinkRecorder())
    first_result, second_result = run_tasks(format_link_tasks("a"), phone), run_tasks(format_link_tasks("a"), phone)
    assert phone.display.opened_names == ["a", "a"]
    assert first_result.batch_run.directory != second_result.batch_run.directory
    assert first_result.junit_path.exists()


def test_retry_runs_only_unsuccessful_tasks(run_tasks, start_phone):
    phone = start_phone(LinkRecorder())
    text = "".join(f'[[task]]\ninstruction = "Open link https://{n}"\n' for n in "ab") + 'expect = "Welcome"'
    failed_result = run_tasks(text, phone)
    assert (get_task_states(failed_result), failed_result.exit_code) == (["success", "failed_check"], 1)
    phone.display.text = "Welcome"
    assert get_task_states(run_tasks(text, phone, mode="retry")) == ["success", "success"]
    assert phone.display.opened_names == ["a", "b", "b"]


def send_signal_during_task_b(tmp_path, phone, signal_number):
    """Run tasks a, b and c in a subprocess, send it `signal_number` during task b, and return its exit code."""
    (tmp_path / "tasks.txt").write_text(format_link_tasks("abc"))
    command = [sys.executable, REPOSITORY_ROOT / "run.py", "batch", tmp_path / "tasks.txt", "--device", phone.serial]
    process = subprocess.Popen([*command, "--perception", "tree"], stderr=subprocess.PIPE, text=True)

    def send_signal(name):
        if name == "b":
            process.send_signal(signal_number)
            any("Stopping" in line for line in process.stderr)

    phone.display.on_open_link = send_signal
    process.wait(120)
    phone.display.on_open_link = lambda name: None
    return process.returncode


def test_resume_after_sigkill_and_edit_repeats_no_task_and_reports_cut_off(run_tasks, start_phone, tmp_path):
    phone = start_phone(LinkRecorder())
    send_signal_during_task_b(tmp_path, phone, signal.SIGKILL)
    (index_path,) = tmp_path.glob("runs/*/001/index.html")
    assert ">Unfinished<" in index_path.read_text()
    result = run_tasks(format_link_tasks("dcba"), phone)
    assert phone.display.opened_names == list("abdc")
    assert (get_task_states(result), result.exit_code) == (["success", "success", "cut_off", "success"], 1)
    cut_off_case = ElementTree.parse(result.junit_path).findall(".//testcase")[2]
    assert cut_off_case.find("error").get("type") == "cut_off"
    assert "Device actions: 1\n" in cut_off_case.findtext("system-out")
    assert Path(cut_off_case.findtext("system-out").partition("Report: ")[2].strip()).is_file()


def test_sigterm_interrupts_running_task_and_restart_runs_every_task(run_tasks, start_phone, tmp_path):
    phone = start_phone(LinkRecorder())
    assert send_signal_during_task_b(tmp_path, phone, signal.SIGTERM) == 130
    (junit_path,) = tmp_path.glob("runs/*/001/junit.xml")
    assert ElementTree.parse(junit_path).findall(".//testcase")[2].find("skipped") is not None
    run_tasks(format_link_tasks("ab"), phone, mode="restart")
    assert phone.display.opened_names == list("abab")


def disconnect_phone(phone):
    phone.conditions.unreachable = True
    phone.drop_connection()


def test_lost_device_fails_its_task_and_other_device_runs_remaining_tasks(run_tasks, start_phone):
    lost_phone, other_phone = (
        start_phone(LinkRecorder(lambda _: disconnect_phone(lost_phone))),
        start_phone(LinkRecorder()),
    )
    result = run_tasks(format_link_tasks("abc"), lost_phone, other_phone, adb_timeout=2)
    assert get_task_states(result) == ["device_lost", "success", "success"]
    assert (lost_phone.display.opened_names, other_phone.display.opened_names) == (["a"], ["b", "c"])


def test_tasks_remain_queued_when_every_device_is_lost(run_tasks, start_phone):
    lost_phone, other_phone = (
        start_phone(LinkRecorder(lambda _: disconnect_phone(lost_phone))),
        start_phone(LinkRecorder()),
    )
    assert get_task_states(run_tasks(format_link_tasks("ab"), lost_phone, adb_timeout=2)) == ["device_lost", "waiting"]
    run_tasks(format_link_tasks("ab"), other_phone)
    assert other_phone.display.opened_names == ["b"]


def test_phone_with_two_connections_is_used_once(run_tasks, start_phone, capsys):
    usb, wireless = (start_phone(LinkRecorder(), boot_id=boot_id) for boot_id in [str(uuid.uuid4())] * 2)
    assert get_task_states(run_tasks(format_link_tasks("ab"), usb, wireless)) == ["success"] * 2
    assert (usb.display.opened_names, wireless.display.opened_names) == (["a", "b"], [])
    assert "same phone" in " ".join(capsys.readouterr().err.split())


def test_locked_leased_and_missing_devices_consume_no_task(run_tasks, start_phone, capsys):
    locked_phone, leased_phone, available_phone = (
        start_phone(LinkRecorder(), locked=True, pin=True),
        start_phone(LinkRecorder()),
        start_phone(LinkRecorder()),
    )
    with acquire_device_lease(leased_phone.connect()):
        result = run_tasks(format_link_tasks("abc"), locked_phone, leased_phone, "ABSENT", available_phone)
    assert (get_task_states(result), sorted(available_phone.display.opened_names)) == (["success"] * 3, list("abc"))
    output = capsys.readouterr().err
    assert all(expected in output for expected in ("locked", "Another run is using", "ABSENT is skipped"))


def test_setup_error_aborts_batch_before_first_task(run_tasks, start_phone):
    phone = start_phone(LinkRecorder())
    with pytest.raises(DeviceError, match="No phone has the serial"):
        run_tasks(format_link_tasks("a"), "ABSENT")
    with pytest.raises(UsageError, match="given twice"):
        run_tasks(format_link_tasks("a"), phone, phone)
    with pytest.raises(UsageError, match="PIN: that environment variable is not set"):
        run_tasks(format_link_tasks("a"), phone, secrets="PIN")
    assert get_task_states(run_tasks(format_link_tasks("a"), phone)) == ["success"]


def test_concurrent_run_of_same_batch_file_is_rejected(run_tasks, start_phone):
    errors = []

    def run_second_batch(_):
        with pytest.raises(UsageError) as error_info:
            run_tasks(format_link_tasks("a"), "demo")
        errors.append(error_info)

    run_tasks(format_link_tasks("a"), start_phone(LinkRecorder(run_second_batch)))
    assert errors[0].match("already being run")


def test_action_requiring_approval_ends_only_its_task(run_tasks, start_phone):
    phone = start_phone(Handset(size=(360, 780)))
    result = run_tasks("Open com.example.notes, tap Gift ideas, tap Delete\nGo home", phone)
    assert (get_task_states(result), result.exit_code) == (["needs_person", "success"], 3)


def test_secret_is_redacted_from_all_files_and_output(run_tasks, start_phone, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PIN", "hunter2secret")
    result = run_tasks(
        "Do something about hunter2secret\n" + format_link_tasks(["hunter2secret"]),
        start_phone(LinkRecorder()),
        secrets="PIN",
    )
    assert get_task_states(result)[1] == "success"
    stored_bytes = b"".join(path.read_bytes() for path in (tmp_path / "runs").rglob("*") if path.is_file())
    assert b"$PIN" in stored_bytes
    assert b"hunter2secret" not in stored_bytes + capsys.readouterr().err.encode()


def test_repaired_task_is_marked_in_every_output(run_tasks, start_phone, monkeypatch, capsys):
    monkeypatch.setattr(timeouts, "TARGET_TIMEOUT", 0.3)
    text = '[[task]]\nname = "Read gifts"\ninstruction = "Open com.example.notes\\nTap Presents"'
    with FakeModelServer([make_tap_reply("Gift ideas"), FINISH]) as model:
        result = run_tasks(text, start_phone(Handset(size=(360, 780))), model="stand-in", base_url=model.openai_url)
    assert get_task_states(result) == ["success"]
    (report_path,) = result.batch_run.directory.glob("*/*/report.html")
    outputs = [path.read_text() for path in (result.junit_path, result.batch_run.index_path, report_path)]
    assert all("Repaired line 2" in output for output in (*outputs, capsys.readouterr().err))
    assert "<h1>Read gifts</h1>" in outputs[2]


def test_repeated_demo_device_creates_two_devices(tmp_path):
    (tmp_path / "tasks.txt").write_text("Open com.example.notes\nOpen com.example.notes\n")
    options = ("--device", "demo", "--device", "demo", "--perception", "tree", "--junit", "ci/junit.xml", "--json")
    process = run_cli("batch", "tasks.txt", *options, cwd=tmp_path)
    tasks = parse_json_output(process)["tasks"]
    assert [(task["device"], task["status"]) for task in tasks] == [("demo 1", "success"), ("demo 2", "success")]
    assert all(Path(task["run_dir"], "report.html").is_file() for task in tasks)
    assert ElementTree.parse(tmp_path / "ci/junit.xml").find("testsuite").get("tests") == "2"


@pytest.fixture
def stored_ledger(tmp_path):
    """A format 1 ledger of tasks a to d that was killed during c, with a truncated last line. Never edit its file."""
    shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "runs")
    return next(tmp_path.glob("runs/*/001/ledger.jsonl"))


def test_format_1_ledger_resumes(run_tasks, start_phone, stored_ledger):
    phone = start_phone(LinkRecorder())
    assert get_task_states(run_tasks(format_link_tasks("abcd"), phone)) == [
        "success",
        "failed_check",
        "cut_off",
        "success",
    ]
    assert phone.display.opened_names == ["d"]
    assert get_task_states(run_tasks(format_link_tasks("a"), phone, mode="retry")) == ["success"]


@pytest.mark.parametrize(
    ("original_text", "replacement", "expected_message"),
    [('"format": 1', '"format": 2', "newer"), ("success", '"', "Line 3")],
)
def test_invalid_ledger_is_rejected_and_left_unmodified(
    run_tasks, stored_ledger, original_text, replacement, expected_message
):
    stored_ledger.write_text(modified_text := stored_ledger.read_text().replace(original_text, replacement))
    with pytest.raises(UsageError, match=expected_message):
        run_tasks(format_link_tasks("abcd"), "demo")
    assert stored_ledger.read_text() == modified_text
