"""The forms of a target, and the steps for the clipboard, the keyboard, sliders, pinching and scroll areas."""

import pytest

from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.formatter import format_command, format_line
from mobile_agent.flows.syntax.grammar import parse_command
from mobile_agent.flows.syntax.parser import parse_flow
from mobile_agent.flows.syntax.targets import Selector
from mobile_agent.flows.syntax.validation import prepare_flow

FIELDS_BY_SPELLINGS = {
    ('Tap the 2nd "Add"', 'Tap the second "Add"', "点击第2个“Add”", "点击第二个“Add”"): {
        "subject": "Add", "selector": Selector(ordinal=2),
    },
    ("Tap the 11th $name button", "点击第11个 $name 按钮"): {"subject": "${name}", "selector": Selector("button", 11)},
    ('Tap id "buy"', "点击标识“buy”", "点击 ID：“buy”"): {"subject": "", "selector": Selector(resource_id="buy")},
    ("Tap at 50%, 80.5%", "Tap at 50%,80.5%.", "点击位置５０％，80.5％"): {"selector": Selector(position=(50, 80.5))},
    ('Type "a" into the "Name" field', "在“Name”输入框中输入“a”"): {
        "subject": "Name", "selector": Selector("text_field"),
    },
    ('Type "a" into the field next to "Name"', "在该输入框中输入“a”（靠近“Name”）"): {
        "subject": "", "selector": Selector("text_field"), "neighbor": "Name",
    },
    ('Type "a" at 5%, 8%', "在位置5%, 8%中输入“a”"): {"verb": "type", "selector": Selector(position=(5, 8))},
    ("Paste at 5%, 8%", "粘贴到位置5%, 8%"): {"verb": "paste", "selector": Selector(position=(5, 8))},
    ("Assert the 3rd switch is on", "断言第3个开关已开启"): {"selector": Selector("toggle", 3), "state": "on"},
    ('Drag id "card" to at 10%, 20%', "把标识“card”拖到位置10%, 20%"): {
        "selector": Selector(resource_id="card"), "destination_selector": Selector(position=(10, 20)),
    },
    ("Hide keyboard", "hide the keyboard", "收起键盘"): {"verb": "hide_keyboard"},
    ("Select all text", "全选文字"): {"verb": "select_all", "has_target": False},
    ('Select all text in "To"', "全选“To”的文字"): {"verb": "select_all", "subject": "To"},
    ("Copy the selection", "复制所选内容"): {"verb": "copy", "has_target": False},
    ('Copy "To" to the clipboard', "复制“To”到剪贴板"): {"verb": "copy", "subject": "To"},
    ("Paste", "粘贴"): {"verb": "paste", "has_target": False},
    ("Paste into the 2nd field", "粘贴到第2个输入框"): {"verb": "paste", "selector": Selector("text_field", 2)},
    ('Set the "Bass" slider to -2.5', "把“Bass”滑块设为-2.5"): {"subject": "Bass", "text": "-2.5"},
    ('Set the slider of "Bass" to $level', "把“Bass”的滑块设为$level"): {"verb": "set_slider", "text": "${level}"},
    ("Set the slider to 40%", "把该滑块设为40%"): {"verb": "set_slider", "selector": Selector("slider"), "text": "40%"},
    ('Set the slider next to "Bass" to 4', "把该滑块设为4（靠近“Bass”）"): {"neighbor": "Bass", "text": "4"},
    ("Pinch to 2x", "双指缩放到2倍"): {"verb": "pinch", "amount": 2, "has_target": False},
    ('Pinch "Map" to 0.5x', "把“Map”双指缩放到0.5倍"): {"verb": "pinch", "subject": "Map", "amount": 0.5},
    ('Scroll left 2 times in "Tags"', "在“Tags”中向左滚动2次"): {"verb": "scroll", "subject": "Tags", "amount": 2},
    ('Scroll to "Peru" in "Chile"', "在“Chile”中滚动到“Peru”"): {
        "verb": "scroll_area_to", "subject": "Chile", "text": "Peru",
    },
}  # fmt: skip


@pytest.mark.parametrize(
    ("spellings", "expected_fields"), FIELDS_BY_SPELLINGS.items(), ids=[texts[0] for texts in FIELDS_BY_SPELLINGS]
)
def test_spellings_parse_and_format_to_the_same_fields(spellings, expected_fields):
    for text in spellings:
        command = parse_command(text)
        for variant in (command, *(parse_command(format_command(command, chinese)) for chinese in (False, True))):
            assert {name: getattr(variant, name) for name in expected_fields} == expected_fields, text


@pytest.mark.parametrize(
    ("text", "verb", "subject"),
    [
        ("Select all", "tap", "all"),
        ("Copy the text of Code", "read", "Code"),
        ("Scroll to Sign in now", "scroll_to", "Sign in now"),
        ("Scroll down to Sign in", "scroll_to", "Sign in"),
        ("Wait for the image", "wait_for", "the image"),
        ("点击开关", "tap", "开关"),
        ("Tap at home", "tap", "at home"),
        *((text, "goal", text) for text in ("Paste into the chat with Tom", "Set brightness to 50%", "粘贴到微信")),
    ],
)
def test_similar_step_retains_its_meaning(text, verb, subject):
    command = parse_command(text)
    assert (command.verb, command.subject, command.selector) == (verb, subject, Selector())


def test_comma_of_a_position_separates_no_steps():
    lines = parse_flow("Tap at 50%, 80%, Tap Done", split_clauses=True).lines
    assert [line.text for line in lines] == ["Tap at 50%, 80%", "Tap Done"]


@pytest.mark.parametrize(("old", "new"), [("2nd", "3rd"), ("50%", "60%"), ("buy", "sell")])
def test_editing_a_selector_discards_the_hints(old, new):
    text = next(text for text in ('Tap the 2nd "Add"', "Tap at 50%, 80%", 'Tap id "buy"') if old in text)
    line = format_line(parse_command(text).with_hints(app="shop"))
    original, edited = (parse_flow(t, split_clauses=False).lines[0] for t in (line, line.replace(old, new, 1)))
    assert (original.command.hints.app, edited.command.hints) == ("shop", None)


def prepare_steps(instruction, *, has_model=False):
    options = {"variables": {}, "secrets": {}, "device_kind": "this device", "is_known_app": lambda _: False}
    flow = prepare_flow(
        instruction, has_model=has_model, can_check=False, action_names={"tap", "set_slider"}, **options
    )
    return [line.command.verb for line in flow.lines]


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        ("Pinch to 9x", "The scale on line 1 .* is 9"),
        ("Set the slider to 120%", "is 120% of the slider's track"),
        ("Paste", "needs the action paste"),
        ("Tap the 2nd image", "needs a model"),
    ],
)
def test_step_that_cannot_run_is_rejected_before_the_first_action(instruction, message):
    with pytest.raises(UsageError, match=message):
        prepare_steps(instruction)


def test_step_that_the_device_lacks_is_a_goal_for_a_model():
    assert prepare_steps('Tap "Map"\nPinch to 2x', has_model=True) == ["tap", "goal"]
