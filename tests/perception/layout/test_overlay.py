"""Detection of overlays, and of the buttons that close an ad."""

import pytest

from perception.geometry import get_containment_ratio
from tests.support.screenshot_builder import ScreenshotBuilder, parse_screenshot


def get_close_buttons(screen):
    return [element for element in screen.elements if "closes_ad" in element.states]


def draw_dialog(message, background="white", foreground="black", panel_color="white"):
    builder = ScreenshotBuilder(background=background, foreground=foreground)
    builder.draw_text("Shop", 60, 76, size=20)
    builder.draw_cross(28, 70)
    builder.draw_text("Wireless headphones", 16, 700)
    builder.dim_screen()
    panel_box = builder.draw_rectangle((40, 300, 376, 520), panel_color, radius=16)
    builder.draw_text(message, 64, 400)
    return builder, panel_box


@pytest.mark.parametrize("theme", [("white", "black", "white"), ("#202020", "white", "#383838")])
def test_dialog_over_a_dimmed_page_is_an_overlay(theme):
    builder, panel_box = draw_dialog("Delete this note?", *theme)
    screen = parse_screenshot(builder)
    assert get_containment_ratio(panel_box, screen.overlay) > 0.95
    assert get_containment_ratio(screen.overlay, panel_box) > 0.95
    assert (screen.title, get_close_buttons(screen)) == ("Shop", [])


def test_bright_card_on_a_dark_theme_is_not_an_overlay():
    builder = ScreenshotBuilder(background="#121212", foreground="white")
    builder.draw_text("Gallery", 16, 76, size=20)
    builder.draw_rectangle((40, 300, 376, 520), "white")
    assert parse_screenshot(builder).overlay is None


@pytest.mark.parametrize(("position", "color"), [((352, 324), "black"), ((208, 560), "white")])
def test_cross_inside_or_below_an_overlay_is_a_close_button(position, color):
    builder, _ = draw_dialog("Half price today")
    cross_box = builder.draw_cross(*position, color=color)
    (button,) = get_close_buttons(parse_screenshot(builder))
    assert cross_box.contains(button.point)


@pytest.mark.parametrize("message", ["Allow access to your photos?", "We use cookies", "请阅读并同意隐私政策"])
def test_consent_dialog_has_no_close_button(message):
    builder, _ = draw_dialog(message)
    builder.draw_cross(352, 324)
    builder.draw_text("Skip", 300, 490)
    assert get_close_buttons(parse_screenshot(builder)) == []


@pytest.mark.parametrize(
    ("label", "expected_count"), [("Skip", 1), ("Skip 3", 1), ("5 跳过", 1), ("Skip this payment", 0)]
)
def test_skip_label_is_a_close_button_only_without_other_words(label, expected_count):
    builder = ScreenshotBuilder(background="#c02020", foreground="white")
    builder.draw_text(label, 396, 70, anchor="rs")
    assert len(get_close_buttons(parse_screenshot(builder))) == expected_count
