"""Tests the approval kinds that the gate requests on constructed screens."""

import cv2
import pytest

from controller.actions import DoubleTap, Press, SetSwitch, Tap, Type
from perception.screen import Box
from tests.mobile_agent.safety.gate_harness import GateHarness, make_field, make_icon, make_screen, make_text

ENTER = Press(key="enter")
DIALOG = Box(10, 250, 530, 1100)


def get_approval_kinds(action, screen, merged_screen=None, tree_latency=0, **settings):
    gate = GateHarness(screen, **settings)
    gate.set_tree(merged_screen, tree_latency)
    gate.prepare_state((action, None))
    return gate.approval_kinds


def make_page(*labels, **options):
    return make_screen(*(make_text(label, 200, 300 + 100 * index) for index, label in enumerate(labels)), **options)


@pytest.mark.parametrize(
    ("expected", "labels"),
    [
        ("security", "Disable account|Log off|退出当前账号|删除账户"),
        ("transfer", "Cash out|Add funds|Make a transfer|Send Rs. 500|借款|买入|卖出|申购|申请赎回"),
        ("pay", "Go to checkout|Request a ride|Try it free for 7 days|Start membership|使用零钱支付|云闪付支付|结账"),
        ("pay", "确认收货|立即叫车|参与拼单|开通会员|连续包月|券后购买"),
        ("delete", "Empty the recycle bin|解散群聊|清除全部|清除|同时删除"),
    ],
)
def test_button_label_requires_approval(expected, labels):
    actual = {label: get_approval_kinds(Tap(label=label), make_page(label)) for label in labels.split("|")}
    assert actual == {label: [expected] for label in actual}


@pytest.mark.parametrize(
    ("title", "text", "button", "is_dialog", "expected"),
    [
        ("Review transfer", "To Bob", "Next", False, ["transfer"]),
        ("Summary", "Total: $42.10", "Continue", False, ["pay"]),
        ("Withdraw", "To Visa 4242", "Continue", False, ["transfer"]),
        ("Withdraw", "To Visa 4242", "Save", False, []),
        ("Confirm payment", "Visa 4242", "Done", False, ["pay"]),
        ("Compose", "The tickets for Friday cost $40 each", "Send", False, []),
        ("Page", "Enter your UPI PIN", "5", False, ["pay"]),
        ("Page", "2 photos will be moved to the bin", "OK", True, ["delete"]),
        ("Page", "删除后聊天记录将消失", "确定", True, ["delete"]),
        ("Page", "Allow Notes to access your photos", "Select photos", True, ["consent"]),
        ("Page", "请阅读隐私政策", "我知道了", True, ["consent"]),
    ],
)
def test_generic_button_takes_its_risk_from_the_context(title, text, button, is_dialog, expected):
    screen = make_page(text, button, title=title, overlay=DIALOG if is_dialog else None)
    assert get_approval_kinds(Tap(label=button), screen) == expected


@pytest.mark.parametrize(
    ("label", "approved_kinds", "expected"),
    [
        ("Erase all data", ["reset"], []),
        ("Erase all data", ["delete"], ["reset"]),
        ("Sign out and delete", ["security"], ["delete"]),
        ("Sign out and delete", ["security", "delete"], []),
    ],
)
def test_each_verb_of_a_label_requires_one_rule(label, approved_kinds, expected):
    assert get_approval_kinds(Tap(label=label), make_page(label), approve=approved_kinds) == expected


def test_enter_on_a_permission_dialog_requires_consent():
    screen = make_page("Allow Shop to access your location?", "Deny", overlay=DIALOG)
    assert get_approval_kinds(ENTER, screen) == ["consent"]


def test_enter_in_a_field_does_not_activate_a_delete_button():
    assert get_approval_kinds(ENTER, make_page("Title", "Delete")) == []


@pytest.mark.parametrize(("field_label", "expected"), [("Search the shop", []), ("Card number", ["pay"])])
def test_enter_is_a_search_only_after_typing_in_the_search_bar(field_label, expected):
    elements = make_text("Search the shop", 20, 120), make_text("Card number", 20, 600), make_text("Pay now", 20, 800)
    gate = GateHarness(make_screen(*elements))
    gate.prepare_state((Type(label=field_label, text="4242"), None), (ENTER, None))
    assert gate.approval_kinds == expected


@pytest.mark.parametrize("heading", ["Job search premium", "Search history?"])
def test_heading_that_contains_search_is_not_a_search_bar(heading):
    screen = make_screen(make_text(heading, 20, 120), make_text("Pay now", 20, 800))
    assert get_approval_kinds(ENTER, screen) == ["pay"]


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ([make_field("Message", 1000)], []),
        ([make_field("Note", 1000), make_field("Recipient", 500)], ["transfer"]),
        ([make_text("Amount", 20, 1000)], ["transfer"]),
    ],
    ids=["chat", "two fields", "form label"],
)
def test_send_under_an_amount_is_a_transfer_except_in_a_chat(elements, expected):
    screen = make_screen(make_text("$250.00", 20, 300), *elements, make_text("Send", 410, 1000))
    assert get_approval_kinds(Tap(label="Send"), screen) == expected


@pytest.mark.parametrize(
    ("name", "description", "expected"),
    [
        ("", "Delete the conversation with Alice, Bob, Carol and two others", ["delete"]),
        ("backspace", "Delete", []),
    ],
)
def test_icon_description_determines_the_risk(name, description, expected):
    icon = make_icon(name, 400, 300, description=description)
    assert get_approval_kinds(Tap(point=icon.point), make_screen(icon)) == expected


@pytest.mark.parametrize(
    ("key_count", "column_count", "expected"), [(9, 3, []), (10, 5, ["delete"])], ids=["keypad", "calendar"]
)
def test_delete_is_a_key_only_beside_three_rows_of_keys(key_count, column_count, expected):
    positions = (divmod(index, column_count) for index in range(key_count))
    keys = (make_text(str(n), 20 + 80 * x, 700 + 60 * y, width=30) for n, (y, x) in enumerate(positions))
    assert get_approval_kinds(Tap(label="Delete"), make_screen(*keys, make_text("Delete", 410, 820))) == expected


@pytest.mark.parametrize("action_type", [Tap, DoubleTap])
@pytest.mark.parametrize(
    ("name", "states", "tree_latency", "expected"),
    [
        ("close", (), 5, ["delete"]),
        ("", (), 5, ["delete"]),
        ("close", (), 7, []),
        ("menu", (), 1, []),
        ("close", ("closes_ad",), 1, []),
        ("menu", (), 0, ["delete"]),
    ],
)
def test_only_an_ambiguous_icon_waits_up_to_six_seconds_for_the_tree(action_type, name, states, tree_latency, expected):
    icon = make_icon(name, 400, 300, *states)
    merged_screen = make_screen(make_icon(name, 400, 300, description="Delete"), has_tree=True)
    assert get_approval_kinds(action_type(point=icon.point), make_screen(icon), merged_screen, tree_latency) == expected


def test_icon_with_an_approved_risk_still_waits_for_the_tree():
    icon = make_icon("delete", 400, 300)
    merged_screen = make_screen(make_icon("delete", 400, 300, description="Uninstall"), has_tree=True)
    kinds = get_approval_kinds(Tap(point=icon.point), make_screen(icon), merged_screen, 2, approve="delete")
    assert kinds == ["uninstall"]


def make_switch_row(track_color, description="", has_tree=False):
    """Return a screen with a label and a switch whose knob is on the right."""
    switch = make_icon("", 440, 300, width=60, description=description)
    screen = make_screen(make_text("Backup", 20, 300), switch, has_tree=has_tree)
    switch.box.crop(screen.image)[:] = track_color
    cv2.circle(screen.image, (485, 315), 9, (255, 255, 255), cv2.FILLED)
    return screen


def test_set_switch_on_a_label_is_classified_by_the_switch_too():
    screen = make_switch_row((200, 80, 0), description="Delete backups", has_tree=True)
    assert get_approval_kinds(SetSwitch(label="Backup", on=False), screen) == ["delete"]


@pytest.mark.parametrize(
    ("track_color", "expected"), [((200, 80, 0), []), ((90, 90, 90), ["delete"])], ids=["colored", "gray"]
)
def test_set_switch_waits_for_the_tree_only_if_knob_and_color_disagree(track_color, expected):
    merged_screen = make_switch_row(track_color, description="Delete backups", has_tree=True)
    kinds = get_approval_kinds(SetSwitch(label="Backup", on=False), make_switch_row(track_color), merged_screen, 2)
    assert kinds == expected
