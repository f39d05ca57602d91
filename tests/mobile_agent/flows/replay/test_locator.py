"""Creating a locator on one screen and resolving it on another."""

import cv2
import numpy as np
import pytest

from mobile_agent.flows.generation.locator_builder import create_locator
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.locator import resolve_locator
from mobile_agent.flows.syntax.grammar import parse_command
from perception.screen import Box, Element, Screen
from tests.support.positioned_screens import make_positioned_screen


def create_tap_locator(screen, index):
    return create_locator("tap", screen, screen.elements[index], screen.elements[index].point)


def test_button_is_resolved_by_its_neighbor_after_rows_are_reordered():
    screen = make_positioned_screen(("Tea", 20, 200), ("Add", 340, 200), ("Rice", 20, 270), ("Add", 340, 270))
    command = create_tap_locator(screen, 3)
    reordered_screen = make_positioned_screen(("Rice", 20, 200), ("Add", 340, 200), ("Tea", 20, 270), ("Add", 340, 270))
    assert resolve_locator(reordered_screen, command, {}).number == 2
    with pytest.raises(StepMismatchError, match='not next to "Rice"'):
        resolve_locator(make_positioned_screen(("Tea", 20, 270), ("Add", 340, 270)), command, {})


def test_button_of_another_dialog_and_obscured_label_are_rejected():
    def make_dialog(question):
        labels = [("Send", 20, 100), (question, 60, 380), ("Cancel", 200, 480), ("OK", 300, 480)]
        return make_positioned_screen(*labels, overlay=Box(40, 350, 376, 520))

    command = create_tap_locator(make_dialog("Allow Shop to access this device's location?"), 3)
    assert resolve_locator(make_dialog("Allow Shop to access this device's location?"), command, {}).text == "OK"
    with pytest.raises(StepMismatchError, match="different context"):
        resolve_locator(make_dialog("Allow Shop to access this device's camera?"), command, {})
    with pytest.raises(StepMismatchError, match="pop-up covers"):
        resolve_locator(make_dialog("Allow Shop to access this device's camera?"), parse_command("Tap Send"), {})


def test_unnamed_icon_is_resolved_by_template_at_another_position_and_theme():
    def make_toolbar(markers, background):
        image = np.full((900, 416, 3), background, np.uint8)
        boxes = [Box(40 + 100 * n, 100, 72 + 100 * n, 132) for n in range(len(markers))]
        for marker, box in zip(markers, boxes, strict=True):
            cv2.drawMarker(image, box.center, (255 - background,) * 3, marker, 22, 3)
        return Screen(image, tuple(Element(n, "icon", "", box, box.center) for n, box in enumerate(boxes, 1)))

    command = create_tap_locator(make_toolbar([cv2.MARKER_CROSS, cv2.MARKER_DIAMOND], 255), 1)
    dark_screen = make_toolbar([cv2.MARKER_DIAMOND, cv2.MARKER_SQUARE, cv2.MARKER_CROSS], 20)
    assert resolve_locator(dark_screen, command, {}).number == 1
    with pytest.raises(StepMismatchError, match="not on the screen"):
        resolve_locator(make_toolbar([cv2.MARKER_CROSS, cv2.MARKER_SQUARE], 255), command, {})


def test_swipe_retains_its_start_point_unless_it_is_on_another_text():
    screen = make_positioned_screen(("Slide to unlock this phone", 100, 400))
    command = create_locator("swipe", screen, screen.elements[0], (110, 408))
    assert resolve_locator(screen, command, {}).point == pytest.approx((110, 408), abs=1)
    assert create_locator("tap", screen, screen.elements[0], (110, 408)).hints.aim is None

    screen = make_positioned_screen(("Tea", 20, 400))
    command = create_locator("swipe", screen, screen.elements[0], (300, 408))
    two_columns = make_positioned_screen(("Tea", 20, 400), ("Rice", 290, 400))
    assert resolve_locator(two_columns, command, {}).point == two_columns.elements[0].point
