from dataclasses import replace

import pytest

from controller.actions import Scroll, ScrollTo, Target
from mobile_agent.execution.target_tracking import track_target
from mobile_agent.loop.chain import carry_action, was_overlay_visible
from perception.screen import Box
from tests.support.text_pages import make_text_observation


def make_list_screen(*names, title="Contacts"):
    """The button of the row with index `i` is element `3 + 2 * i`."""
    rows = [label for i, name in enumerate(names) for label in ((name, 20, 200 + 60 * i), ("Hide", 340, 200 + 60 * i))]
    return make_text_observation((title, 20, 80), *rows).screen


@pytest.mark.parametrize(
    ("current_names", "expected_target"),
    [
        (("Ann", "Bob", "Cy"), Target(element=5)),
        (("Bob", "Cy", "Dee"), Target(element=3)),
        (("Al", "Ann", "Bob"), Target(element=7)),
        (("Ann", "Cy", "Dee"), None),
    ],
)
def test_repeated_button_follows_its_row(current_names, expected_target):
    original, current = make_list_screen("Ann", "Bob", "Cy"), make_list_screen(*current_names)
    assert track_target(Target(element=5), original, current) == expected_target


def test_point_on_empty_space_follows_the_nearest_text_and_not_onto_another_page():
    original, target = make_list_screen("Ann", "Bob", "Cy"), Target(point=(200, 270))
    assert track_target(target, original, make_list_screen("Bob", "Cy")) == Target(point=(200, 210))
    assert track_target(target, original, make_list_screen("Wi-Fi", "Sound", title="Settings")) is None


def test_stepper_button_is_tracked_while_its_counter_changes():
    original, current = (
        make_text_observation(
            ("Cart", 20, 80), (count, 300, 200), ("+", 340, 200), ("7", 300, 260), ("+", 340, 260)
        ).screen
        for count in "12"
    )
    assert track_target(Target(element=3), original, current) == Target(element=3)


def test_scroll_target_keeps_its_position_when_its_element_is_gone():
    original, current = make_list_screen("Ann", "Bob"), make_list_screen("Eve", "Fay")
    point = original.elements[1].point
    for action in (
        Scroll(direction="down", element=2),
        Scroll(direction="up", point=point),
        ScrollTo(text="Zoe", element=2),
    ):
        assert carry_action(action, original, current).point == point


def test_arrow_is_tracked_while_the_heading_beside_it_changes():
    original, current = (
        make_text_observation(
            ("Date", 20, 80), ("o", 20, 200), (month, 150, 200), ("o", 340, 200), ("Su", 20, 240)
        ).screen
        for month in ("December", "November")
    )
    assert track_target(Target(element=2), original, current) == Target(element=2)


@pytest.mark.parametrize(
    ("dialog_texts", "expected"), [(("Hour", "Cancel", "Set"), True), (("Discard it?", "Hour", "Cancel", "Set"), False)]
)
def test_overlay_is_known_if_its_labels_were_visible(dialog_texts, expected):
    original = make_text_observation(("Hour", 60, 400), ("Cancel", 60, 450), ("Set", 60, 500)).screen
    current = make_text_observation(*((text, 60, 200 + 50 * i) for i, text in enumerate(dialog_texts))).screen
    assert was_overlay_visible(original, replace(current, overlay=Box(40, 180, 380, 420))) is expected
