"""What the loop does with Reflection's findings: risky elements, a complete task, and `no_op`."""

import pytest

from controller.concurrency import wait_until
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, GIVE_UP, make_tap_reply, read_steps, run_task_on_phone, start_small_phone

OPEN_NOTES = {"action": "open_app", "app": "Notes"}
CORRECT, NO_OP = {"outcome": "correct"}, {"outcome": "no_op", "reason": "it shows an error"}


def report_risk(label, kind):
    return lambda request: CORRECT | {"risky": {e.number: kind for e in request.elements if e.text == label}}


@pytest.mark.parametrize(("kind", "expected_kind"), [("pay", "pay"), ("delete", "delete"), ("other", "flagged")])
def test_element_that_reflection_reports_needs_approval(tmp_path, kind, expected_kind):
    script = [OPEN_NOTES, make_tap_reply("Gift ideas"), FINISH]
    with start_small_phone() as phone, FakeModelServer(script, reflection=report_risk("Gift ideas", kind)) as model:
        result = run_task_on_phone(phone, "Open a note", tmp_path, model)
        assert (result.status, phone.display.taps) == ("needs_person", [])
    with start_small_phone() as phone, FakeModelServer(script, reflection=report_risk("Gift ideas", kind)) as model:
        result = run_task_on_phone(phone, "Open a note", tmp_path, model, approve=[expected_kind])
    assert read_steps(result)[1].approved == expected_kind


def test_report_does_not_apply_to_other_elements(tmp_path):
    script = [OPEN_NOTES, make_tap_reply("Travel plans"), FINISH]
    with start_small_phone() as phone, FakeModelServer(script, reflection=report_risk("Gift ideas", "pay")) as model:
        assert run_task_on_phone(phone, "Open a note", tmp_path, model).ok


def test_first_screen_is_checked_for_risks_in_parallel_with_decision(tmp_path):
    script, risk_check = [make_tap_reply("Gift ideas")], report_risk("Gift ideas", "pay")
    with start_small_phone() as phone, FakeModelServer(script, risk_check=risk_check, delay=0.3) as model:
        phone.display.launch_app("com.example.notes")
        result = run_task_on_phone(phone, "Open a note", tmp_path, model)
    assert (result.status, phone.display.taps) == ("needs_person", [])
    assert model.get_requests("risk_check")[0].overlaps(model.get_requests("decision")[0])


def test_requested_message_is_sent_although_reflection_calls_it_irreversible(tmp_path):
    script = [{"action": "type", "text": "hi"}, make_tap_reply("Send"), FINISH]
    with start_small_phone() as phone, FakeModelServer(script, reflection=report_risk("Send", "other")) as model:
        phone.display.launch_app("com.example.chat")
        assert run_task_on_phone(phone, "Say hi", tmp_path, model).ok
    assert phone.display.chat.sent == [("Alice", "hi")]


@pytest.mark.parametrize(
    ("findings", "answer", "expected_check_count"),
    [
        ({"complete": True}, "", 0),
        ({"complete": True, "answer": "Gift ideas"}, "It is Gift ideas.", 0),
        ({"complete": True, "answer": "Gift ideas"}, "It is Travel plans.", 1),
        ({"complete": False}, "", 1),
        ({"complete": "false"}, "", 1),
    ],
)
def test_finish_needs_no_further_call_only_if_reflection_agrees(tmp_path, findings, answer, expected_check_count):
    script = [OPEN_NOTES, FINISH | {"answer": answer}]
    with start_small_phone() as phone, FakeModelServer(script, reflection=[CORRECT | findings]) as model:
        result = run_task_on_phone(phone, "Name a note", tmp_path, model)
    assert (result.status, result.checked_by) == ("success", ("reflection",))
    assert len(model.get_requests("finish_check")) == expected_check_count


def test_finding_of_a_complete_task_does_not_cover_a_later_action(tmp_path):
    script = [OPEN_NOTES, make_tap_reply("Gift ideas", then=[FINISH])]
    with start_small_phone() as phone, FakeModelServer(script, reflection=[CORRECT | {"complete": True}]) as model:
        assert run_task_on_phone(phone, "Open Notes", tmp_path, model).ok
    (finish_check,) = model.get_requests("finish_check")
    assert '"Travel plans"' in finish_check.user.partition("Before step 2")[2].splitlines()[0]


def test_finding_of_a_complete_task_does_not_cover_a_changed_screen(tmp_path):
    def leave_app_and_finish(request):
        with phone.lock:
            phone.display.launch_app("com.example.chat")
        return FINISH

    script, reflection = [OPEN_NOTES, leave_app_and_finish], [CORRECT | {"complete": True}]
    with start_small_phone() as phone, FakeModelServer(script, reflection=reflection, delay={"decision": 1}) as model:
        run_task_on_phone(phone, "Open Notes", tmp_path, model)
    assert len(model.get_requests("finish_check")) == 1


@pytest.mark.parametrize(
    ("next_reply", "expected_actions"),
    [
        (make_tap_reply("Gift ideas"), ["open_app", "tap", "finish"]),
        (make_tap_reply("Gift ideas", ends_subgoal=True), ["open_app", "finish"]),
        ({"action": "open_app", "app": "Chat"}, ["open_app", "finish"]),
        (FINISH, ["open_app", "finish"]),
    ],
)
def test_decision_after_a_no_op_is_executed_only_if_it_stays_on_the_page(tmp_path, next_reply, expected_actions):
    with (
        start_small_phone() as phone,
        FakeModelServer([OPEN_NOTES, next_reply, GIVE_UP], reflection=[NO_OP, CORRECT]) as model,
    ):
        result = run_task_on_phone(phone, "Open a note", tmp_path, model)
    assert [step.action["action"] for step in read_steps(result)] == expected_actions
    assert result.status == "gave_up" and "it shows an error" in model.get_requests("decision")[2].user


def test_reflection_is_told_each_action_of_a_chain_and_planning_the_latest_decision(tmp_path):
    chain = OPEN_NOTES | {"ends_subgoal": True, "then": [{"action": "tap", "label": "Gift ideas"}]}
    go_back = {"action": "press", "key": "back", "intent": "Return to the list"}
    with start_small_phone() as phone, FakeModelServer([chain, go_back, FINISH], delay={"decision": 0.2}) as model:
        run_task_on_phone(phone, "Look at a note", tmp_path, model)
    assert '2. tap "Gift ideas" on the page "Notes"' in model.get_requests("reflection")[0].user
    assert "Return to the list (press)" in model.get_requests("planning")[1].user


def test_message_that_comes_and_goes_during_the_model_call_reaches_the_finish_check(tmp_path):
    def show_toast_and_finish(request):
        for set_toast in (lambda: phone.display._system.show_toast("Sync failed"), hide_toast):
            with phone.lock:
                set_toast()
            capture_count = len(phone.events("capture"))
            assert wait_until(lambda count=capture_count: len(phone.events("capture")) > count + 1, 20)
        return FINISH

    def hide_toast():
        phone.display._system.toast_end_time = 0

    script, reflection = [OPEN_NOTES, show_toast_and_finish], [CORRECT | {"complete": True}]
    with start_small_phone() as phone, FakeModelServer(script, reflection=reflection) as model:
        run_task_on_phone(phone, "Sync the notes", tmp_path, model, perception="vision")
    assert "Sync failed" in model.get_requests("finish_check")[0].user
