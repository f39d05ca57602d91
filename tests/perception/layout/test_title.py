"""Selection of the page title."""

import pytest

from tests.support.screenshot_builder import ScreenshotBuilder, parse_screenshot
from tests.support.structured_screens import parse_labels


@pytest.mark.parametrize("title", ["Alice", "李小龙"])
def test_title_is_the_centered_text_of_the_app_bar(title):
    builder = ScreenshotBuilder()
    builder.draw_text("Back", 16, 72)
    builder.draw_text(title, 208, 72, size=18, anchor="ms")
    builder.draw_text("Photos", 350, 72)
    builder.draw_text("Big news today", 16, 160, size=28)
    assert parse_screenshot(builder).title == title


@pytest.mark.parametrize("text", ["4/22/2025, 20:05 | Default notebook", "2025-04-07 13:47", "H B I @"])
def test_timestamp_or_isolated_letters_are_not_a_title(text):
    assert parse_labels((text, 16, 60), ("Shopping list", 16, 120)).title == "Shopping list"
