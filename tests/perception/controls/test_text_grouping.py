"""One control is one text: adjacent controls are split, and the parts of one label are joined."""

import pytest

from perception.controls.detector import Control
from perception.controls.text_grouping import merge_lines, split_at_controls
from perception.ocr.character_filter import remove_icon_rows
from perception.ocr.text_lines import TextLine
from perception.scaled_image import ScaledImage
from perception.screen import Box
from tests.support.screenshot_builder import ScreenshotBuilder, get_texts, parse_screenshot


def create_line(text, box, confidence=0.99):
    return TextLine(text, box, confidence, 14, 0, 255)


@pytest.mark.parametrize(
    ("labels", "size", "scale", "radius"),
    [
        (["Cancel", "Continue"], (640, 480), 1, 10),
        (["Yes", "No", "Later"], (416, 860), 2, 0),
        (["24", "25", "26", "27", "28"], (416, 860), 2, 0),
        (["Prev", "10", "11", "Next"], (416, 860), 2, 4),
    ],
)
def test_adjacent_outlined_buttons_are_separate_elements(labels, size, scale, radius):
    builder, left = ScreenshotBuilder(size, scale), 40
    for label in labels:
        right = builder.draw_text(label, left + 6, 316, size=14).right // scale + 6
        builder.draw_outline(left, 300, right, 322, width=1, radius=radius)
        left = right + 3
    assert get_texts(parse_screenshot(builder)) == labels


def test_line_is_split_at_a_predicted_border_only_if_it_has_a_gap_there():
    builder = ScreenshotBuilder(scale=1)
    first_box, second_box = builder.draw_text("Minimum", 40, 316), builder.draw_text("Maximum", 122, 316)
    region, screenshot = Box(36, 298, second_box.right + 4, 322), ScaledImage(builder.image)
    first, second = split_at_controls(screenshot, region, [Control("button", Box(30, 295, 117, 325))])
    assert first_box.right <= first.right < second.left <= second_box.left + 2
    assert split_at_controls(screenshot, region, [Control("button", Box(30, 295, 75, 325))]) == [region]


@pytest.mark.parametrize(
    ("second_box", "expected"),
    [
        (Box(124, 300, 190, 314), ["Close with Comment"]),
        (Box(44, 318, 106, 332), ["Close with Comment"]),
        (Box(200, 300, 260, 314), ["Close with", "Comment"]),
    ],
)
def test_adjacent_texts_of_one_button_are_joined(second_box, expected):
    lines = [create_line("Close with", Box(40, 300, 110, 314)), create_line("Comment", second_box)]
    screenshot, button = ScaledImage(ScreenshotBuilder(scale=1).image), Control("button", Box(30, 290, 270, 340))
    assert [line.text for line in merge_lines(screenshot, lines, [button], [])] == expected


@pytest.mark.parametrize(("text", "confidence"), [("三三 日", 0.85), ("H B 1 目", 0.7), ("口 @ 凸", 0.9)])
def test_row_of_icons_is_not_chinese_text_on_a_screen_without_chinese(text, confidence):
    icon_row, english, chinese = (
        create_line(*arguments)
        for arguments in ((text, Box(0, 0, 90, 16), confidence), ("Write", Box(0, 0, 9, 9)), ("设置", Box(0, 0, 9, 9)))
    )
    assert remove_icon_rows([english, icon_row]) == [english]
    assert remove_icon_rows([chinese, icon_row]) == [chinese, icon_row]
