"""Tests of the demo apps, driven through the labels in their UI dumps."""

import pytest

from mobile_agent.virtual.apps.calculator import evaluate_formula
from mobile_agent.virtual.ui.handset import Handset
from mobile_agent.virtual.ui.keycodes import KEYCODE_APP_SWITCH, KEYCODE_BACK, KEYCODE_ENTER, KEYCODE_HOME
from tests.support.handset import (
    FakeClock,
    find_node,
    get_center,
    get_nodes,
    get_texts,
    parse_bounds,
    scroll_to_label,
    tap_labels,
)


@pytest.fixture
def handset():
    return Handset((360, 780), clock=FakeClock())


@pytest.mark.parametrize("size", [(360, 780), (360, 640), (800, 500)])
def test_every_app_launches_and_renders_at_the_screen_size(size):
    handset, screenshots = Handset(size), set()
    for label in ("Settings", "Notes", "Chat", "Shop", "Weather", "Lights", "Videos", "Calculator"):
        handset.press_key(KEYCODE_HOME)
        tap_labels(handset, label)
        assert handset.page.startswith(label.lower())
        assert handset.render_screen().size == size
        screenshots.add(handset.render_screen().tobytes())
    assert len(screenshots) == 8
    tap_labels(handset, "1", "0", "÷", "4", "=")
    assert handset.calculator.history == [("10÷4", "2.5")]


@pytest.mark.parametrize(
    ("formula", "expected"), [("2+3×4", "14"), ("0.1+0.2", "0.3"), ("2×-3", "-6"), ("1÷0", "Error"), ("5+", "Error")]
)
def test_calculator_applies_precedence_and_rejects_invalid_formulas(formula, expected):
    assert evaluate_formula(formula) == expected


def test_settings_toggles_a_switch_and_scrolls_to_read_only_values(handset):
    tap_labels(handset, "Settings", "Network & internet", "Airplane mode")
    assert handset.settings.switches["Airplane mode"]
    assert [node["checked"] for node in get_nodes(handset) if node["checkable"] == "true"] == ["true"] * 3 + ["false"]
    handset.press_key(KEYCODE_BACK)
    assert "关于手机" not in get_texts(handset)
    scroll_to_label(handset, "关于手机")
    tap_labels(handset, "关于手机")
    assert get_texts(handset)[get_texts(handset).index("Android版本") + 1] == "14"


def test_note_is_saved_and_deleted_only_after_confirmation(handset):
    tap_labels(handset, "Notes", "New note")
    handset.type_text("Plan")
    handset.press_key(KEYCODE_ENTER)
    handset.type_text('<a> & "茶"')
    tap_labels(handset, "Save", "Delete", "Cancel")
    assert handset.notes.notes["Plan"] == '<a> & "茶"'
    assert '<a> & "茶"' in get_texts(handset)
    handset.press_key(KEYCODE_BACK)
    handset.swipe(*[get_center(find_node(handset, "Plan"))] * 2, 1.0)
    tap_labels(handset, "Delete")
    assert handset.notes.deleted == ["Plan"]
    assert "Plan" not in get_texts(handset)


def test_chat_accepts_text_only_in_a_focused_field(handset):
    tap_labels(handset, "Chat", "Navigate up", "李雷")
    handset.type_text("lost")
    assert not handset.is_keyboard_shown
    tap_labels(handset, "Message")
    handset.type_text("九点")
    tap_labels(handset, "Send", "Send")
    assert handset.chat.sent == [("李雷", "九点")]


def test_checkout_requires_a_slide_gesture(handset):
    tap_labels(handset, "Shop", "Search products")
    handset.type_text("travel mug")
    handset.press_key(KEYCODE_ENTER)
    tap_labels(handset, "Travel mug", "Add to cart", "Navigate up", "Navigate up", "Cart", "Checkout", "Slide to pay")
    assert handset.shop.orders == []
    left, top, right, _ = parse_bounds(find_node(handset, "Slide to pay"))
    handset.swipe((left + 10, top + 10), (right - 10, top + 10), 0.5)
    assert handset.shop.orders == [(("Travel mug",), 85, "slide")]


def test_account_masks_the_password_and_marks_the_wallet_secure(handset):
    tap_labels(handset, "Shop", "Account", "Sign in", "Username")
    handset.type_text("demo")
    handset.press_key(KEYCODE_ENTER)
    handset.type_text("open-sesame")
    assert "open-sesame" not in handset.dump_ui_tree()
    handset.press_key(KEYCODE_ENTER)
    assert (handset.shop.account.user, handset.is_secure) == ("demo", False)
    tap_labels(handset, "Wallet")
    assert handset.is_secure


def test_lights_accepts_taps_without_a_ui_tree(handset):
    tap_labels(handset, "Lights")
    handset.tap(180, 125)
    assert get_nodes(handset) == []
    assert [room for room, is_on in handset.lights.lit.items() if is_on] == ["Living room"]


def test_render_returns_a_new_image_only_for_an_animated_page():
    clock = FakeClock()
    handset = Handset((360, 780), clock=clock)
    for app, is_animated in ((handset.weather, False), (handset.videos, True)):
        handset.launch_app(app.package)
        initial_image = handset.render_screen()
        clock.now += 1
        assert (handset.render_screen() is not initial_image) == is_animated


def test_app_resumes_its_back_stack_unless_it_was_stopped(handset):
    tap_labels(handset, "Weather", "北京")
    handset.press_key(KEYCODE_APP_SWITCH)
    tap_labels(handset, "Weather")
    assert "26°C" in get_texts(handset)
    handset.stop_app(handset.weather.package)
    assert handset.page == "launcher/home"
    assert handset.open_link("weather://")
    assert handset.page == "weather/cities"
    assert not handset.open_link("mailto:bob")
