"""Tests the detection of a script that OCR cannot read, from the regions and lines that OCR returns."""

import numpy as np
import pytest

from perception.ocr.legibility import has_illegible_script
from perception.ocr.text_lines import TextLine
from perception.scaled_image import ScaledImage
from perception.screen import Box


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([("Settings", 0.99), ("Sign out", 0.98), ("设置与帮助", 0.99)], False),
        ([("Settings", 0.99), ("Sign out", 0.98), None], False),
        ([("OTMeHa", 0.7), None, ("Cancel", 0.99)], True),
        ([("K", 0.95), ("29", 0.99), None], True),
        ([None], False),
    ],
    ids=["readable", "one logo", "low confidence", "few characters", "one region"],
)
def test_script_is_illegible_if_most_regions_are_not_recognized(readings, expected):
    regions = [Box(40, 200 + 60 * index, 160, 220 + 60 * index) for index in range(len(readings))]
    lines = [TextLine(r[0], box, r[1], 20, 0, 255) for r, box in zip(readings, regions, strict=True) if r]
    screenshot = ScaledImage(np.full((860, 400, 3), 255, np.uint8))
    assert has_illegible_script(screenshot, regions, lines) is expected
