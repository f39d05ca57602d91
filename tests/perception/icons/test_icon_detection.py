"""Icon detection on synthetic screenshots, through the full pipeline."""

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support.screenshot_builder import ScreenshotBuilder, find_element, get_icons, get_texts, parse_screenshot


@pytest.mark.parametrize(
    ("background", "foreground"), [("white", "#444444"), ("#121212", "white"), ("#1a73e8", "white")]
)
def test_each_icon_is_one_classified_element_and_not_text(background, foreground):
    builder = ScreenshotBuilder(background=background, foreground=foreground)
    builder.draw_cross(28, 70)
    builder.draw_magnifier(330, 70)
    for y in (62, 68, 74):
        builder.draw_rectangle((384, y, 388, y + 4), radius=2)
    elements = parse_screenshot(builder).elements
    assert [(e.kind, e.text) for e in elements] == [("icon", "close"), ("icon", "search"), ("icon", "more")]


def test_leading_icon_is_separated_from_its_label():
    builder = ScreenshotBuilder()
    builder.draw_magnifier(30, 294)
    builder.draw_text("Search settings", 48, 300)
    assert [element.text for element in parse_screenshot(builder).elements] == ["search", "Search settings"]


def test_label_below_an_icon_is_one_element_with_its_tap_point_on_the_icon():
    builder = ScreenshotBuilder()
    icon_box = builder.draw_rectangle((80, 400, 136, 456), "#2a9d5c", radius=14)
    builder.draw_text("Notes", 108, 476, size=13, anchor="ms")
    (element,) = parse_screenshot(builder).elements
    assert (element.kind, element.text) == ("text", "Notes")
    assert icon_box.contains(element.point)


def test_small_cross_on_a_photo_is_detected_with_few_false_positives():
    builder = ScreenshotBuilder()
    noise = np.random.default_rng(1).integers(0, 170, (215, 104, 3), np.uint8)
    builder.canvas.paste(Image.fromarray(cv2.resize(noise, builder.canvas.size, interpolation=cv2.INTER_CUBIC)))
    cross_box = builder.draw_cross(380, 120, radius=6, color="white")
    screen = parse_screenshot(builder)
    assert cross_box.contains(find_element(screen, "close").point)
    assert len(get_icons(screen)) < 8


def test_button_outline_and_card_corners_are_not_icons():
    builder = ScreenshotBuilder(background="#dddddd")
    builder.draw_rectangle((16, 200, 400, 420), "white", radius=20)
    builder.draw_rectangle((170, 300, 246, 340), "#99ccff", radius=20)
    builder.draw_text("Save", 208, 320, anchor="mm")
    screen = parse_screenshot(builder)
    assert (get_texts(screen), get_icons(screen)) == (["Save"], [])


def test_status_bar_yields_only_the_clock():
    builder = ScreenshotBuilder()
    builder.draw_text("9:41", 20, 28, size=14)
    builder.draw_rectangle((384, 15, 394, 29))
    builder.draw_cross(360, 22, radius=6)
    screen = parse_screenshot(builder)
    assert ([element.text for element in screen.elements], screen.title) == (["9:41"], "")
