"""End-to-end tests of the agent loop, through real adb and the real model SDKs."""

import pytest

from controller.concurrency import wait_until
from mobile_agent.records.run_directory import read_run
from mobile_agent.virtual.phone import Conditions, VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from perception.perceiver import Perceiver
from tests.support.fake_model_server import NO_RESPONSE, FakeModelServer
from tests.support.runs import FINISH, GIVE_UP, make_tap_reply, read_steps, run_task_on_phone, start_small_phone

OPEN_NOTES, OPEN_CHAT = {"action": "open_app", "app": "Notes"}, {"action": "open_app", "app": "Chat"}
CORRECT_VERDICT, WRONG_PAGE_VERDICT = (
    {"outcome": "correct", "reason": "fine"},
    {"outcome": "wrong_page", "reason": "another note"},
)
TAP_EMPTY_AREA = {"action": "tap", "point": [5, 700]}


@pytest.fixture(params=["openai", "dashscope"])
def task_runner(request, tmp_path):
    """A function that runs a task through the parametrized provider."""

    def run_task(phone, model, instruction="Do the task", **options):
        return run_task_on_phone(
            phone, instruction, tmp_path, model, provider=request.param, coordinates="1000", **options
        )

    return run_task


def make_copy_note_script():
    def type_from_memory(request):
        memory_entry = request.user.split("Memory:\n- ")[1].splitlines()[0].strip('"')
        return {"action": "type", "text": memory_entry}

    def save_note_and_open_chat(request):
        return OPEN_CHAT | {"notes": [request.find_element("Milk").text], "ends_subgoal": True}

    return [
        OPEN_NOTES,
        make_tap_reply("Shopping list"),
        save_note_and_open_chat,
        type_from_memory,
        make_tap_reply("Send"),
        FINISH,
    ]


def test_memory_persists_across_apps_while_reflection_overlaps_the_next_decision(task_runner):
    with start_small_phone() as phone, FakeModelServer(make_copy_note_script(), delay=0.4) as model:
        result = task_runner(phone, model, "把购物清单发给 Alice", add_info="Alice likes it short")
    assert (result.status, result.checked_by) == ("success", ("reflection",))
    assert phone.display.chat.sent == [("Alice", phone.display.notes.notes["Shopping list"])]
    assert [step.outcome for step in read_steps(result)] == ["correct"] * 5 + [None]
    request_pairs = zip(model.get_requests("reflection"), model.get_requests("decision")[1:], strict=True)
    assert all(reflection.overlaps(decision) for reflection, decision in request_pairs)
    assert len(model.get_requests("planning")) == 2
    assert all("Alice likes it short" in request.text and "把购物清单" in request.text for request in model.log)
    assert len(read_run(result.run_dir).calls) == len(model.log) == result.model_calls


def test_wrong_page_is_undone_and_the_concurrent_decision_and_its_notes_are_discarded(task_runner):
    def choose_action(request):
        if request.find_element("Edit"):
            return (
                FINISH
                if request.find_element("Milk")
                else {"action": "press", "key": "home", "notes": ["a wrong fact"]}
            )
        return make_tap_reply("Shopping list" if "another note" in request.user else "Travel plans")(request)

    with (
        start_small_phone() as phone,
        FakeModelServer(choose_action, reflection=[WRONG_PAGE_VERDICT, CORRECT_VERDICT]) as model,
    ):
        phone.display.launch_app("com.example.notes")
        result = task_runner(phone, model)
    assert [(step.summary, step.outcome) for step in read_steps(result)[:3]] == [
        ('tap "Travel plans"', "wrong_page"),
        ('press key="back"', None),
        ('tap "Shopping list"', "correct"),
    ]
    assert result.ok
    assert not any("a wrong fact" in request.text for request in model.log)
    saved_run = read_run(result.run_dir)
    replies = {call.decision_id: call.reply for call in saved_run.calls if call.agent == "decision"}
    first_tap, back, second_tap, finish = (step.decision_id for step in saved_run.steps)
    assert back is None
    assert ['"tap"' in replies.pop(decision_id) for decision_id in (first_tap, second_tap, finish)] == [1, 1, 0]
    assert ["a wrong fact" in reply for reply in replies.values()] == [True]


def test_request_in_flight_at_the_end_of_the_run_is_recorded_as_cancelled(task_runner):
    def finish_after_planning_request(request):
        assert wait_until(lambda: model.get_requests("planning"), 30)
        return FINISH

    with start_small_phone() as phone, FakeModelServer(finish_after_planning_request, planning=[NO_RESPONSE]) as model:
        result = task_runner(phone, model)
    calls = read_run(result.run_dir).calls
    assert result.ok and len(calls) == len(model.log) == result.model_calls
    assert [(call.agent, bool(call.error)) for call in calls if call.cancelled] == [("planning", True)]


def test_back_is_not_pressed_after_typing(tmp_path):
    with (
        start_small_phone() as phone,
        FakeModelServer([{"action": "type", "text": "hi"}, GIVE_UP], reflection=[WRONG_PAGE_VERDICT]) as model,
    ):
        phone.display.launch_app("com.example.chat")
        result = run_task_on_phone(phone, "Say hi", tmp_path, model)
    assert [step.action["action"] for step in read_steps(result)] == ["type", "finish"]
    assert (result.status, result.exit_code, result.message) == ("gave_up", 1, "It cannot be done.")


def test_no_op_makes_no_reflection_call(task_runner):
    with start_small_phone() as phone, FakeModelServer([TAP_EMPTY_AREA, GIVE_UP]) as model:
        result = task_runner(phone, model)
    assert read_steps(result)[0].outcome == "no_op"
    assert model.get_requests("reflection") == []
    assert "did not change" in model.get_requests("decision")[1].user


def test_delayed_send_is_not_repeated_and_its_verdict_is_revised(task_runner):
    def send_until_visible(request):
        return make_tap_reply("Send")(request) if "editable" in request.find_element("hello").states else FINISH

    with (
        start_small_phone(slow_send=3) as phone,
        FakeModelServer([{"action": "type", "text": "hello"}, send_until_visible]) as model,
    ):
        phone.display.launch_app("com.example.chat")
        result = task_runner(phone, model)
    assert phone.display.chat.sent == [("Alice", "hello")]
    assert [step.outcome for step in read_steps(result)] == ["correct", "correct", None]


@pytest.mark.parametrize(
    ("instruction", "expected_count"),
    [("Say hello", 1), ("Say hello, but don't send it twice", 1), ("把 hello 发两遍", 2)],
)
def test_sent_message_is_repeated_only_if_the_instruction_requests_it(tmp_path, instruction, expected_count):
    type_and_send = {"action": "type", "text": "hello", "then": [{"action": "tap", "label": "Send"}]}
    with start_small_phone() as phone, FakeModelServer([type_and_send, type_and_send, GIVE_UP]) as model:
        phone.display.launch_app("com.example.chat")
        run_task_on_phone(phone, instruction, tmp_path, model)
    assert phone.display.chat.sent == [("Alice", "hello")] * expected_count


def test_six_consecutive_failed_steps_end_as_stuck(tmp_path):
    with start_small_phone() as phone, FakeModelServer([{"action": "type", "text": "hi"}]) as model:
        result = run_task_on_phone(phone, "Say hi", tmp_path, model)
    assert (result.status, result.steps) == ("stuck", 6)


@pytest.mark.parametrize(
    ("switch", "expected_agents", "section"),
    [
        ("reflection_switch", {"planning", "decision"}, "correct"),
        ("planning_switch", {"reflection", "finish_check", "decision"}, "Plan ("),
        ("memory_switch", {"planning", "reflection", "finish_check", "decision"}, "Memory"),
    ],
)
def test_each_switch_removes_its_calls_and_its_prompt_section(task_runner, switch, expected_agents, section):
    prompts = {}
    for is_enabled in (True, False):
        with (
            start_small_phone() as phone,
            FakeModelServer([OPEN_NOTES | {"notes": ["a fact"]}, OPEN_CHAT, FINISH]) as model,
        ):
            assert task_runner(phone, model, **{switch: is_enabled}).ok
        prompts[is_enabled] = model.get_requests("decision")[-1].user
    assert {request.agent for request in model.log} == expected_agents
    assert section in prompts[True]
    assert section not in prompts[False]


def test_step_limit_ends_the_run(task_runner):
    with start_small_phone() as phone, FakeModelServer([OPEN_NOTES, OPEN_CHAT, OPEN_NOTES]) as model:
        result = task_runner(phone, model, max_steps=2)
    assert (result.status, result.steps, phone.display.page) == ("limit", 2, "chat/conversation")


def test_token_and_time_limits_end_the_run(tmp_path):
    with start_small_phone() as phone, FakeModelServer([{"action": "wait", "seconds": 100}], usage=(600, 10)) as model:
        assert "tokens" in run_task_on_phone(phone, "Wait", tmp_path, model, max_tokens=1000).message
        assert "--max-seconds" in run_task_on_phone(phone, "Wait", tmp_path, model, max_seconds=0.5).message


def test_cycle_produces_a_warning_and_then_ends_as_stuck(task_runner):
    def choose_action(request):
        return (
            {"action": "press", "key": "back"}
            if request.find_element("Edit")
            else make_tap_reply("Travel plans")(request)
        )

    with start_small_phone() as phone, FakeModelServer(choose_action) as model:
        phone.display.launch_app("com.example.notes")
        result = task_runner(phone, model)
    assert (result.status, result.steps, result.exit_code) == ("stuck", 6, 1)
    assert "circle" in model.get_requests("decision")[4].user


def test_chain_has_one_reflection_call_that_precedes_its_send(tmp_path):
    chain = OPEN_CHAT | {"then": [{"action": "type", "text": "hi"}, {"action": "tap", "label": "Send"}, FINISH]}
    with start_small_phone() as phone, FakeModelServer([chain], delay={"reflection": 0.3}) as model:
        result = run_task_on_phone(phone, "Say hi", tmp_path, model)
    (reflection,) = model.get_requests("reflection")
    assert (result.status, len(model.get_requests("decision"))) == ("success", 1)
    assert phone.display.chat.sent == [("Alice", "hi")]
    assert read_steps(result)[2].started > reflection.ended


def test_chained_send_is_skipped_after_a_wrong_page_verdict(tmp_path):
    chain = OPEN_CHAT | {"then": [{"action": "type", "text": "hi"}, {"action": "tap", "label": "Send"}]}
    with start_small_phone() as phone, FakeModelServer([chain, GIVE_UP], reflection=[WRONG_PAGE_VERDICT]) as model:
        run_task_on_phone(phone, "Say hi to Bob", tmp_path, model)
    assert phone.display.chat.sent == []


def test_failed_long_chain_counts_as_one_failure(tmp_path):
    chain = {"action": "open_app", "app": "Calculator", "then": [{"action": "tap", "label": key} for key in "123456"]}
    with (
        start_small_phone() as phone,
        FakeModelServer([chain, chain, FINISH], reflection=[WRONG_PAGE_VERDICT]) as model,
    ):
        result = run_task_on_phone(phone, "Add them up", tmp_path, model, max_steps=7)
    assert [step.outcome for step in read_steps(result)[:7]] == [None] * 6 + ["wrong_page"]
    assert result.status != "stuck"


def test_chain_stops_at_a_missing_label(tmp_path):
    chain = OPEN_NOTES | {
        "then": [{"action": "tap", "label": "No such note"}, {"action": "tap", "label": "Gift ideas"}]
    }
    with start_small_phone() as phone, FakeModelServer([chain, GIVE_UP]) as model:
        run_task_on_phone(phone, "Open a note", tmp_path, model)
    assert phone.display.taps == []
    assert "No such note" in model.get_requests("decision")[1].user


@pytest.mark.parametrize("chained_action", [{"action": "tap", "label": "Account"}, {"action": "press", "key": "back"}])
def test_chain_stops_at_an_unexpected_overlay(tmp_path, chained_action):
    chain = {"action": "open_app", "app": "Shop", "then": [chained_action]}
    with start_small_phone(coupon=True) as phone, FakeModelServer([chain, GIVE_UP]) as model:
        result = run_task_on_phone(phone, "Look at my account", tmp_path, model, perception="vision")
    assert [step.action["action"] for step in read_steps(result)] == ["open_app", "finish"]
    assert "A pop-up is in the way" in model.get_requests("decision")[1].user


@pytest.mark.parametrize("perception", ["tree", "vision"])
def test_set_switch_taps_only_if_the_state_differs(tmp_path, perception):
    switch_actions = [
        {"action": "set_switch", "label": row, "on": False} for row in ("Airplane mode", "Wi-Fi", "Wi-Fi")
    ]
    chain = {
        "action": "open_app",
        "app": "Settings",
        "then": [{"action": "tap", "label": "Network & internet"}, *switch_actions],
    }
    with start_small_phone() as phone, FakeModelServer([chain, FINISH]) as model:
        result = run_task_on_phone(phone, "Turn both off", tmp_path, model, perception=perception)
    switches = phone.display.settings.switches
    assert (switches["Airplane mode"], switches["Wi-Fi"], len(phone.display.taps)) == (False, False, 2)
    assert [step.result for step in read_steps(result)[2:5]] == [
        "It is off already.",
        "It is now off.",
        "It is off already.",
    ]


def test_set_switch_does_not_tap_a_row_without_a_switch(tmp_path):
    script = [OPEN_NOTES, {"action": "set_switch", "label": "Gift ideas", "on": True}, GIVE_UP]
    with start_small_phone() as phone, FakeModelServer(script) as model:
        run_task_on_phone(phone, "Turn it on", tmp_path, model)
    assert phone.display.taps == []
    assert "no switch there" in model.get_requests("decision")[2].user


class ToastHandset(Handset):
    """Responds to a tap with a toast that is visible only in the next capture."""

    def tap(self, x, y):
        self._system.show_toast("Network error")

    def render_screen(self):
        image = super().render_screen()
        self._system.toast_end_time = 0
        return image


def test_transient_toast_is_reported_to_decision_with_the_no_op(tmp_path):
    with VirtualPhone(ToastHandset((540, 1170))) as phone, FakeModelServer([TAP_EMPTY_AREA, GIVE_UP]) as model:
        result = run_task_on_phone(phone, "Refresh", tmp_path, model, perception="vision")
    assert read_steps(result)[0].outcome == "no_op"
    assert 'For a moment it showed: ["Network error"]' in model.get_requests("decision")[1].user


def test_rejected_completion_is_retried_and_then_ends_as_failed_check(tmp_path):
    rejection_verdict = {"outcome": "no_op", "reason": "nothing was sent"}
    with start_small_phone() as phone, FakeModelServer([FINISH], finish_check=[rejection_verdict]) as model:
        result = run_task_on_phone(phone, "Say hi", tmp_path, model)
    assert (result.status, len(model.get_requests("finish_check"))) == ("failed_check", 3)
    assert "nothing was sent" in model.get_requests("decision")[1].user


def test_expect_is_checked_on_the_screen_and_not_in_the_answer(tmp_path):
    with (
        start_small_phone() as phone,
        FakeModelServer([FINISH | {"answer": "Gift ideas"}, OPEN_NOTES, FINISH]) as model,
    ):
        result = run_task_on_phone(phone, "Open Notes", tmp_path, model, expect="Gift ideas")
    assert [step.executed for step in read_steps(result)] == [False, True, True]
    assert result.checked_by == ("reflection", "expect")


@pytest.mark.parametrize("perception", ["tree", "vision"])
def test_unsent_draft_does_not_satisfy_expect(tmp_path, perception):
    script = [{"action": "type", "text": "See you soon"}, FINISH, make_tap_reply("Send"), FINISH]
    with start_small_phone() as phone, FakeModelServer(script) as model:
        phone.display.launch_app("com.example.chat")
        assert run_task_on_phone(phone, "Say so", tmp_path, model, expect="See you soon", perception=perception).ok
    assert phone.display.chat.sent == [("Alice", "See you soon")]


def test_unverified_success_has_empty_checked_by(tmp_path):
    with start_small_phone() as phone, FakeModelServer([FINISH]) as model:
        result = run_task_on_phone(phone, "Do nothing", tmp_path, model, reflection_switch=False)
    assert (result.status, result.checked_by) == ("success", ())


def test_decision_is_requested_only_after_the_page_is_stable_and_loaded(tmp_path):
    with (
        start_small_phone(slide=0.5, late=1.0, late_style="blank") as phone,
        FakeModelServer([OPEN_NOTES, FINISH]) as model,
    ):
        assert run_task_on_phone(phone, "Open Notes", tmp_path, model).ok
    assert model.get_requests("decision")[1].find_element("Gift ideas")


def test_tap_is_not_repeated_after_a_disconnect(tmp_path):
    with (
        start_small_phone(Conditions(drop_on="input tap")) as phone,
        FakeModelServer([OPEN_NOTES, make_tap_reply("Gift ideas"), FINISH]) as model,
    ):
        assert run_task_on_phone(phone, "Open a note", tmp_path, model).ok
    assert len(phone.display.taps) == 1


def test_keyboard_keys_are_omitted_from_the_element_list(tmp_path):
    with start_small_phone() as phone, FakeModelServer([OPEN_CHAT, FINISH]) as model:
        run_task_on_phone(phone, "Open Chat", tmp_path, model, perception="vision")
    texts = [element.text for element in model.get_requests("decision")[1].elements]
    assert "Send" in texts
    assert not {*texts} & {*"qwertyasdfghzxcvb"}


def test_typing_without_focus_is_rejected_and_reported_to_decision(tmp_path):
    with start_small_phone() as phone, FakeModelServer([{"action": "type", "text": "hi"}, GIVE_UP]) as model:
        run_task_on_phone(phone, "Say hi", tmp_path, model)
    assert phone.events("text") == []
    assert "No field has the focus" in model.get_requests("decision")[1].user


def test_app_with_an_unrelated_package_name_opens_by_its_launcher_label(tmp_path):
    with start_small_phone() as phone:
        lights = phone.display.lights
        with FakeModelServer([{"action": "open_app", "app": lights.label}, FINISH]) as model:
            assert run_task_on_phone(phone, "Open it", tmp_path, model).ok
    assert phone.display.foreground_activity.startswith(lights.package)


@pytest.mark.parametrize("first_reply", [OPEN_NOTES, {"action": "tap", "label": "Notes"}])
def test_first_decision_on_the_home_screen_does_not_wait_for_ocr(tmp_path, monkeypatch, first_reply):
    load_models = Perceiver.load_models

    def load_models_after_first_decision(perceiver):
        assert wait_until(lambda: model.get_requests("decision"), 30)
        return load_models(perceiver)

    monkeypatch.setattr(Perceiver, "load_models", load_models_after_first_decision)
    with start_small_phone() as phone, FakeModelServer([first_reply, FINISH]) as model:
        assert run_task_on_phone(phone, "Open Notes", tmp_path, model, perception="auto").ok
    first_request, second_request = model.get_requests("decision")
    assert first_request.images and not first_request.elements and second_request.find_element("Gift ideas")
