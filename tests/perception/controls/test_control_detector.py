"""The bundled network, on controls that the training code did not draw."""

import pytest

from tests.support.screenshot_builder import ScreenshotBuilder, find_element, parse_screenshot

THEMES = [{"background": "white", "foreground": "black"}, {"background": "#202124", "foreground": "white"}]


@pytest.mark.parametrize("theme", THEMES)
def test_form_has_labeled_fields_and_a_button(theme):
    builder = ScreenshotBuilder(**theme)
    for caption, top in (("Name", 200), ("Address", 300)):
        builder.draw_text(caption, 24, top - 8, size=14)
        builder.draw_outline(24, top, 392, top + 48, width=1, radius=4, color="gray")
    builder.draw_text("Ada Lovelace", 36, 230)
    builder.draw_rectangle((24, 400, 392, 448), "#1a73e8", radius=8)
    builder.draw_text("Register", 208, 430, color="white", anchor="ms")
    screen = parse_screenshot(builder)
    fields = [(element.control_label, element.text) for element in screen.elements if "editable" in element.states]
    assert fields == [("Name", "Ada Lovelace"), ("Address", "")]
    assert find_element(screen, "Register").role == "button"


@pytest.mark.parametrize("theme", THEMES)
def test_switches_and_checkboxes_have_their_states(theme):
    builder = ScreenshotBuilder(**theme)
    for label, y, is_on in (("Bluetooth", 200, True), ("Hotspot", 260, False)):
        builder.draw_text(label, 24, y + 6)
        builder.draw_rectangle((344, y - 14, 394, y + 14), "#34c759" if is_on else "#999", radius=14)
        builder.draw_rectangle((346 + 22 * is_on, y - 12, 370 + 22 * is_on, y + 12), "white", radius=12)
    builder.draw_rectangle((24, 340, 44, 360), "#1a73e8", radius=3)
    builder.draw_line(28, 350, 32, 355, 41, 345, color="white")
    builder.draw_text("Remember me", 56, 356)
    builder.draw_outline(24, 390, 44, 410, radius=3, color="gray")
    builder.draw_text("Send updates", 56, 406)
    toggles = {e.control_label: e.states for e in parse_screenshot(builder).elements if e.role == "toggle"}
    on, off = {"checked"}, {"unchecked"}
    assert toggles == {"Bluetooth": on, "Hotspot": off, "Remember me": on, "Send updates": off}
