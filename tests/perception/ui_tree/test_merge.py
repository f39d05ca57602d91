"""Merging a UI tree with the elements detected in the screenshot."""

import pytest

from perception.element_detector import ElementDetector
from perception.layout.reading_order import MAX_ELEMENT_COUNT
from perception.perceiver import Perceiver
from perception.ui_tree.parser import MAX_NODE_COUNT
from tests.support.ocr import get_ocr_directory
from tests.support.screenshot_builder import (
    ScreenshotBuilder,
    find_element,
    format_dump,
    format_node,
    get_perceiver,
    get_texts,
    parse_screenshot,
)

FIELD_CLASS = "android.widget.EditText"


@pytest.fixture(params=["auto", "tree"])
def parser(request):
    perceiver = get_perceiver() if request.param == "auto" else Perceiver("tree")
    return perceiver.create_parser()


def test_tree_text_replaces_ocr_text(parser):
    builder = ScreenshotBuilder()
    title_node = format_node(builder.draw_text("Café menu", 16, 76, size=20), text="Café  menu")
    body_node = format_node(builder.draw_text("Train to Hangzhou on...", 16, 200), text="Train to Hangzhou on Friday")
    screen = parser.parse_screen(builder.image, format_dump(title_node, body_node))
    assert (get_texts(screen), screen.title) == (["Café  menu", "Train to Hangzhou on Friday"], "Café  menu")


def test_row_label_inherits_the_state_of_its_switch(parser):
    builder, rows = ScreenshotBuilder(), []
    for top, label, attributes in ((200, "Bluetooth", {"checked": True}), (260, "Airplane mode", {})):
        switch_box = builder.draw_rectangle((340, top + 16, 392, top + 44), radius=14)
        switch_node = format_node(switch_box, checkable=True, **attributes)
        label_node = format_node(builder.draw_text(label, 16, top + 36), text=label)
        rows.append(format_node(builder.to_pixels(0, top, 416, top + 60), label_node, switch_node, clickable=True))
    screen = parser.parse_screen(builder.image, format_dump(*rows))
    assert find_element(screen, "Bluetooth").states == {"clickable", "checked"}
    assert find_element(screen, "Airplane mode").states == {"clickable", "unchecked"}


def test_text_field_has_the_node_bounds_and_a_password_is_masked(parser):
    builder = ScreenshotBuilder()
    name_box, password_box = builder.draw_outline(16, 200, 400, 250), builder.draw_outline(16, 300, 400, 350)
    builder.draw_text("hunter2", 28, 332)
    tree = format_dump(
        format_node(name_box, hint="Name", focused=True, class_=FIELD_CLASS),
        format_node(password_box, text="hunter2", password=True, class_=FIELD_CLASS),
    )
    name_field, password_field = parser.parse_screen(builder.image, tree).elements
    assert (name_field.box, name_field.text, name_field.description) == (name_box, "", "Name")
    assert name_field.states >= {"editable", "focused"}
    assert (password_field.box, password_field.text) == (password_box, "•••••••")
    assert password_field.states >= {"editable", "password"}


def test_unlabeled_clickable_node_is_retained_and_invisible_nodes_are_dropped(parser):
    builder = ScreenshotBuilder()
    label_nodes = [
        format_node(builder.draw_text(text, 16, y), text=text) for text, y in (("Inbox", 100), ("Drafts", 150))
    ]
    button_box = builder.draw_rectangle((330, 700, 390, 760), "#3366cc", radius=30).expand(4)
    invisible_nodes = [
        format_node((40, 40, 40, 90), text="No width"),
        format_node((2000, 400, 2400, 440), text="Next page"),
        format_node(builder.to_pixels(16, 400, 200, 440), text="Nothing drawn"),
        format_node(builder.to_pixels(335, 715, 385, 745), text="Beneath", clickable=True),
    ]
    tree = format_dump(*label_nodes, *invisible_nodes, format_node(button_box, clickable=True))
    screen = parser.parse_screen(builder.image, tree)
    assert get_texts(screen) == ["Inbox", "Drafts"]
    assert [element.box for element in screen.elements if element.kind == "icon"] == [button_box]


def test_tap_point_is_in_the_unoccluded_area_of_its_element(parser):
    builder = ScreenshotBuilder()
    card_box = builder.draw_rectangle((16, 300, 400, 400), "#dddddd")
    button_box = builder.draw_rectangle((120, 280, 410, 420), "#3366cc")
    tree = format_dump(
        format_node(card_box.expand(4), clickable=True, content_desc="Photo"),
        format_node(button_box.expand(4), clickable=True),
    )
    point = find_element(parser.parse_screen(builder.image, tree), "Photo").point
    assert card_box.contains(point) and not button_box.contains(point)


def test_popup_in_the_same_window_occludes_the_rows_behind_it(parser):
    builder = ScreenshotBuilder()
    baselines = {"Lamp": 120, "Mug": 450, "Tea": 700}
    rows = [format_node(builder.draw_text(label, 80, y), text=label) for label, y in baselines.items()]
    builder.dim_screen()
    panel_box = builder.draw_rectangle((40, 300, 376, 520), "white")
    builder.draw_rectangle((60, 442, 356, 490), "#f0c000")
    popup_node = format_node(panel_box, format_node(builder.draw_text("Half price", 80, 360), text="Half price"))
    screen = parser.parse_screen(builder.image, format_dump(*rows, popup_node))
    assert get_texts(screen) == ["Lamp", "Half price", "Tea"]


def draw_settings_page():
    builder = ScreenshotBuilder()
    labels = ["Battery", "Storage", "Sound"]
    return builder, [builder.draw_text(label, 16, 200 + 60 * row) for row, label in enumerate(labels)]


def format_contacts_dump():
    """Return a dump that has the bounds of the settings page, but different texts."""
    _, boxes = draw_settings_page()
    return format_dump(
        *(format_node(box, text=text) for box, text in zip(boxes, ["Alice", "Bob", "Carol"], strict=True))
    )


@pytest.mark.parametrize(
    "tree",
    [
        "ERROR: could not get idle state.",
        '<hierarchy rotation="0" />',
        format_dump(),
        format_dump(format_node((0, 0, 50, 50), text="cut off"))[:-30] + "</hierarchy>",
        '<!DOCTYPE h [<!ENTITY a "Battery">]><hierarchy><node text="&a;" bounds="[0,300][400,420]"/></hierarchy>',
        format_dump(format_node((0, 300, 400, 420), text="Battery") * (MAX_NODE_COUNT + 1)),
        format_contacts_dump(),
    ],
    ids=["error", "empty", "root only", "malformed", "entity", "too large", "different screen"],
)
def test_invalid_or_mismatched_tree_is_ignored(tree):
    builder, _ = draw_settings_page()
    screen = parse_screenshot(builder, tree)
    assert (get_texts(screen), screen.tree) == (["Battery", "Storage", "Sound"], None)


def test_vision_mode_ignores_the_tree():
    builder, boxes = draw_settings_page()
    tree = format_dump(format_node(boxes[0], text="Battery!"))
    screen = Perceiver("vision", get_ocr_directory()).create_parser().parse_screen(builder.image, tree)
    assert (get_texts(screen)[0], screen.tree) == ("Battery", None)


def test_merging_a_tree_later_does_not_repeat_element_detection(monkeypatch):
    builder, boxes = draw_settings_page()
    image, parser = builder.image, get_perceiver().create_parser()
    parser.parse_screen(image)
    monkeypatch.delattr(ElementDetector, "detect_elements")
    screen = parser.parse_screen(image, format_dump(format_node(boxes[0], text="Battery!")))
    assert get_texts(screen) == ["Battery!", "Storage", "Sound"]


def test_element_count_is_bounded_for_a_very_wide_and_deep_tree():
    builder, boxes = draw_settings_page()
    row_boxes = (boxes[0]._replace(right=boxes[0].right + number % 600) for number in range(10_000))
    sibling_nodes = "".join(format_node(box, text=f"Row {number}") for number, box in enumerate(row_boxes))
    nested_nodes = format_node(boxes[1], clickable=True)[: -len("</node>")] * 10_000 + "</node>" * 10_000
    screen = Perceiver("tree").create_parser().parse_screen(builder.image, format_dump(nested_nodes, sibling_nodes))
    assert len(screen.elements) == MAX_ELEMENT_COUNT


@pytest.mark.parametrize(
    "get_bounds",
    [
        lambda index: (0, 1800 + 60 * index, 800, 1850 + 60 * index),
        lambda index: (index % 400, 1719, 800, 1720),
        lambda index: (0, 1600, 800, 1720),
    ],
    ids=["below the screen", "clamped to the last pixel row", "clamped to the end of the list"],
)
def test_tree_with_thousands_of_off_screen_nodes_is_merged(parser, get_bounds):
    builder, labels = ScreenshotBuilder(), ["Inbox", "Drafts", "Archive"]
    visible_nodes = [format_node(builder.draw_text(text, 16, 200 + 60 * i), text=text) for i, text in enumerate(labels)]
    rows = [
        format_node(get_bounds(index), format_node(get_bounds(index), text=f"Item {index}"), clickable=True)
        for index in range(1500)
    ]
    screen = parser.parse_screen(builder.image, format_dump(*visible_nodes, *rows))
    assert (screen.tree is not None, get_texts(screen)) == (True, labels)


def test_title_of_a_web_view_is_not_an_element():
    builder = ScreenshotBuilder()
    label = format_node(builder.draw_text("Tasks for today", 20, 200), text="Tasks for today")
    tree = format_dump(format_node((0, 90, 832, 1600), label, text="Tasks", class_="android.webkit.WebView"))
    assert get_texts(parse_screenshot(builder, tree)) == ["Tasks for today"]


def test_cell_and_its_content_with_the_same_text_are_one_element(parser):
    builder = ScreenshotBuilder()
    content_node = format_node(builder.draw_text("Monday", 16, 200), text="Monday")
    cell_node = format_node(builder.to_pixels(8, 170, 120, 220), content_node, text="Monday")
    assert get_texts(parser.parse_screen(builder.image, format_dump(cell_node))) == ["Monday"]
