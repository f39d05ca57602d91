"""A target without a constant label gets a readable line, which resolves to that target or fails."""

from dataclasses import replace

import cv2
import pytest

from mobile_agent.flows.generation.locator_builder import create_locator
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.locator import find_element_at, resolve_locator
from mobile_agent.flows.syntax.formatter import format_command, format_line
from mobile_agent.flows.syntax.grammar import parse_command
from mobile_agent.flows.syntax.parser import parse_flow
from perception.screen import Box, Element
from tests.support.positioned_screens import make_positioned_screen


def add_element(screen, box, kind="icon", text="", marker=None, **fields):
    if marker is not None:
        cv2.drawMarker(screen.image, box.center, (0, 0, 0), marker, 18, 3)
    element = Element(len(screen.elements) + 1, kind, text, box, box.center, **fields)
    return replace(screen, elements=(*screen.elements, element))


def add_field(screen, top, left=100, **fields):
    box = Box(left, top, left + 140, top + 30)
    return add_element(screen, box, "text", states=frozenset({"editable"}), role="text_field", **fields)


def add_stars(screen, top, count=5):
    for index in range(count):
        screen = add_element(screen, Box(150 + 40 * index, top, 174 + 40 * index, top + 24), marker=cv2.MARKER_STAR)
    return screen


def save_tap(screen, point, **options):
    """Return the text of the saved step, and the command that is parsed from its line."""
    command = create_locator("tap", screen, find_element_at(screen, point), point, **options)
    (line,) = parse_flow(format_line(command), split_clauses=False).lines
    return format_command(command), line.command


def make_form(*captions, has_control_labels=True):
    screen = make_positioned_screen(*((caption, 20, 207 + 60 * index) for index, caption in enumerate(captions)))
    for index, caption in enumerate(captions):
        screen = add_field(screen, 200 + 60 * index, control_label=caption if has_control_labels else "")
    return screen


@pytest.mark.parametrize(
    ("has_control_labels", "expected_text"), [(True, 'Tap the "City" field'), (False, 'Tap the field next to "City"')]
)
def test_empty_field_is_found_by_its_caption(has_control_labels, expected_text):
    text, command = save_tap(make_form("Name", "City", has_control_labels=has_control_labels), (170, 275))
    assert text == expected_text
    assert resolve_locator(make_form("City", "Name"), command, {}).point == (170, 215)
    undetected_field = add_field(
        make_positioned_screen(("Name", 20, 207), ("City", 20, 250)), 200, control_label="Name"
    )
    with pytest.raises(StepMismatchError):
        resolve_locator(undetected_field, command, {})


def test_unlabeled_control_is_named_by_its_id_and_not_by_a_label_derived_from_it():
    def make_screen(left):
        box, screen = Box(left, 60, left + 24, 84), make_positioned_screen()
        fields = {"resource_id": "btn_buy", "description": "btn buy", "marker": cv2.MARKER_DIAMOND}
        return replace(add_element(screen, box, **fields), tree="<hierarchy/>")

    text, command = save_tap(make_screen(300), (312, 72))
    assert (text, resolve_locator(make_screen(40), command, {}).point) == ('Tap id "btn_buy"', (52, 72))
    assert resolve_locator(replace(make_screen(40), tree=None), command, {}).point == (52, 72)


def test_equal_icons_of_one_row_are_counted_within_that_row():
    def make_ratings(*names, count=5):
        screen = make_positioned_screen(*((name, 20, 304 + 80 * index) for index, name in enumerate(names)))
        for index in range(len(names)):
            screen = add_stars(screen, 300 + 80 * index, count)
        return screen

    text, command = save_tap(make_ratings("Food", "Service"), (282, 392))
    assert text == 'Tap the 4th icon next to "Service"'
    assert resolve_locator(make_ratings("Service", "Food"), command, {}).point == (282, 312)
    with pytest.raises(StepMismatchError, match="only 3"):
        resolve_locator(make_ratings("Service", "Food", count=3), command, {})


def test_ordinal_fails_if_an_added_target_has_shifted_it():
    def make_buttons(*tops):
        return make_positioned_screen(*(("Add", 20, top) for top in tops))

    text, command = save_tap(make_buttons(300, 400), (30, 408))
    assert (text, resolve_locator(make_buttons(200, 300), command, {}).point[1]) == ('Tap the 2nd "Add"', 308)
    with pytest.raises(StepMismatchError, match="ambiguous"):
        resolve_locator(make_buttons(200, 300, 400), command, {})


def test_targets_at_equal_distances_from_the_neighbor_are_ambiguous():
    screen = make_positioned_screen(("Edit", 100, 300), ("Rice", 200, 300), ("Edit", 300, 300))
    with pytest.raises(StepMismatchError, match="2 times"):
        resolve_locator(screen, parse_command('Tap Edit next to "Rice"'), {})


def test_undetected_image_moves_with_its_anchor_and_must_look_the_same():
    def make_gallery(top, marker=cv2.MARKER_TRIANGLE_UP):
        screen = make_positioned_screen(("Holiday", 20, top))
        cv2.drawMarker(screen.image, (208, top + 150), (0, 0, 0), marker, 36, 5)
        return screen

    text, command = save_tap(make_gallery(300), (208, 450))
    assert text == "Tap at 50%, 50%"
    assert resolve_locator(make_gallery(400), command, {}).point == pytest.approx((208, 550), abs=1)
    for screen in (make_gallery(300, cv2.MARKER_TILTED_CROSS), make_positioned_screen(("Work", 20, 300))):
        with pytest.raises(StepMismatchError):
            resolve_locator(screen, command, {})


@pytest.mark.parametrize(
    ("saved_value", "later_value", "expected_text"),
    [
        ("Connected", "Off", 'Tap the status next to "Backup"'),
        ("Thu, Oct 5", "Fri, Nov 17", 'Tap the date next to "Backup"'),
        ("3 seconds ago", "2 hours ago", 'Tap the time next to "Backup"'),
        ("2026年10月5日", "2027年1月8日", 'Tap the date next to "Backup"'),
        ("Order #1042", "Order #1077", 'Tap "Order"'),
    ],
)
def test_volatile_text_is_no_label(saved_value, later_value, expected_text):
    def make_rows(value, top):
        return make_positioned_screen(("Backup", 20, top), (value, 20, top + 20), ("Storage", 20, 600))

    text, command = save_tap(make_rows(saved_value, 300), (40, 328))
    assert (text, resolve_locator(make_rows(later_value, 400), command, {}).text) == (expected_text, later_value)


def test_date_stays_the_label_if_it_was_requested_or_is_one_of_several_options():
    options = make_positioned_screen(("Delivery", 20, 280), ("Oct 5", 20, 300), ("Oct 6", 20, 330))
    assert save_tap(options, (40, 308))[0] == 'Tap "Oct 5"'
    single_value = make_positioned_screen(("Delivery", 20, 280), ("Oct 5", 20, 300))
    assert save_tap(single_value, (40, 308), is_requested=lambda _: True)[0] == 'Tap "Oct 5"'


@pytest.mark.parametrize("detail", ["5 minutes ago", "Delivered", "AB20417"])
def test_neighbor_is_the_constant_text_of_the_row(detail):
    rows = [("Tea", 300), ("Rice", 400)]
    labels = [label for name, y in rows for label in ((name, 20, y), (detail, 200, y), ("Edit", 340, y))]
    assert save_tap(make_positioned_screen(*labels), (350, 408))[0] == 'Tap "Edit" next to "Rice"'


@pytest.mark.parametrize(
    ("saved_label", "later_label", "is_found"),
    [("Text Tr", "Text Tτ", True), ("三 Search notes", "Search notes", True), ("Plan A", "Plan B", False)],
)
def test_icon_that_ocr_joined_to_a_label_may_be_read_differently(saved_label, later_label, is_found):
    _, command = save_tap(make_positioned_screen((saved_label, 20, 300)), (45, 308))
    try:
        resolved_label = resolve_locator(make_positioned_screen((later_label, 20, 300)), command, {}).text
    except StepMismatchError:
        resolved_label = ""
    assert resolved_label == (later_label if is_found else "")


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"role": "text_field"}, 'Copy the field to the clipboard next to "Code"'),
        ({}, "Copy at 40.9%, 23.9% to the clipboard"),
    ],
)
def test_content_of_a_copied_field_is_no_label(fields, expected_text):
    def make_screen(content):
        return add_element(
            make_positioned_screen(("Code", 20, 207)), Box(100, 200, 240, 230), "text", content, **fields
        )

    screen = make_screen("Blue heron")
    command = create_locator("copy", screen, screen.elements[1], (170, 215), has_content=True)
    (line,) = parse_flow(format_line(command), split_clauses=False).lines
    assert line.text == expected_text
    assert resolve_locator(make_screen("Red kite"), line.command, {}).point == pytest.approx((170, 215), abs=1)
