"""The placement of element numbers on dense screens."""

import pytest

from perception.annotation import draw_element_numbers
from perception.screen import Element, Screen
from tests.support.screenshot_builder import ScreenshotBuilder


@pytest.mark.parametrize(("column_pitch", "row_pitch", "left"), [(44, 40, 60), (28, 30, 0), (58, 20, 0)])
def test_numbers_cover_no_digit_of_a_grid(column_pitch, row_pitch, left):
    builder = ScreenshotBuilder()
    boxes = [
        builder.draw_text(str(index + 1), left + index % 7 * column_pitch, 200 + index // 7 * row_pitch, size=13)
        for index in range(31)
    ]
    elements = tuple(Element(number, "text", "", box, box.center) for number, box in enumerate(boxes, 1))
    image = builder.image
    is_changed = (draw_element_numbers(Screen(image, elements)) != image).any(2)
    assert is_changed.any()
    assert not (is_changed & (image.max(2) < 128)).any()
