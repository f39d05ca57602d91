"""Text assertions on constructed screens, with a UI tree and from pixels alone."""

import pytest

from perception.query.text_assertions import check_text_absent, check_text_present
from tests.support.screenshot_builder import format_dump, format_node
from tests.support.structured_screens import make_keyboard_labels, make_keypad_labels, parse_labels, parse_widgets

HEADING = ("Overview", 20, 50)
FIELD = {"class_": "android.widget.EditText"}
BUTTON = {"class_": "android.widget.Button", "clickable": True}


@pytest.fixture(params=[parse_labels, parse_widgets], ids=["pixels", "tree"])
def make_screen(request):
    return lambda *widgets: request.param(HEADING, *widgets)


@pytest.mark.parametrize(
    ("expected", "shown"),
    [
        ("Sent", "Message not sent"),
        ("saved", "Your note couldn’t be saved"),
        ("Saved", "No changes were saved"),
        ("Message sent", "No message sent"),
        ("delivered", "Not yet delivered"),
        ("connect", "Unable to connect"),
        ("Upload", "Upload failed"),
        ("refundable", "Non-refundable fare"),
        ("Verified", "Verified: No"),
        ("保存", "未保存"),
        ("保存", "保存失败"),
        ("发送", "消息无法发送"),
        ("支付成功", "订单没有支付成功"),
        ("上传", "上传图片失败"),
    ],
)
def test_negated_text_is_not_present(make_screen, expected, shown):
    failure = check_text_present(make_screen((shown, 20, 300)), expected)
    assert failure == f'"{expected}" is not on the screen: the closest text, "{shown}", negates it'


@pytest.mark.parametrize(
    ("expected", "shown"),
    [
        ("Sent", "Message sent"),
        ("not sent", "Message not sent"),
        ("Message", "Message not sent"),
        ("milk", "Do not forget the milk"),
        ("Sign up", "Don't have an account? Sign up"),
        ("Saved", "No errors. Saved"),
        ("Sent", "1 not sent, 2 sent"),
        ("消息", "未读消息"),
        ("保存", "已保存"),
        ("482913", "Code 482 913"),
        ("9:00", "9:00 AM"),
        ("Loading...", "Loading…"),
    ],
)
def test_whole_words_are_present_and_not_gone(make_screen, expected, shown):
    screen = make_screen((shown, 20, 300))
    assert check_text_present(screen, expected) == ""
    assert "is still on the screen" in check_text_absent(screen, expected)


@pytest.mark.parametrize(
    ("expected", "shown"),
    [
        ("Saved", "Unsaved"),
        ("9", "9:41"),
        ("12", "1 2"),
        ("Mall", "Mail"),
        ("Can", "Can't"),
        ("$5", "-$5"),
        ("5", "-$5"),
    ],
)
def test_part_of_a_word_or_number_is_not_present(make_screen, expected, shown):
    assert f'the closest text, "{shown}"' in check_text_present(make_screen((shown, 20, 300)), expected)


def test_negation_on_the_previous_line_of_a_paragraph_counts():
    assert "negates it" in check_text_present(parse_labels(("Could not be", 20, 300), ("saved", 20, 320)), "Saved")


@pytest.mark.parametrize(("expected", "shown"), [("9", "9:41"), ("9:41", "9:41"), ("100%", "100%"), ("LTE", "LTE")])
def test_status_bar_does_not_count(make_screen, expected, shown):
    assert f'"{shown}", is in the status bar' in check_text_present(make_screen((shown, 20, 4)), expected)


@pytest.mark.parametrize("expected", ["q", "we", "English", "hello"])
def test_keyboard_does_not_count(expected):
    keyboard = [("hello", 180, 580), *make_keyboard_labels(), ("English", 180, 790)]
    assert check_text_present(parse_labels(HEADING, *keyboard), expected)
    assert check_text_present(parse_widgets(HEADING, pixel_labels=keyboard), expected)


def test_keypad_keys_do_not_count_but_its_display_does(make_screen):
    screen = make_screen(("7", 380, 300), *make_keypad_labels())
    assert 'spans two separate elements, "1" and "2"' in check_text_present(screen, "12")
    assert "is a key of a keypad" in check_text_present(screen, "5")
    assert check_text_present(screen, "7") == ""


@pytest.mark.parametrize(
    ("first", "second", "expected"), [("Order", "Placed", "Order placed"), ("已", "付款", "已付款")]
)
@pytest.mark.parametrize("position", [(200, 300), (20, 340)], ids=["same row", "next row"])
def test_text_cannot_span_two_elements(make_screen, first, second, expected, position):
    screen = make_screen((first, 20, 300), (second, *position))
    assert "spans two separate elements" in check_text_present(screen, expected)


def test_field_content_counts_only_if_accepted_and_its_hint_always_counts():
    screen = parse_widgets(
        ("Alice", 20, 300, FIELD | {"hint": "Name"}), ("Message", 20, 400, FIELD | {"hint": "Message"})
    )
    assert "is in a text field" in check_text_present(screen, "Alice")
    assert check_text_present(screen, "Alice", accepts_field=lambda field: field.control_label == "Name") == ""
    assert check_text_present(screen, "Message") == check_text_present(screen, "Name") == ""


@pytest.mark.parametrize(("text", "is_present"), [("Message", True), ("See you soon", False)])
def test_text_left_of_send_is_a_draft_unless_it_is_a_hint(text, is_present):
    assert (check_text_present(parse_labels((text, 20, 800), ("Send", 360, 800)), text) == "") is is_present


@pytest.mark.parametrize(
    "target", ["Buy now button", "Buy now按钮", "the Buy now button", "buy now link", "Buy now 选项"]
)
def test_target_with_a_role_word_is_not_gone(make_screen, target):
    failure = check_text_absent(make_screen(("Buy now", 20, 300, BUTTON)), target, allows_role_word=True)
    assert failure == f'"{target}" is still on the screen, as "Buy now"'
    assert check_text_absent(make_screen(("Sold out", 20, 300)), target, allows_role_word=True) == ""


def test_role_word_must_agree_with_the_element():
    screen = parse_widgets(("Share", 20, 300, BUTTON), ("Total", 20, 400))
    assert check_text_present(screen, "Share button", allows_role_word=True) == ""
    for target in ("Share link", "Share field", "Total button"):
        assert check_text_present(screen, target, allows_role_word=True)


@pytest.mark.parametrize("recognized", [["Buy nov"], ["8uy n0w"], ["Buy no"], ["ABuy now"], ["Buy", "Now"]])
def test_near_miss_by_ocr_is_not_gone(recognized):
    screen = parse_labels(HEADING, *((text, 20 + 36 * index, 300) for index, text in enumerate(recognized)))
    assert "OCR read" in check_text_absent(screen, "Buy now")


def test_similar_text_of_the_tree_and_a_negated_text_are_gone(make_screen):
    assert check_text_absent(parse_widgets(("Order 123", 20, 300)), "Order 124") == ""
    assert check_text_absent(make_screen(("Not connected", 20, 300)), "Connected") == ""


@pytest.mark.parametrize("text", ["Купить", "구매", "3", "+"])
def test_text_that_ocr_cannot_read_is_gone_only_with_a_tree(text):
    assert "there is no UI tree" in check_text_absent(parse_labels(HEADING), text)
    assert check_text_absent(parse_widgets(HEADING), text) == ""


@pytest.mark.parametrize("labels", [[], [("9:41", 20, 4)], make_keyboard_labels()], ids=["blank", "clock", "keyboard"])
def test_unreadable_screen_fails_both_checks(labels):
    for check in (check_text_present, check_text_absent):
        assert "cannot be read" in check(parse_labels(*labels), "Buy now")


def test_toast_in_front_of_the_keyboard_is_not_gone():
    assert "still on the screen" in check_text_absent(
        parse_labels(HEADING, *make_keyboard_labels(), ("Saved", 180, 790)), "Saved"
    )


def test_ocr_line_that_joins_two_nodes_does_not_count():
    tree = format_dump(format_node((20, 300, 60, 316), text="Order"), format_node((20, 50, 84, 66), text="Overview"))
    screen = parse_labels(HEADING, ("Order placed", 20, 300), tree=tree)
    assert "spans separate elements" in check_text_present(screen, "Order placed")


def test_web_view_node_with_wrong_bounds_is_not_gone():
    web_view = format_node((0, 100, 416, 800), format_node((20, 500, 120, 516), text="1 / 5"), class_="WebView")
    screen = parse_labels(HEADING, tree=format_dump(format_node((20, 50, 84, 66), text="Overview"), web_view))
    assert "a web view still lists it" in check_text_absent(screen, "1 / 5")
