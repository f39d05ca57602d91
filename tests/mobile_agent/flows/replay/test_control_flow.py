"""Blocks, sub-flows and Finally on the virtual phone."""

import threading

import pytest

from mobile_agent.flows.replay import comparisons
from mobile_agent.records.events import StepStarted
from mobile_agent.runtime.user_interaction import UserCallbacks
from tests.support.fake_model_server import FakeModelServer
from tests.support.flow_files import read_flow_steps
from tests.support.runs import FINISH, REPOSITORY_ROOT, make_tap_reply

CLEANUP = '\nFinally:\n    open Chat\n    Type "bye"\n    Tap Send'


def test_branches_and_loops_run_the_right_steps(run_task, phone):
    flow = """
        Set $log to "-"
        open Notes
        For each $title in $titles:
            If $title appears:
                Set $log to "${log}y"
            Otherwise, if $title contains "x":
                Set $log to "${log}x"
            Otherwise:
                Repeat 2 times:
                    Set $log to "${log}n"
        Repeat until "Edit" appears:
            Tap Gift ideas
        Give the answer $log
    """
    result = run_task(phone, flow, variables={"titles": "Travel plans, Tax, Recipes"})
    assert (result.message, result.answer, phone.display.page) == ("", "-yxnn", "notes/note")


@pytest.mark.parametrize(
    ("flow", "line", "message"),
    [
        ('open Lights\nIf "Kitchen" appears:\n  Go home', 2, "cannot be decided"),
        ("open Notes\nIf Pay is enabled:\n  Go home", 2, "cannot be decided"),
        ('open Notes\nRepeat until "Tax" appears, at most 2 times:\n  Set $a to 1', 2, "not ended after 2"),
        ("open Chat\nIf 1 > $n:\n  Set $a to 1\nType $a", 4, "$a has no value"),
        ('Set $a to "x"\nRepeat $a times:\n  Go home', 2, "whole number"),
        ('open Notes\nAssert "New note" is disabled', 2, "is enabled"),
        ('open Notes\nAssert "Gift ideas" is "A hat"', 2, "A scarf"),
        (f'Set $a to "{"a" * 60}b"\nAssert $a matches "(a|aa)+"', 2, "took more than"),
    ],
)
def test_failure_names_its_line(run_task, phone, monkeypatch, flow, line, message):
    monkeypatch.setattr(comparisons, "MATCH_TIMEOUT", 0.05)
    result = run_task(phone, flow, variables={"n": "2"})
    assert (result.exit_code, result.failed_line) == (1, line)
    assert message in result.message


def test_subflow_failure_names_its_file_and_finally_runs(run_task, phone, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/open.txt").write_text('Set $who to "Eve"\nopen Notes\nRun "check.txt"')
    (tmp_path / "lib/check.txt").write_text("\n\nAssert $title")
    (path := tmp_path / "main.txt").write_text(
        '\nRun lib/open.txt with title="Gift ideas"\nAssert $who = "Ann"\nRun lib/open.txt with title=Tax' + CLEANUP
    )
    result = run_task(phone, path, variables={"who": "Ann"})
    assert (result.status, result.failed_file, result.failed_line) == ("failed_check", "lib/check.txt", 3)
    assert "called from line 4 (Run" in result.message
    assert "Failed at line 3 of lib/check.txt" in (result.run_dir / "report.html").read_text(encoding="utf-8")
    assert phone.display.chat.sent == [("Alice", "bye")]


def test_secret_argument_is_typed_and_not_recorded(run_task, phone, tmp_path, monkeypatch):
    monkeypatch.setenv("PIN", "x-4821-y")
    (tmp_path / "send.txt").write_text("open Chat\nType $code\nTap Send")
    (path := tmp_path / "main.txt").write_text("Run send.txt with code=$PIN")
    result = run_task(phone, path, secrets=["PIN@Chat"])
    assert (result.message, phone.display.chat.sent) == ("", [("Alice", "x-4821-y")])
    assert not any(b"4821-y" in file.read_bytes() for file in result.run_dir.rglob("*.*"))


@pytest.mark.parametrize(("cause", "status"), [("cancel", "interrupted"), ("ctrl-c", "interrupted"), ("time", "limit")])
def test_finally_runs_after_a_stop(run_task, phone, cause, status):
    cancel = threading.Event()

    def stop_run(event):
        if isinstance(event, StepStarted) and event.step.intent.startswith("Wait") and cause != "time":
            cancel.set()
            if cause == "ctrl-c":
                cancel.clear()
                if event.step.executed:
                    raise KeyboardInterrupt

    options = {"max_seconds": 1.5} if cause == "time" else {}
    result = run_task(phone, "open Notes\nWait 60 s" + CLEANUP, cancel=cancel, subscribers=(stop_run,), **options)
    assert (result.status, phone.display.chat.sent) == (status, [("Alice", "bye")])


def test_finally_keeps_the_result_but_its_own_failure_fails_the_run(run_task, phone):
    result = run_task(phone, "open Notes\nAssert Gift ideas\nFinally:\n  Go home", expect="Travel plans")
    assert (result.status, result.checked_by) == ("success", ("assertion", "expect"))
    assert run_task(phone, "open Notes\nFinally:\n  Assert Tax").failed_line == 3
    result = run_task(phone, "open Notes\nAssert Rent\nFinally:\n  Assert Tax")
    assert (result.failed_line, "Finally block also failed" in result.message) == (2, True)


def test_each_iteration_asks_for_approval(run_task, phone):
    answers = [True, False]
    flow = "open Shop\nTap Ceramic mug\nRepeat 3 times:\n  Tap Buy now\n  Go back"
    result = run_task(phone, flow, callbacks=UserCallbacks(lambda _: answers.pop(0)))
    assert (result.status, len(phone.display.shop.orders)) == ("declined", 1)


def test_delete_is_a_key_in_a_field_and_a_label_elsewhere(run_task, phone):
    flow = 'open Notes\nTap the New note button\nType "Tea!!!"\nPress Delete\nErase 2 characters\nAssert Title is "Tea"'
    result = run_task(phone, f"{flow}\nTap Save\nPress Delete\nAssert Delete this note?", yes=True)
    assert result.message == ""


def test_repair_keeps_the_blocks_and_no_repair_fails(run_task, create_phone, tmp_path):
    (tmp_path / "send.txt").write_text('If "Message" appears:\n\tType "hi"\n\tTap "Send" 1 time\nGo home\n')
    (path := tmp_path / "main.txt").write_text("open Chat\nRun send.txt")
    with FakeModelServer([make_tap_reply("Go", then=[FINISH])]) as model:
        result = run_task(create_phone(renamed={"Send": "Go"}), path, model, repair=False)
        assert (result.status, model.log, "omit --no-repair" in result.message) == ("failed", [], True)
        result = run_task(create_phone(renamed={"Send": "Go"}), path, model, save_flow=tmp_path / "saved.txt")
    assert [repair.location for repair in result.repairs] == ["3 of send.txt"]
    lines = [line.partition("  #")[0] for line in (tmp_path / "send.repaired.txt").read_text().splitlines()]
    assert (lines[2], lines[3][:13], lines[4]) == ("\tRepeat 1 times:", '\t    Tap "Go"', "Go home")
    assert (tmp_path / "saved.txt").read_text() == "open Chat\nRun send.txt\n"


@pytest.mark.parametrize(
    "step", [f'Install "{REPOSITORY_ROOT}/examples/suite/forms.apk"', "Clear data of Notes"], ids=["install", "clear"]
)
def test_setup_command_from_a_model_needs_approval(run_task, phone, step):
    result = run_task(phone, f"Repeat 1 times:\n  {step}", is_from_user=False)
    assert (result.status, result.actions_executed) == ("needs_person", 0)


def test_crash_in_a_loop_fails_its_line_and_finally_runs(run_task, create_phone):
    phone = create_phone(crash_lab=True)
    result = run_task(phone, "open com.example.crashlab\nRepeat 2 times:\n  Tap Crash" + CLEANUP)
    assert (result.status, result.failed_line, len(result.crashes)) == ("failed", 3, 1)
    assert phone.display.chat.sent == [("Alice", "bye")]


def test_saved_flow_keeps_setup_commands_that_changed_no_pixels(run_task, phone, tmp_path):
    flow = "Clear data of Shop\nGrant location to Shop\nRotate to portrait\nopen Notes\nAssert Gift ideas"
    assert run_task(phone, flow, save_flow=tmp_path / "saved.txt").ok
    expected_steps = ['Clear data of "Shop"', 'Grant "location" to "Shop"', "Rotate to portrait"]
    assert read_flow_steps(tmp_path / "saved.txt")[:3] == expected_steps
