"""Replay of plain steps on the virtual phone, through real adb."""

import pytest

from mobile_agent.flows.replay import flow_screen
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, REPOSITORY_ROOT, make_tap_reply, read_steps

COPY_NOTE_PATH = REPOSITORY_ROOT / "examples" / "copy-note.txt"


def test_read_value_is_typed_verbatim_without_expanding_its_dollar_sign(run_task, phone):
    text = phone.display.notes.notes["Shopping list"] = 'Tea for $content,\n\n"two"  买茶'
    result = run_task(phone, COPY_NOTE_PATH)
    assert (result.status, result.answer, result.model_calls, result.checked_by) == ("success", text, 0, ())
    assert phone.display.chat.sent == [("Alice", text)]


def test_note_is_copied_with_vision_only(run_task, create_phone):
    phone = create_phone(size=(720, 1560))
    text = phone.display.notes.notes["Shopping list"] = (
        "Rice, green tea, six apples and a bottle of olive oil for Sunday"
    )
    assert run_task(phone, COPY_NOTE_PATH, perception="vision").ok
    assert phone.display.chat.sent == [("Alice", text)]


def test_chinese_clauses_scroll_to_the_target_and_read_with_vision_only(run_task, create_phone):
    phone = create_phone(size=(720, 1560))
    phone.display.settings.facts["Android version"] = "15"
    result = run_task(phone, "打开设置，进入关于手机，查看Android版本", perception="vision")
    assert (result.status, result.answer) == ("success", "15")


def test_only_a_read_requests_the_ui_tree_when_dumps_are_slow(run_task, phone):
    text = phone.display.notes.notes["Gift ideas"] = "Two  spaces, which pixels do not keep"
    phone.conditions.dump_seconds = 1.2
    round_trips = "Tap Travel plans\nGo back\n" * 3
    flow = f"open Notes\nWait 1 s\n{round_trips}Tap Gift ideas\nGet content of Gift ideas"
    assert run_task(phone, flow, perception="auto").answer == text
    assert len(phone.events("dump")) == 2


def test_app_opens_by_launcher_label_and_final_assertion_sets_checked_by(run_task, phone):
    result = run_task(phone, "open Weather, Tap $city, Read Humidity, Assert Cloudy", variables={"city": "Paris"})
    assert (result.status, result.answer, result.checked_by) == ("success", "64%", ("assertion",))


def test_assertion_before_the_last_action_does_not_set_checked_by(run_task, phone):
    assert run_task(phone, "open Notes\nAssert Travel plans\nGo home").checked_by == ()


def test_failed_assertion_is_not_delegated_to_the_agents(run_task, phone):
    with FakeModelServer([FINISH]) as model:
        result = run_task(phone, "open Notes\nAssert Tax return", model)
    assert (result.status, model.log) == ("failed_check", [])
    assert all(
        fragment in result.message for fragment in ("line 2", '"Tax return" is not on the screen', '"Travel plans"')
    )


@pytest.mark.parametrize(
    ("instruction", "expected_fragments"),
    [
        ("open Chat\nType a greeting for Tom", ("line 2", "a greeting for Tom", "--model")),
        ("open Settings and turn on Wi-Fi", ("--model",)),
        ("打开微信给张三发消息", ("--model",)),
        ("open Notes\nAssert the error is gone", ("line 2", "Check:")),
        ("打开设置，关闭蓝牙", ("关闭蓝牙", "--model")),
        ("open Chat\nType $text", ("$text", "--var text=")),
        ("open Notes\nTap $x\nRead Model as $x", ("$x", "line 2")),
        ("open Notes\nPress Ctrl+S", ("line 2", "hotkey")),
    ],
)
def test_invalid_flow_is_rejected_before_the_first_action(run_task, phone, instruction, expected_fragments):
    result = run_task(phone, instruction)
    assert (result.exit_code, result.steps) == (2, 0)
    assert all(fragment in result.message for fragment in expected_fragments)


def test_duplicate_label_requires_a_neighbor(run_task, phone):
    shop = phone.display.shop
    first_product, second_product = shop.cart[:] = shop.products[:2]
    result = run_task(phone, "open Shop, Tap Cart, Tap Remove", yes=True)
    assert (result.exit_code, len(shop.cart)) == (1, 2)
    assert "2 times" in result.message
    assert run_task(phone, f'Tap Remove next to "{second_product.name}"', yes=True).ok
    assert shop.cart == [first_product]


def test_tap_without_effect_is_marked_no_op_and_fails(run_task, phone):
    phone.conditions.lost_tap_rate = 1
    result = run_task(phone, "open Notes\nTap Travel plans\nGo home")
    assert (result.exit_code, [step.outcome for step in read_steps(result)]) == (1, [None, "no_op", None])


def test_video_playback_is_not_detected_as_the_effect_of_a_dropped_tap(run_task, phone):
    phone.conditions.lost_tap_rate = 1
    assert "no effect" in run_task(phone, "open Videos\nTap Like").message


def test_slow_send_is_awaited_and_not_repeated(run_task, create_phone):
    phone = create_phone(slow_send=2)
    result = run_task(phone, 'open Chat\nType "hi"\nTap Send')
    assert (result.status, read_steps(result)[-1].changed) == ("success", True)
    assert phone.display.chat.sent == [("Alice", "hi")]


def test_send_without_visible_effect_is_not_retried_by_the_agents(run_task, create_phone, monkeypatch):
    monkeypatch.setattr(flow_screen, "SEND_EFFECT_TIMEOUT", 0)
    phone = create_phone(slow_send=600)
    with FakeModelServer([make_tap_reply("Send")]) as model:
        result = run_task(phone, 'open Chat\nType "hi"\nTap Send', model)
    assert (result.status, model.log, len(phone.display.chat.sent)) == ("failed", [], 1)


def test_goal_step_is_delegated_with_the_whole_instruction(run_task, phone):
    with FakeModelServer([{"action": "type", "text": "Hello, Tom!", "then": [FINISH]}]) as model:
        result = run_task(phone, "1. open Chat\n2. Type a greeting for Tom\n3. Tap Send", model)
    assert (result.status, phone.display.chat.sent) == ("success", [("Alice", "Hello, Tom!")])
    (decision,) = model.get_requests("decision")
    assert "3. Tap Send" in decision.text


def test_goal_assigns_a_variable(run_task, phone):
    with FakeModelServer([FINISH | {"answer": "six"}]) as model:
        result = run_task(phone, "open Notes\nCount the notes as $n\nopen Chat\nType $n\nTap Send", model)
    assert (result.answer, phone.display.chat.sent) == ("six", [("Alice", "six")])


def test_chinese_open_with_a_switch_label_is_a_goal(run_task, phone):
    with FakeModelServer([FINISH]) as model:
        assert run_task(phone, "打开设置\n进入已连接的设备\n打开蓝牙", model).ok
    assert (len(model.get_requests("decision")), phone.display.settings.switches["Bluetooth"]) == (1, False)


@pytest.mark.parametrize("instruction", ["open Notes", "I need the weather.\nGet me the one for Paris.\nThanks!"])
def test_single_line_or_prose_is_one_agent_task(run_task, phone, instruction):
    with FakeModelServer([FINISH]) as model:
        result = run_task(phone, instruction, model)
    assert [(step.by, step.action["action"]) for step in read_steps(result)] == [("agent", "finish")]


def test_assertion_respects_minus_signs_and_ignores_old_drafts(run_task, phone):
    phone.display.notes.notes["Gift ideas"] = "It was -14 outside"
    assert run_task(phone, "open Notes\nTap Gift ideas\nAssert 14").status == "failed_check"
    assert run_task(phone, 'open Chat\nType "Soon"\nAssert Soon').ok
    assert run_task(phone, "open Chat\nAssert Soon").status == "failed_check"


@pytest.mark.parametrize(
    "flow",
    ["Open Lights\nAssert Kitchen is gone", "Open Calculator\nAssert Home"],
    ids=["an unreadable screen", "the navigation bar"],
)
def test_assertion_fails_without_evidence(run_task, phone, flow):
    assert run_task(phone, flow).status == "failed_check"


def test_gone_assertion_waits_for_the_page_to_load(run_task, create_phone):
    phone = create_phone(size=(720, 1560), late=1.5)
    assert run_task(phone, "Open Notes\nAssert Shopping list is gone", perception="auto").status == "failed_check"


def test_letter_key_is_not_an_icon_and_space_and_period_count_as_typed(run_task, create_phone):
    phone = create_phone(size=(1080, 2340))
    assert run_task(phone, 'Open Chat\nType "a"\nPress space\nType "b"\nType "."\nTap Close if it appears\nTap Send').ok
    assert phone.display.chat.sent == [("Alice", "a b.")]
