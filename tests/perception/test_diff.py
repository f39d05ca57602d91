"""Changed regions between two frames, and blank pages."""

from functools import lru_cache

import cv2
import pytest

from perception.diff import find_changed_regions, is_blank
from perception.screen import Box
from tests.support.icon_drawing import add_jpeg_artifacts
from tests.support.markers import requires_real_screens
from tests.support.real_screens import iter_transitions
from tests.support.screenshot_builder import ScreenshotBuilder


def draw_form(clock="9:41", field_text="Hel", has_cursor=False, font_size=16, scale=2):
    builder = ScreenshotBuilder(scale=scale)
    builder.draw_text(clock, 20, 30, size=14)
    builder.draw_rectangle((384, 17, 394, 31))
    builder.draw_outline(20, 200, 38, 218)
    builder.draw_text("Remember me", 50, 215, color="#c02020")
    text_end = builder.draw_text(field_text, 20, 300, size=font_size).right / scale
    if has_cursor:
        builder.draw_rectangle((text_end + 1, 300 - font_size, text_end + 3, 300 + font_size * 0.25), "#3366cc")
    return builder


def test_clock_cursor_scroll_bar_and_jpeg_noise_are_ignored():
    builder = draw_form(clock="10:02", has_cursor=True)
    builder.draw_rectangle((410, 100, 414, 400), "gray")
    before, after = draw_form().image, add_jpeg_artifacts(builder.image, 80)
    assert find_changed_regions(before, after) == find_changed_regions(after, before) == []


def test_checked_checkbox_is_the_only_changed_region():
    builder = draw_form()
    builder.draw_line(24, 209, 28, 213, 35, 204)
    (region,) = find_changed_regions(draw_form().image, builder.image)
    assert builder.to_pixels(20, 200, 38, 218).contains(region.center)


@pytest.mark.parametrize("character", "l.iI1字")
@pytest.mark.parametrize(
    ("font_size", "scale", "has_cursor"), [(16, 3, False), (16, 2, True), (24, 2, False), (14, 1, False)]
)
def test_single_typed_character_is_detected(character, font_size, scale, has_cursor):
    before, after = (
        draw_form(field_text=text, has_cursor=has_cursor, font_size=font_size, scale=scale).image
        for text in ("Hel", "Hel" + character)
    )
    assert find_changed_regions(before, after)


def test_faint_row_tint_is_detected():
    builder = draw_form()
    builder.draw_rectangle((0, 400, 416, 456), "#eef0fa")
    assert find_changed_regions(draw_form().image, builder.image)


def test_size_change_returns_the_entire_screen():
    assert find_changed_regions(draw_form().image, draw_form(scale=1).image) == [Box(0, 0, 416, 860)]


def test_page_with_only_an_app_bar_and_a_spinner_is_blank():
    builder = ScreenshotBuilder()
    builder.draw_text("Orders", 16, 76, size=20)
    builder.draw_magnifier(208, 430)
    assert is_blank(builder.image)
    assert not is_blank(draw_form().image)


@requires_real_screens
def test_recorded_transitions_have_changed_regions_unless_they_are_no_ops():
    load_frame = lru_cache(2)(lambda path: cv2.imread(str(path)))
    misclassified_paths = [
        after_path
        for before_path, after_path, is_no_op in iter_transitions()
        if is_no_op == bool(find_changed_regions(load_frame(before_path), load_frame(after_path)))
    ]
    assert misclassified_paths == []
