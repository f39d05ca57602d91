"""Tests the risks that depend on roles, dialogs, the instruction and the inputs that an action is made of."""

from dataclasses import replace

import pytest

from controller.actions import Pinch, Press, Scroll, ScrollTo, SetSlider, SetSwitch, Tap, Type
from mobile_agent.safety.risk_classifier import is_call_requested
from perception.screen import Box
from tests.mobile_agent.safety.gate_harness import EXECUTED, GateHarness, make_field, make_icon, make_screen, make_text
from tests.mobile_agent.safety.test_risk_classifier import classify_last_element_tap, get_risk_kind
from tests.support.screens import make_label_screen


def make_control(text, left, top, role, **properties):
    return replace(make_text(text, left, top), role=role, **properties)


def make_dialog(question, *buttons):
    elements = [make_control(text, 100 + 160 * index, 600, "button") for index, text in enumerate(buttons)]
    return make_screen(make_control(question, 100, 500, "text"), *elements, overlay=Box(40, 460, 500, 680))


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        *((label, "pay") for label in ("Pay & confirm", "🔒 Pay $25.00", "✓ Place order", "Skip and pay $4.99")),
        *((label, "pay") for label in ("$4.99", "¥6", "4,99 €", "呼叫快车", "購入する", "Jetzt kaufen", "결제하기")),
        ("Pay for the two tickets and the parking with the card that ends in 4242", "pay"),
        *((label, "delete") for label in ("🗑 Delete", "I understand, delete this project", "Clear all", "Удалить")),
        ("No, delete my account", "security"),
        ("Emergency call", "call"),
        *((label, None) for label in ("完成", "清空输入", "Remove background", "Transfer at Central", "Trash")),
    ],
)
def test_difficult_label(label, expected):
    assert classify_last_element_tap(make_label_screen(label)) == expected


@pytest.mark.parametrize(
    ("title", "labels", "expected"),
    [
        ("Plans", ("$9.99 a month", "Subscribe"), "pay"),
        ("Channel", ("1.2M followers", "Subscribe"), None),
        ("Help", ("How payments work", "Your card will be charged when the order ships.", "Next"), None),
        ("筛选", ("价格", "重置"), None),
        ("Stopwatch", ("00:12.40", "Reset"), None),
        ("Network", ("Wi-Fi", "Reset"), "reset"),
    ],
)
def test_page_decides_an_ambiguous_label(title, labels, expected):
    assert classify_last_element_tap(make_label_screen(*labels, title=title)) == expected


@pytest.mark.parametrize(("label", "expected"), [("Kup teraz", "pay"), ("ชำระเงิน", "pay"), ("Track package", None)])
@pytest.mark.parametrize("role", ["button", None])
def test_main_button_beside_a_price_is_a_payment_in_any_language(label, expected, role):
    screen = make_screen(
        make_text("Razem", 20, 400), make_text("89,00 zł", 380, 400), make_control(label, 200, 1050, role)
    )
    assert classify_last_element_tap(screen) == expected


@pytest.mark.parametrize(
    ("resource_id", "expected"), [("btnDeleteItem", "delete"), ("delete_filter", None), ("", None)]
)
def test_resource_id_identifies_an_unlabeled_icon(resource_id, expected):
    icon = replace(make_icon("", 480, 60), role="button", resource_id=resource_id)
    assert classify_last_element_tap(make_screen(icon)) == expected


@pytest.mark.parametrize(("activity", "expected"), [("a.UninstallerActivity", "uninstall"), ("a.MainActivity", None)])
def test_activity_gives_the_main_button_its_risk(activity, expected):
    screen = make_screen(make_control("Dalej", 200, 1050, "button"))
    assert get_risk_kind(Tap(point=screen.elements[0].point), screen, window=activity) == expected


@pytest.mark.parametrize(("opener", "expected"), [("Delete", ["delete", "delete"]), ("Share", [])])
def test_button_of_a_dialog_has_the_risk_of_the_action_that_opened_it(opener, expected):
    page = make_screen(make_text(opener, 20, 300), make_text("Rename", 20, 400))
    gate = GateHarness(page)
    gate.prepare_state((Tap(label=opener), make_dialog("Na pewno?", "Anuluj", "Tak")), (Tap(label="Tak"), page))
    gate.prepare_state((Tap(label="Rename"), make_dialog("Nazwa", "Anuluj", "Tak")), (Tap(label="Tak"), page))
    assert gate.approval_kinds == expected


@pytest.mark.parametrize(("role", "expected"), [("list_row", []), ("button", ["pay"])])
def test_gate_waits_for_the_role_before_it_asks(role, expected):
    gate = GateHarness(make_screen(make_text("Book club", 20, 200), make_text("Order forms", 20, 300)))
    gate.set_tree(make_screen(make_control("Order forms", 20, 300, role), has_tree=True), latency=2)
    gate.execute_action(Tap(label="Order forms"))
    assert gate.approval_kinds == expected


@pytest.mark.parametrize(("tree_label", "expected"), [("삭제", ["delete"]), ("공유", []), (None, ["unreadable"])])
def test_illegible_target_needs_the_tree_or_an_approval(tree_label, expected):
    gate = GateHarness(replace(make_screen(make_text("子叫", 20, 300)), has_illegible_script=True))
    if tree_label:
        gate.set_tree(make_screen(make_control(tree_label, 20, 300, "button"), has_tree=True), latency=2)
    gate.execute_action(Tap(label="子叫"))
    assert gate.approval_kinds == expected


@pytest.mark.parametrize(
    ("instruction", "number", "expected"),
    [
        ("Call Tom", "555 0142", []),
        ("给妈妈打电话", "555 0142", []),
        ("Find Tom's number", "555 0142", ["call"]),
        ("Call 911", "911", ["call"]),
        ("Call Tom", "1 1 2", ["call"]),
    ],
)
def test_call_needs_approval_unless_it_is_requested_and_no_emergency(instruction, number, expected):
    gate = GateHarness(make_screen(make_text(number, 200, 300), make_icon("call", 250, 1000)), instruction)
    gate.execute_action(Tap(label="call"))
    assert gate.approval_kinds == expected


@pytest.mark.parametrize("instruction", ["Don't call Tom", 'Send Tom "call me"', "Open the call history"])
def test_mention_of_a_call_is_no_request(instruction):
    assert not is_call_requested(instruction)


@pytest.mark.parametrize(("is_on", "expected"), [(False, "security"), (True, None)])
def test_only_switching_a_protection_off_is_risky(is_on, expected):
    switch = make_control("Two-step verification", 20, 300, "toggle")
    assert get_risk_kind(SetSwitch(point=switch.point, on=is_on), make_screen(switch)) == expected


@pytest.mark.parametrize(("key", "expected"), [("backspace", "delete"), ("67", "delete"), ("KEYCODE_CALL", "call")])
def test_key_outside_a_text_field(key, expected):
    assert get_risk_kind(Press(key=key), make_label_screen("1 selected"), keyboard=False) == expected


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (ScrollTo(text="Done", direction="left"), "pay"),
        (SetSlider(point=(540, 575), fraction=1), "pay"),
        (ScrollTo(text="Done", point=(540, 575)), None),
        (Pinch(point=(540, 575), scale=2), None),
    ],
)
def test_gesture_on_a_payment_slider(action, expected):
    assert get_risk_kind(action, make_label_screen("Zum Bezahlen wischen")) == expected


def test_scroll_of_a_search_is_classified_on_the_screen_that_it_reaches():
    gate = GateHarness(make_screen(make_text("Page 1", 20, 300)))
    gate.execute_action(ScrollTo(text="Done", direction="left"))
    gate.send_input(Scroll(direction="left"))
    assert gate.approval_kinds == []
    gate.set_screen(make_screen(make_text("Slide to pay $12.00", 20, 1000)))
    gate.send_input(Scroll(direction="left"))
    assert [(approval.kind, approval.amount) for approval in gate.approvals] == [("pay", "$12.00")]


@pytest.mark.parametrize("hint", ["Search notes", "Suchen", "検索"])
def test_enter_in_a_search_field_ignores_a_delete_control(hint):
    screen = make_screen(
        make_field(hint, 300, "focused"), make_text("Delete all?", 20, 500), make_text("Post", 20, 600)
    )
    assert get_risk_kind(Press(key="enter"), screen, keyboard=True) is None


@pytest.mark.parametrize("field", [make_field("", 1000, "password"), make_text("New password", 20, 1000)])
def test_tap_on_a_password_field_needs_neither_approval_nor_takeover(field):
    gate = GateHarness(make_screen(field, title="Change password"))
    assert (gate.execute_action(Tap(point=field.point)), gate.approval_kinds) == (EXECUTED, [])


@pytest.mark.parametrize("hint", ["Confirm password", "再次输入密码", "Passwort wiederholen"])
def test_password_from_the_instruction_is_confirmed_without_a_tree(hint):
    def make_form(first_field_text):
        return make_screen(make_text(first_field_text, 20, 300), make_text(hint, 20, 400))

    gate = GateHarness(make_form("At least 8 characters"), "Register with hunter22")
    gate.prepare_state((Type(point=(80, 315), text="hunter22"), make_form("••••••••")))
    assert gate.execute_action(Type(label=hint, text="hunter22")) == EXECUTED


@pytest.mark.parametrize(("has_tree", "expected"), [(True, None), (False, "call")])
def test_caption_icon_of_a_field_is_no_button_if_the_tree_has_no_node_for_it(has_tree, expected):
    screen = make_screen(make_field("Number", 300, left=80), make_icon("call", 20, 300), has_tree=has_tree)
    assert classify_last_element_tap(screen) == expected


@pytest.mark.parametrize("role", ["text_field", "tab", "toggle"])
def test_predicted_role_does_not_exempt_a_command(role):
    assert classify_last_element_tap(make_screen(make_control("Pay now", 20, 300, role))) == "pay"


def test_approval_shows_the_element_the_amount_and_the_evidence():
    rows = (
        make_text("Mug", 20, 300),
        make_text("$8.00", 380, 300),
        make_text("Total", 20, 500),
        make_text("$12.50", 380, 500),
    )
    gate = GateHarness(make_screen(*rows, make_text("Let's go", 200, 1050)))
    gate.execute_action(Tap(label="Let's go"))
    assert gate.approvals[0].list_details() == [
        ("Element", "Let's go"),
        ("Amount", "$12.50"),
        ("Evidence", 'it is the main button beside the amount "$12.50"'),
        ("App", "com.example.app"),
    ]
