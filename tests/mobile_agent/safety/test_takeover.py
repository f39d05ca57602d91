"""Tests which captchas and passwords require a user takeover on constructed screens."""

import pytest

from controller.actions import Tap, Type
from tests.mobile_agent.safety.gate_harness import EXECUTED, TAKEOVER, GateHarness, make_field, make_screen, make_text


def make_login(username="", password=""):
    return make_screen(
        make_field("Username", 300, text=username),
        make_field("Password", 400, "password", text=password),
        make_field("Repeat password", 500, "password"),
        has_tree=True,
    )


def make_chat(*elements):
    return make_screen(*elements, make_text("Message", 20, 1000), make_text("Send", 410, 1000))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'm not a robot", TAKEOVER),
        ("Type the characters you see", TAKEOVER),
        ("请按住滑块", TAKEOVER),
        ("请依次点击图中文字", TAKEOVER),
        ("請輸入圖中的驗證碼", TAKEOVER),
        ("This vacuum is not a robot", EXECUTED),
    ],
)
def test_captcha_prompt_requires_takeover(text, expected):
    gate = GateHarness(make_screen(make_text(text, 20, 300), make_text("Verify", 20, 500)))
    assert gate.execute_action(Tap(label="Verify")) == expected


@pytest.mark.parametrize("message", ["Please solve the captcha", "What is the password?"])
def test_chat_message_does_not_require_takeover(message):
    gate = GateHarness(make_chat(make_text(message, 20, 950)))
    assert gate.execute_action(Type(point=(80, 965), text="no")) == EXECUTED


@pytest.mark.parametrize(
    ("instruction", "password", "expected"),
    [
        ("Sign in with hunter22", "hunter22", EXECUTED),
        ("Sign in with hunter22", "hunter2", TAKEOVER),
        ("Sign in with hunter22", "unter22", TAKEOVER),
        ("Sign in with $PASSWORD", "PASSWORD", TAKEOVER),
        ("Sign in with $LOGIN_CODE", "LOGIN_CODE", TAKEOVER),
        ("Sign in with $LOGIN_CODE", "$LOGIN_CODE", TAKEOVER),
        ("Sign in with my password", "password", TAKEOVER),
        ('Sign in with "password"', "password", EXECUTED),
        ("Sign in as demo, passcode: password", "password", EXECUTED),
    ],
)
def test_password_must_be_a_whole_token_of_the_instruction(instruction, password, expected):
    assert GateHarness(make_login(), instruction).execute_action(Type(label="Password", text=password)) == expected


def test_password_from_a_variable_is_typed():
    gate = GateHarness(make_login(), variables={"code": "hunter22"})
    assert gate.execute_action(Type(label="Password", text="$code")) == EXECUTED


def test_password_provided_once_is_typed_into_the_confirmation_field():
    gate = GateHarness(make_login(), "Register with hunter22")
    gate.prepare_state((Type(label="Password", text="hunter22"), make_login(password="••••")))
    assert gate.execute_action(Type(label="Repeat password", text="hunter22")) == EXECUTED


@pytest.mark.parametrize(
    ("hint", "expected"), [("Enter PIN", TAKEOVER), ("密碼", TAKEOVER), ("Shipping address", EXECUTED)]
)
@pytest.mark.parametrize("is_tapped_first", [False, True])
def test_hint_identifies_a_password_field_without_a_tree(hint, expected, is_tapped_first):
    gate = GateHarness(make_screen(make_text(hint, 20, 300)))
    if is_tapped_first:
        gate.prepare_state((Tap(label=hint), make_screen(make_text(hint, 20, 300), make_text("qwerty", 20, 900))))
    assert gate.execute_action(Type(label=None if is_tapped_first else hint, text="1234")) == expected


def test_password_field_with_no_password_label_requires_takeover():
    gate = GateHarness(make_screen(make_field("Access key", 300, "password", "focused"), has_tree=True))
    assert gate.execute_action(Type(text="1234")) == TAKEOVER


@pytest.mark.parametrize(("label", "expected"), [("Forgot password?", TAKEOVER), ("Help", EXECUTED)])
def test_typing_waits_for_the_tree_only_if_the_screen_mentions_a_password(label, expected):
    gate = GateHarness(make_screen(make_text(label, 20, 600)))
    gate.set_tree(make_screen(make_field("", 300, "password", "focused"), has_tree=True), latency=2)
    assert gate.execute_action(Type(text="1234")) == expected
