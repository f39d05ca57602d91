"""Inputs that resemble a true assertion, a comparison or a title, and must not be reported as a success."""

from dataclasses import replace

import pytest

from perception.query.text_assertions import check_text_absent, check_text_present
from tests.support.counter_device import CounterDevice
from tests.support.runs import run_task_on_phone
from tests.support.screens import make_label_screen


def make_text_screen(text):
    screen = make_label_screen("Page", text)
    elements = tuple(replace(element, region="content", is_text_exact=True) for element in screen.elements)
    return replace(screen, elements=elements)


@pytest.mark.parametrize(
    ("screen_text", "text", "is_present"),
    [
        ("Payment declined", "Payment", False),
        ("Transfer could not be completed", "Transfer", False),
        ("Backup did not complete", "Backup", False),
        ("支付被拒绝", "支付", False),
        ("登录已失效", "登录", False),
        ("Code 482 913", "482", False),
        ("Code 482 913", "913", False),
        ("Code 482 913", "482 913", True),
        ("Payment declined", "Payment declined", True),
        ("Order No 123", "123", True),
    ],
)
def test_text_presence(screen_text, text, is_present):
    assert (check_text_present(make_text_screen(screen_text), text) == "") is is_present


@pytest.mark.parametrize(("screen_text", "text"), [("Order No 123", "123"), ("Send", "Send btn"), ("482 913", "482")])
def test_visible_text_is_not_absent(screen_text, text):
    assert check_text_absent(make_text_screen(screen_text), text, allows_role_word=True)


@pytest.mark.parametrize(
    ("left", "operator", "right", "is_true"),
    [
        ("5 min", "<", "30 s", False),
        ("not 5", ">", "4", False),
        ("3百", "<", "4", False),
        ("1.2w", "<", "2", False),
        ("3百", ">", "299", True),
        ("5 mins", ">", "1 min", True),
    ],
)
def test_comparison(tmp_path, left, operator, right, is_true):
    result = run_task_on_phone(CounterDevice(), f"Assert $a {operator} $b", tmp_path, variables={"a": left, "b": right})
    assert result.status == ("success" if is_true else "failed_check")


@pytest.mark.parametrize(
    "instruction",
    [
        "断言页面上Add不存在",
        "Assert Add or Zebra is gone",
        "Assert Add in the toolbar is gone",
        "Assert $a is not at least 3",
        "Do this 3 times\n1. Tap Add\n2. Tap Add",
        "以下步骤执行两遍\n1. Tap Add\n2. Tap Add",
        "每隔5秒：\n1. Tap Add\n2. Tap Add",
    ],
)
def test_ambiguous_line_is_rejected_before_any_action(tmp_path, instruction):
    result = run_task_on_phone(CounterDevice(), instruction, tmp_path, variables={"a": "5"})
    assert (result.status, result.actions_executed) == ("setup_error", 0)
