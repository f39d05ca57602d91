"""Crashes during flows and agent runs, and the app log of a failed run."""

import pytest

from controller.concurrency import wait_until
from mobile_agent.records.events import StepStarted
from mobile_agent.records.run_directory import read_run
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.fake_model_server import FakeModelServer
from tests.support.phones import adb_server  # noqa: F401
from tests.support.runs import FINISH, GIVE_UP, make_tap_reply, run_task_on_phone

PACKAGE = "com.example.crashlab"
TRACE = "java.lang.Error: late\n\tat a.B.c(B.kt:1)"


@pytest.fixture
def phone(adb_server):  # noqa: F811
    with VirtualPhone(Handset((540, 1170), crash_lab=True, anr_timeout=0.3), server=adb_server) as phone:
        phone.display.launch_app(PACKAGE)
        yield phone


def call_at_step(step_number, function):
    """Return the subscribers that call `function` when the step `step_number` starts."""
    return (lambda event: isinstance(event, StepStarted) and event.step.number == step_number and function(),)


@pytest.mark.parametrize(
    ("button", "kind", "expected_frame"),
    [("Crash", "exception", "onCrashClick"), ("Native crash", "native", "read_null_pointer")],
)
def test_crash_fails_its_step_with_the_stack_trace(phone, tmp_path, button, kind, expected_frame):
    result = run_task_on_phone(phone, f'Tap "Add one"\nTap "{button}"\nopen Notes', tmp_path)
    assert (result.status, result.failed_line) == ("failed", 2)
    assert [(crash.app, crash.kind, crash.step) for crash in result.crashes] == [(PACKAGE, kind, 2)]
    assert read_run(result.run_dir).result.crashes == result.crashes
    texts = [(result.run_dir / name).read_text() for name in ("crash-1.txt", "report.html")]
    assert all(expected_frame in text for text in (result.message, *texts))
    assert "The count is now 1" in (result.run_dir / f"logcat-{PACKAGE}.txt").read_text()
    assert "com.example.notes" not in phone.events("launch")
    assert wait_until(lambda: not phone.log_readers, 20)


def test_anr_ends_a_wait(phone, tmp_path):
    result = run_task_on_phone(phone, 'Tap "Hang"\nWait for "Finished"', tmp_path)
    assert (result.status, result.crashes[0].kind) == ("failed", "anr")
    assert "stopped responding" in result.message and "onHangClick" in result.message
    assert "showed" not in result.message  # the wait did not time out


def test_crash_after_the_last_step_is_no_success(phone, tmp_path):
    subscribers = call_at_step(2, lambda: phone.display.device_log.report_exception(PACKAGE, TRACE))
    result = run_task_on_phone(phone, 'Tap "Add one"\nAssert "Count: 1"', tmp_path, subscribers=subscribers)
    assert (result.status, result.answer) == ("failed", None)
    assert "java.lang.Error: late" in result.message


def test_earlier_crashes_and_those_of_unused_apps_are_ignored(phone, tmp_path):
    log = phone.display.device_log
    log.report_exception("com.example.notes", TRACE)
    subscribers = call_at_step(2, lambda: [log.report_exception(app, TRACE) for app in (PACKAGE, "com.example.chat")])
    result = run_task_on_phone(phone, 'open Notes\nTap "Gift ideas"', tmp_path, subscribers=subscribers)
    assert (result.status, result.crashes) == ("success", ())
    assert not list(result.run_dir.glob("*.txt"))


def test_steps_of_a_healthy_run_do_not_query_the_log(phone, tmp_path):
    assert run_task_on_phone(phone, 'Tap "Add one"\n' * 3, tmp_path).ok
    assert sum(command.startswith("logcat") for command in phone.events("command")) == 2  # the stream and the end


def test_failed_run_keeps_a_bounded_and_masked_log_of_its_app_only(phone, tmp_path, monkeypatch):
    def write_logs():
        for index in range(2500):
            phone.display.crash_lab.write_log(f"line {index}")
        phone.display.chat.write_log("private message")
        phone.display.crash_lab.write_log("token=swordfish-8731")
        phone.display.device_log.report_exception(PACKAGE, "java.lang.Error: bad swordfish-8731")

    monkeypatch.setenv("CODE", "swordfish-8731")
    result = run_task_on_phone(
        phone, 'Tap "Add one"', tmp_path, secrets=["CODE"], subscribers=call_at_step(1, write_logs)
    )
    (log_path,) = result.run_dir.glob("logcat-*.txt")
    log_text = log_path.read_text()
    assert "token=$CODE" in log_text and "private" not in log_text
    assert len(log_text.splitlines()) == 2000
    assert not [path for path in result.run_dir.glob("*.*") if b"swordfish" in path.read_bytes()]


def test_flow_does_not_repair_a_crash(phone, tmp_path):
    with FakeModelServer([FINISH]) as model:
        result = run_task_on_phone(phone, 'Tap "Crash"\nTap "Add one"', tmp_path, model)
    assert (result.status, result.model_calls) == ("failed", 0)


@pytest.mark.parametrize(
    ("later_replies", "expected_status"),
    [([GIVE_UP], "gave_up"), ([FINISH], "failed"), ([{"action": "open_app", "app": PACKAGE}, FINISH], "success")],
)
def test_agent_is_told_and_succeeds_only_by_continuing(phone, tmp_path, later_replies, expected_status):
    with FakeModelServer([make_tap_reply("Crash", then=[FINISH]), *later_replies]) as model:
        result = run_task_on_phone(phone, "Try the buttons of this app", tmp_path, model)
    first_prompt, second_prompt = (request.text for request in model.get_requests("decision")[:2])
    assert f"{PACKAGE} crashed: java.lang.IllegalStateException" in second_prompt
    assert "install_app" not in first_prompt and "clear_app_data" not in first_prompt
    assert (result.status, len(result.crashes)) == (expected_status, 1)
    assert result.ok or "onCrashClick" in result.message
