"""The levels of `compare_screens`."""

from dataclasses import replace

import numpy as np
import pytest

from perception.page_identity import PageMatch, compare_screens
from perception.screen import Box, Element, Screen

ROWS = [f"Row {number}" for number in range(20)]


def make_list_screen(rows, *, title="Inbox", clock="9:00", brightness=255, width=540):
    boxes = [Box(20, 10 + 50 * index, 200, 40 + 50 * index) for index in range(len(rows) + 2)]
    texts = [clock, title, *rows]
    elements = tuple(Element(0, "text", text, box, box.center) for text, box in zip(texts, boxes, strict=True))
    return Screen(np.full((1170, width, 3), brightness, np.uint8), elements, title)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (make_list_screen(ROWS, clock="9:01"), PageMatch.IDENTICAL),
        (make_list_screen(ROWS, brightness=128), PageMatch.SAME_CONTENT),
        (make_list_screen(["New", *ROWS[1:]]), PageMatch.SAME_CONTENT),
        (make_list_screen(ROWS[5:]), PageMatch.SAME_PAGE),
        (make_list_screen(ROWS[15:]), PageMatch.OTHER_PAGE),
        (make_list_screen(ROWS, title="Archive"), PageMatch.OTHER_PAGE),
        (replace(make_list_screen(ROWS), overlay=Box(50, 400, 490, 700)), PageMatch.OVERLAY_CHANGED),
        (make_list_screen(ROWS, width=600), PageMatch.RESIZED),
    ],
)
def test_match_level(after, expected):
    assert compare_screens(make_list_screen(ROWS), after) is expected


def test_text_outside_the_changed_regions_counts_as_unchanged():
    misread_screen = make_list_screen(ROWS, title="lnbox")
    assert compare_screens(make_list_screen(ROWS), misread_screen, changed_regions=[]) >= PageMatch.SAME_PAGE
