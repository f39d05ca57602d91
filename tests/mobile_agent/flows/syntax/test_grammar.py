"""The grammar of one step, in English and Chinese."""

import pytest

from mobile_agent.flows.syntax.formatter import format_command
from mobile_agent.flows.syntax.grammar import parse_command

FIELDS_BY_SPELLINGS = {
    ("open Chat", "Open: Chat", "Then open Chat."): {"verb": "open", "subject": "Chat"},
    ("launch Chat", "打开Chat", "然后启动 Chat。"): {"verb": "open_app", "subject": "Chat"},
    ("Tap Send", "click on Send", "Press Send", "点击Send", "点击：Ｓｅｎｄ"): {"verb": "tap", "subject": "Send"},
    ('Tap the "a, b" button', "点击“a, b”按钮", "Tap 'a, b'", "点「a, b」"): {"subject": "a, b", "is_quoted": True},
    ("Tap On time",): {"subject": "On time"},
    ("Tap Don't allow",): {"subject": "Don't allow"},
    ("Tap Save as",): {"verb": "tap", "subject": "Save as"},
    ("double-click File", "双击File"): {"verb": "double_tap", "subject": "File"},
    ("Right click File", "右键点击 File"): {"verb": "right_click", "subject": "File"},
    ("Long press Mum for 2 seconds",): {"verb": "long_press", "subject": "Mum", "amount": 2},
    (r'Type "C:\new"', r"输入“C:\new”"): {"verb": "type", "text": r"C:\new", "subject": ""},
    ('Type "say ""hi""${newline}"',): {"text": 'say "hi"\n'},
    ("Type $a into Title", "在Title中输入$a"): {"verb": "type", "text": "${a}", "subject": "Title"},
    ("Press Back", "go back", "返回", "按返回键", "press the back button"): {"verb": "press", "subject": "back"},
    ("Press volume up", "按音量加"): {"verb": "press", "subject": "volume_up"},
    ("Press 5", 'Press "5"'): {"verb": "tap", "subject": "5"},
    ("Press Ctrl+S", "按 ctrl + s"): {"verb": "hotkey", "subject": "ctrl+s"},
    ("Scroll down", "Swipe up", "向下滚动", "向上滑动"): {"verb": "scroll", "direction": "down"},
    ("Scroll to About phone", "滚动到About phone"): {"verb": "scroll_to", "subject": "About phone"},
    ("Drag A to B", "把A拖到B", "拖动A到B"): {"verb": "drag", "subject": "A", "destination": "B"},
    ('Swipe "Slide to pay" right',): {"verb": "swipe", "subject": "Slide to pay", "direction": "right"},
    ("Close Chat", "关闭Chat"): {"verb": "close_app", "subject": "Chat"},
    ("open https://example.com/a?b=1", "打开链接 https://example.com/a?b=1"): {"subject": "https://example.com/a?b=1"},
    ("Wait 2 seconds", "等待2秒", "wait for 2s"): {"verb": "pause", "amount": 2},
    ("Wait for Done", "Wait until Done appears", "等待Done出现"): {"verb": "wait_for", "subject": "Done"},
    ("Wait until Ad is gone", "等待Ad消失"): {"verb": "wait_for", "subject": "Ad", "state": "gone"},
    ("Assert Saved", 'Verify "Saved" is shown', "断言Saved"): {"verb": "assert", "subject": "Saved", "state": ""},
    ("Assert Wi-Fi is on", "断言Wi-Fi已开启"): {"verb": "assert", "subject": "Wi-Fi", "state": "on"},
    ('Get the number in Locker after "code"', "读取Locker中“code”之后的数字"): {
        "reads_number": True, "number_prefix": "code",
    },
    ("Get content of Model as $m", "查看Model，存为$m", "Read Model into $m"): {"subject": "Model", "variable": "m"},
}  # fmt: skip
GOALS = [
    "Type a greeting for Tom", "Type a greeting for $name", 'Type "hi" and send it', "输入一句问候", "输入$text并发送",
    "Turn on Wi-Fi", "Reply to Bob", "Check the weather", "Tapioca is nice", "Opening hours", "给李雷发消息",
    'Tap "A" or "B"', "检查更新", "Confirm the order", "Verify my email", 'Run "Speed test"', "Install Maps",
    "Enter password in Password", "点外卖",
]  # fmt: skip


@pytest.mark.parametrize(
    ("spellings", "expected_fields"),
    FIELDS_BY_SPELLINGS.items(),
    ids=[spellings[0] for spellings in FIELDS_BY_SPELLINGS],
)
def test_equivalent_spellings_parse_and_format_to_the_same_fields(spellings, expected_fields):
    for text in spellings:
        command = parse_command(text)
        assert {name: getattr(command, name) for name in expected_fields} == expected_fields, text
        for use_chinese in (False, True):
            reparsed = parse_command(format_command(command, use_chinese))
            assert {
                name: getattr(reparsed, name) for name in expected_fields if name != "verb"
            }.items() <= expected_fields.items()


@pytest.mark.parametrize("text", GOALS)
def test_goal_is_not_parsed_as_a_plain_step(text):
    assert parse_command(text).verb == "goal"


@pytest.mark.parametrize(
    ("text", "seconds"), [("等待两秒", 2), ("等待半分钟", 30), ("Wait for 2 minutes", 120), ("Wait a second", 1)]
)
def test_duration_parses_as_a_pause(text, seconds):
    assert (parse_command(text).verb, parse_command(text).amount) == ("pause", seconds)


@pytest.mark.parametrize("text", ["等待二十秒", "Wait for an hour", "Wait for a while"])
def test_unsupported_duration_parses_as_a_goal(text):
    assert parse_command(text).verb == "goal"
