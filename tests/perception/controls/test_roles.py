"""The elements that result from given texts, icons and controls. No model is loaded."""

import pytest

from perception.controls.detector import Control
from perception.pipeline import PixelAnalysis, build_screen
from perception.query.switches import get_switch_state
from perception.scaled_image import ScaledImage
from perception.screen import Box, Element
from tests.support.screenshot_builder import ScreenshotBuilder, find_element, format_dump, format_node

FIELD = Control("text_field", Box(100, 300, 400, 350))


def parse_controls(controls, texts=(), icons=(), tree=None):
    """`texts` holds (text, x, baseline, [size, [color]]), and `icons` holds (name, center x, center y)."""
    builder = ScreenshotBuilder(scale=1)
    items = [("text", text[0], builder.draw_text(*text)) for text in texts]
    items += [("icon", name, Box(x, y, x, y).expand(9)) for name, x, y in icons]
    elements = [Element(0, kind, text, box, box.center) for kind, text, box in items]
    return build_screen(PixelAnalysis(ScaledImage(builder.image), elements, None, controls), tree, has_ocr=True)


def find_by_role(screen, role):
    (element,) = (element for element in screen.elements if element.role == role)
    return element


@pytest.mark.parametrize("caption", [("Email", 20, 330), ("Email", 100, 292), ("Email", 112, 305, 12)])
def test_empty_field_is_listed_with_its_caption(caption):
    field = find_by_role(parse_controls([FIELD], [caption]), "text_field")
    assert (field.text, field.control_label, field.states, field.box) == ("", "Email", {"editable"}, FIELD.box)


@pytest.mark.parametrize(("color", "expected_label"), [("#999", "Lisbon"), ("black", "City")])
def test_only_a_faint_text_is_the_hint_of_its_field(color, expected_label):
    field = find_by_role(parse_controls([FIELD], [("City", 20, 330), ("Lisbon", 110, 330, 16, color)]), "text_field")
    assert (field.text, field.control_label) == ("Lisbon", expected_label)


def test_icons_in_a_field_remain_separate_targets():
    screen = parse_controls([FIELD], [("shoes", 140, 330)], [("search", 118, 325), ("close", 380, 325)])
    assert [element.text for element in screen.elements] == ["search", "shoes", "close"]
    assert not find_by_role(screen, "text_field").box.contains(find_element(screen, "close").point)


def test_box_with_centered_text_is_not_a_field():
    (element,) = parse_controls([FIELD], [("Pay now", 250, 330, 16, None, "ms")]).elements
    assert (element.role, element.states) == (None, set())


@pytest.mark.parametrize(
    ("texts", "icons", "is_field"),
    [
        ([], [("search", 120, 325), ("microphone", 380, 325)], False),
        ([("G", 112, 330)], [("camera", 380, 325)], False),
        ([("Turn on backup", 112, 330)], [("next", 380, 325)], False),
        ([("Search", 140, 330)], [("search", 120, 325), ("microphone", 380, 325)], True),
        ([("G", 112, 330)], [("close", 380, 325)], True),
        ([], [("search", 380, 325)], True),
    ],
)
def test_search_widget_and_row_with_a_chevron_are_not_fields(texts, icons, is_field):
    elements = parse_controls([FIELD], texts, icons).elements
    assert any("editable" in element.states for element in elements) == is_field


def test_frame_around_a_switch_is_not_a_field():
    switch = Control("toggle", Box(340, 310, 390, 340), state="checked", shape="switch")
    screen = parse_controls([FIELD, switch], [("Porch", 112, 330)])
    assert [(element.role, element.control_label) for element in screen.elements] == [(None, ""), ("toggle", "Porch")]


def test_each_toggle_of_a_row_gives_its_state_to_its_own_caption():
    toggles = [
        Control("toggle", Box(x, 300, x + 20, 320), state=state, shape="radio")
        for x, state in ((20, "unchecked"), (150, "checked"))
    ]
    screen = parse_controls(toggles, [("Small", 48, 316), ("Large", 178, 316)], [("check", 160, 310)])
    assert [(e.text, e.control_label) for e in screen.elements if e.role] == [("radio", "Small"), ("radio", "Large")]
    assert [get_switch_state(screen, find_element(screen, text)) for text in ("Small", "Large")] == [False, True]


def test_switch_of_a_two_line_row_is_labeled_with_the_title_and_may_have_no_state():
    switch = Control("toggle", Box(350, 300, 400, 330), shape="switch")
    toggle = find_by_role(parse_controls([switch], [("Wi-Fi", 20, 311), ("Connected", 20, 331, 13)]), "toggle")
    assert (toggle.control_label, toggle.states) == ("Wi-Fi", set())


def test_button_with_an_icon_and_a_label_is_one_element():
    screen = parse_controls([Control("button", Box(100, 300, 240, 340))], [("Compose", 140, 326)], [("edit", 120, 320)])
    assert [(element.text, element.role) for element in screen.elements] == [("Compose", "button")]


def test_ui_tree_overrides_a_detected_role():
    tree = format_dump(format_node(FIELD.box, text="Search", class_="android.widget.Button", clickable=True))
    (element,) = parse_controls([FIELD], [("Search", 110, 330)], tree=tree).elements
    assert (element.role, element.states) == ("button", {"clickable"})
