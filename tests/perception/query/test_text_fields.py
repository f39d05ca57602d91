"""The text field that a caption refers to."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from perception.query.text_fields import find_field_point
from perception.screen import Box
from tests.support.positioned_screens import make_positioned_screen


@pytest.mark.parametrize(
    ("frame", "is_caption_outside"),
    [(Box(200, 196, 600, 224), True), (Box(98, 222, 600, 250), True), (Box(90, 194, 600, 222), False)],
    ids=["beside", "under", "around"],
)
def test_desktop_caption_resolves_to_the_adjacent_framed_field(frame, is_caption_outside):
    screen = replace(make_positioned_screen(("Name", 100, 200)), image=np.full((800, 1280, 3), 255, np.uint8))
    cv2.rectangle(screen.image, frame[:2], frame[2:], (120, 120, 120))
    point = find_field_point(screen, screen.elements[0])
    assert frame.contains(point)
    assert (point != screen.elements[0].point) == is_caption_outside
