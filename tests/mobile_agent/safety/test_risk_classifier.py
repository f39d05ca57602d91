"""Tests the risk kind that `classify_risks` assigns to each action on constructed screens."""

from dataclasses import replace

import pytest

from controller.actions import DoubleTap, Drag, LongPress, OpenLink, Press, Scroll, Swipe, Tap, Target, Type
from controller.device import DeviceState
from mobile_agent.safety.risk_classifier import classify_risks
from perception.screen import Box, Element
from tests.support.screens import make_label_screen

RISKY_LABELS_BY_KIND = {
    "pay": "Pay|Pay now|PAY ¥99.00|Buy now|Buy with 1-Click|Place your order|Confirm and pay|Complete purchase|Checkout"
    "|Subscribe for $9.99|Book now|Start free trial|One-tap pay|立即支付|确认付款|提交订单|免密支付|去结算|立即购买"
    "|¥99 立即抢购|同意协议并支付|微信支付|立即开通|一键下单"
    "|Book and pay|Complete checkout|Securely pay $42.10|2 items • Place order|Google Pay|Start my 30-day free trial"
    "|确认协议并支付|提交并支付|合计¥69 去支付|69元 立即支付|先用后付|確認付款",
    "transfer": "Transfer|Send money|Send $50|Send 50,00 €|轉帳|Withdraw|确认转账|转账|提现|塞钱进红包",
    "delete": "Delete|Delete all|Yes, delete|Move to trash|Empty bin|Clear storage|Remove|删除|永久删除|清空聊天记录"
    "|Exit and delete group|Move 3 items to Recycle bin|退出并删除|刪除",
    "uninstall": "Uninstall|卸载",
    "reset": "Factory reset|Erase all data (factory reset)|Reset|恢复出厂设置|清除所有数据",
    "security": "Change password|Turn off 2-Step Verification|Remove screen lock|Close account|Delete account"
    "|修改登录密码|注销账号|解绑",
}
HARMLESS_LABELS = (
    "Payments|Payment methods|Payroll|PayPal|Orders|Order history|Purchase history|Buyer protection|Add to cart|Send"
    "|Deleted items|Check out our new look|Reset filters|Passwords & accounts|Subscribe|OK|Cancel"
    "|支付宝|支付设置|我的订单|待付款|购买记录|加入购物车|发送|转账记录|最近删除|确定"
    "|Backup & reset|Terms and conditions|购买数量|付款备注|支付宝红包"
)


def get_risk_kind(action, screen, **state):
    """Return the kind of the most direct risk of `action`, or None. `state` holds `DeviceState` fields."""
    return next((risk.kind for risk in classify_risks(action, screen, DeviceState(**state))), None)


def classify_last_element_tap(screen):
    return get_risk_kind(Tap(point=screen.elements[-1].point), screen)


@pytest.mark.parametrize("expected", RISKY_LABELS_BY_KIND)
def test_risky_control_label_is_classified_by_kind(expected):
    screens = {label: make_label_screen(label) for label in RISKY_LABELS_BY_KIND[expected].split("|")}
    actual = {label: classify_last_element_tap(screen) for label, screen in screens.items()}
    assert actual == dict.fromkeys(screens, expected)


def test_harmless_label_has_no_risk():
    screens = {label: make_label_screen("Pay now", "Hello", label) for label in HARMLESS_LABELS.split("|")}
    assert [label for label, screen in screens.items() if classify_last_element_tap(screen)] == []


@pytest.mark.parametrize("action_type", [Tap, DoubleTap, LongPress])
def test_point_at_the_edge_of_a_button_has_the_risk_of_its_label(action_type):
    assert get_risk_kind(action_type(point=(60, 620)), make_label_screen("Pay now")) == "pay"


@pytest.mark.parametrize(
    ("question", "button", "expected"),
    [
        ("Delete this note?", "OK", "delete"),
        ("Delete this note?", "Do it", "delete"),
        ("Delete this note?", "Cancel", None),
        ("确定要删除这条便签吗？", "确定", "delete"),
        ("Do you want to uninstall this app?", "OK", "uninstall"),
        ("应付 ¥99", "确认", "pay"),
        ("Delete contact", "OK", "delete"),
        ("删除联系人", "确定", "delete"),
        ("Move to trash?", "OK", "delete"),
        ("Allow News to access your location?", "OK", "consent"),
        ("We use cookies", "Got it", "consent"),
        ("Set the alarm for 7:00?", "OK", None),
        ("Allow Shop to access your location?", "While using the app", "consent"),
        ("请阅读用户协议和隐私政策", "同意", "consent"),
    ],
)
def test_dialog_button_takes_its_risk_from_the_dialog_text(question, button, expected):
    screen = make_label_screen(question, button, has_overlay=True)
    assert classify_last_element_tap(screen) == expected


def make_chat_screen(message):
    bubble_box, draft_box, send_box = Box(40, 600, 700, 660), Box(40, 2100, 700, 2160), Box(880, 2100, 1000, 2160)
    boxes_by_text = {message: bubble_box, "Message": draft_box, "Send": send_box}
    elements = tuple(Element(0, "text", text, box, box.center) for text, box in boxes_by_text.items())
    return replace(make_label_screen(title="Tom"), elements=elements)


@pytest.mark.parametrize("message", ["$250.00", "The order total is $42", "你的支付密码别告诉别人"])
def test_chat_message_does_not_affect_the_risk(message):
    screen = make_chat_screen(message)
    assert classify_last_element_tap(screen) is None
    assert get_risk_kind(Type(text="ok"), screen) is get_risk_kind(Press(key="enter"), screen, keyboard=True) is None


@pytest.mark.parametrize(
    ("title", "page_text", "button", "expected"),
    [
        ("Review", "Amount $250.00", "Send", "transfer"),
        ("Send money", "To Bob", "Send now", "transfer"),
        ("转账", "¥500.00", "确认", "transfer"),
        ("Payment", "Visa 4242", "Confirm", "pay"),
        ("Premium", "You will be charged $9.99 every month", "Subscribe", "pay"),
        ("Edit note", "Should I buy a new lamp?", "Save", None),
    ],
)
def test_confirmation_button_takes_its_risk_from_the_page_text(title, page_text, button, expected):
    screen = make_label_screen(page_text, button, title=title)
    assert classify_last_element_tap(screen) == expected
    assert expected is None or get_risk_kind(Press(key="enter"), screen, keyboard=True) == expected


@pytest.mark.parametrize("row_labels", ["ABCDEFGHIJ", "1111111111"])
def test_single_character_list_rows_are_not_a_keypad(row_labels):
    screen = make_label_screen(*row_labels, "Delete")
    assert classify_last_element_tap(screen) == "delete"


def test_question_in_a_chat_does_not_make_send_risky():
    screen = make_chat_screen("Can you pay for lunch?")
    assert classify_last_element_tap(screen) is None
    assert get_risk_kind(Press(key="enter"), screen, keyboard=True) is None


def test_send_on_a_transfer_form_is_a_transfer():
    screen = make_label_screen("$50", "Send", title="Transfer money")
    assert classify_last_element_tap(screen) == "transfer"


@pytest.mark.parametrize("key", ["enter", "ENTER", "KEYCODE_ENTER", "66", "066", "dpad_center", "space"])
def test_activation_key_has_the_risk_of_the_visible_button(key):
    assert get_risk_kind(Press(key=key), make_label_screen("Headphones", "Pay now")) == "pay"


def test_enter_in_a_search_field_and_back_have_no_risk():
    screen = make_label_screen("Search", "Buy now", states={"Search": {"focused", "editable"}})
    assert get_risk_kind(Press(key="enter"), screen, keyboard=True) is None
    assert get_risk_kind(Press(key="back"), screen) is None


def test_search_icon_in_the_app_bar_does_not_exempt_enter():
    screen = make_label_screen("Amount", "Pay now")
    search_icon = Element(9, "icon", "search", Box(960, 120, 1020, 180), (990, 150))
    assert (
        get_risk_kind(Press(key="enter"), replace(screen, elements=(*screen.elements, search_icon)), keyboard=True)
        == "pay"
    )


def test_send_slider_under_an_amount_is_a_payment():
    assert get_risk_kind(Scroll(direction="left"), make_label_screen("$250.00", "Slide to send")) == "pay"


@pytest.mark.parametrize("label", ["Slide to pay", "向右滑动支付", "Swipe right to place order"])
def test_payment_slider_is_a_payment_for_swipe_and_scroll(label):
    screen = make_label_screen(label)
    assert get_risk_kind(Swipe(point=(100, 575), to=Target(point=(1000, 575))), screen) == "pay"
    assert get_risk_kind(Scroll(direction="left"), screen) == "pay"


def test_scrolling_over_a_buy_button_has_no_risk():
    screen = make_label_screen("Buy now")
    assert get_risk_kind(Swipe(point=(540, 575), to=Target(point=(540, 100))), screen) is None
    assert get_risk_kind(Scroll(point=(540, 575)), screen) is None


def test_drag_to_uninstall_is_an_uninstall():
    assert (
        get_risk_kind(Drag(point=(100, 2000), to=Target(point=(540, 575))), make_label_screen("Uninstall"))
        == "uninstall"
    )


def test_delete_key_of_a_keypad_has_no_risk_but_a_delete_button_does():
    def make_element(text, x, y):
        return Element(0, "text", text, Box(x - 30, y - 30, x + 30, y + 30), (x, y))

    keys = [make_element(str(n + 1), 200 + n % 3 * 300, 1400 + n // 3 * 200) for n in range(9)]
    screen = replace(
        make_label_screen(), elements=(*keys, make_element("Delete", 800, 2000), make_element("Delete", 1000, 150))
    )
    assert get_risk_kind(Tap(point=(800, 2000)), screen) is None
    assert get_risk_kind(Tap(point=(1000, 150)), screen) == "delete"


def test_payment_pin_payment_link_and_terminal_input_are_risky():
    screen = make_label_screen("请输入支付密码", "5")
    assert classify_last_element_tap(screen) == get_risk_kind(Type(text="123456"), screen) == "pay"
    assert get_risk_kind(OpenLink(url="alipays://platformapi/startapp"), make_label_screen()) == "pay"
    assert get_risk_kind(Type(text="ls"), make_label_screen(), runs_commands=True) == "command"
