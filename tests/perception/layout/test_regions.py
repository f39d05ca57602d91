"""The region, role, resource ID and control label of elements."""

import pytest
from pydantic import TypeAdapter

from perception.layout.keyboard import remove_keyboard_keys
from perception.screen import Element
from tests.support.screenshot_builder import find_element
from tests.support.structured_screens import (
    make_keyboard_labels,
    make_keypad_labels,
    parse_labels,
    parse_widgets,
)


def test_regions_from_pixels():
    labels = [("9:41", 20, 4), ("Inbox", 20, 50), ("Lunch?", 20, 200), ("hello", 180, 580), *make_keyboard_labels()]
    screen = parse_labels(*labels, ("English", 180, 790))
    regions = [find_element(screen, text).region for text in ("9:41", "Inbox", "Lunch?", "hello", "q", "English")]
    assert regions == ["status_bar", "app_bar", "content", None, "keyboard", None]
    assert (find_element(screen, "q").role, find_element(screen, "Lunch?").role) == ("key", None)
    assert remove_keyboard_keys(screen).text.split() == ["9:41", "Inbox", "Lunch?", "hello", "English"]


def test_alphabetical_index_is_not_a_keyboard():
    screen = parse_labels(*((letter, 400, 370 + 18 * index) for index, letter in enumerate("ABCDEFGHIJKLMNOPQRST")))
    assert {(element.region, element.role) for element in screen.elements} == {("content", None)}


@pytest.mark.parametrize("rows", [("123", "456", "789", "*0#"), ("789", "456", "123", ".0=")])
def test_keypad_digits_are_keys_and_the_display_is_not(rows):
    screen = parse_labels(("7", 380, 300), *make_keypad_labels(rows))
    assert [element.role for element in screen.elements] == [None] + ["key"] * 12


def test_calendar_days_are_not_keys():
    screen = parse_labels(*((str(day + 1), 20 + 55 * (day % 7), 300 + 50 * (day // 7)) for day in range(28)))
    assert {element.role for element in screen.elements} == {None}


@pytest.mark.parametrize(
    ("attributes", "expected_role"),
    [
        ({"class_": "android.widget.Button"}, "button"),
        ({"class_": "android.widget.TextView", "clickable": True}, "button"),
        ({"class_": "android.widget.TextView"}, "text"),
        ({"class_": "android.widget.EditText"}, "text_field"),
        ({"class_": "android.widget.CheckBox", "checkable": True}, "toggle"),
        ({"class_": "android.widget.SeekBar"}, "slider"),
        ({"class_": "androidx.appcompat.app.ActionBar$Tab"}, "tab"),
    ],
)
def test_role_and_resource_id_from_the_tree(attributes, expected_role):
    (element,) = parse_widgets(("Volume", 20, 300, {"resource_id": "com.example:id/volume", **attributes})).elements
    assert (element.role, element.resource_id, element.is_text_exact) == (expected_role, "volume", True)


def test_control_label_is_the_hint_or_else_the_caption():
    field = {"class_": "android.widget.EditText"}
    screen = parse_widgets(
        ("Alice", 20, 220, field | {"hint": "Name"}),
        ("City", 20, 300),
        ("Paris", 120, 300, field),
        ("Street", 20, 380),
        ("Rue Cler", 20, 400, field),
        ("Wi-Fi", 20, 500),
        ("ON", 360, 500, {"checkable": True, "text": ""}),
    )
    labels = [element.control_label for element in screen.elements if element.role in ("text_field", "toggle")]
    assert labels == ["Name", "City", "Street", "Wi-Fi"]


def test_element_stored_without_structure_has_unknown_structure():
    stored = {"number": 1, "kind": "text", "text": "OK", "box": [0, 0, 9, 9], "point": [4, 4]}
    element = TypeAdapter(Element).validate_python(stored)
    assert (element.region, element.role, element.resource_id, element.control_label) == (None, None, "", "")
