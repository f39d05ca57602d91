"""Text recognition on synthetic screenshots, through the full pipeline."""

import pytest

from perception.ocr.engine import OcrEngine
from tests.support.screenshot_builder import ScreenshotBuilder, find_element, get_perceiver, get_texts, parse_screenshot


@pytest.mark.parametrize(("background", "foreground"), [("white", "black"), ("#121212", "#e0e0e0")])
def test_spaces_and_punctuation_are_preserved(background, foreground):
    builder = ScreenshotBuilder(background=background, foreground=foreground)
    lines = ["Milk, eggs and 2 loaves.", "Order #4821: $13.50 (paid)", "周六去图书馆，周日爬山。"]
    boxes = [builder.draw_text(line, 20, 200 + 80 * row) for row, line in enumerate(lines)]
    screen = parse_screenshot(builder)
    assert get_texts(screen) == lines
    assert [element.number for element in screen.elements] == [1, 2, 3]
    assert all(box.contains(element.point) for box, element in zip(boxes, screen.elements, strict=True))


def test_wrapped_lines_are_merged_but_subtitles_and_list_rows_are_not():
    builder = ScreenshotBuilder()
    builder.draw_text("The train to Hangzhou leaves on Friday and comes", 16, 120)
    builder.draw_text("back on Sunday evening.", 16, 142)
    builder.draw_text("Network and internet", 16, 240)
    builder.draw_text("mobile data, hotspot", 16, 260, size=13, color="#666666")
    for row, item in enumerate(["apples", "pears", "green tea"]):
        builder.draw_text(item, 16, 340 + 22 * row)
    assert get_texts(parse_screenshot(builder)) == [
        "The train to Hangzhou leaves on Friday and comes back on Sunday evening.",
        *("Network and internet", "mobile data, hotspot", "apples", "pears", "green tea"),
    ]


def test_adjacent_buttons_are_separate_elements():
    builder = ScreenshotBuilder()
    cancel_box = builder.draw_text("Cancel", 220, 400)
    builder.draw_text("Delete", cancel_box.right / 2 + 17, 400)
    assert get_texts(parse_screenshot(builder)) == ["Cancel", "Delete"]


@pytest.mark.parametrize("cursor_color", ["black", "#f0c000"])
def test_cursor_is_not_recognized_as_a_character(cursor_color):
    builder = ScreenshotBuilder()
    text_end = builder.draw_text("See you soon.", 20, 300).right / 2
    builder.draw_rectangle((text_end, 282, text_end + 2, 305), cursor_color)
    assert get_texts(parse_screenshot(builder)) == ["See you soon."]


def test_very_large_digits_form_one_element():
    builder = ScreenshotBuilder()
    builder.draw_text("19:41", 40, 400, size=84)
    assert get_texts(parse_screenshot(builder)) == ["19:41"]


def test_calculator_keys_are_recognized_as_text():
    builder = ScreenshotBuilder()
    for row, keys in enumerate(["789÷", "456×", "123-", " 0=+"]):
        for column, key in enumerate(keys):
            builder.draw_text(key, 60 + 98 * column, 480 + 80 * row, size=30, anchor="mm")
    assert sorted(get_texts(parse_screenshot(builder))) == sorted("0123456789÷×-=+")


def test_each_small_label_on_a_4k_desktop_is_detected_exactly_once():
    builder = ScreenshotBuilder((3840, 2160), scale=1)
    positions = {f"Invoice {number}": (100 + number % 5 * 780, 40 + number * 70) for number in range(30)}
    for label, position in positions.items():
        builder.draw_text(label, *position, size=20)
    assert get_texts(parse_screenshot(builder)) == list(positions)


def test_label_is_split_from_the_adjacent_text_field():
    builder = ScreenshotBuilder((1280, 400), scale=1)
    field_left = builder.draw_text("Delivery", 40, 200).right + 5
    builder.draw_outline(field_left, 184, field_left + 150, 205, width=1)
    builder.draw_text("Standard", field_left + 4, 200, size=14)
    assert get_texts(parse_screenshot(builder)) == ["Delivery", "Standard"]


def draw_list(scroll_offset=0, last_label="Total 38"):
    builder = ScreenshotBuilder()
    for row, label in enumerate(["Battery", "Storage", "Sound and vibration", last_label]):
        builder.draw_text(label, 20, 300 + 60 * row - scroll_offset)
    return builder.image


def test_parser_recognizes_only_changed_lines_again(monkeypatch):
    calls, recognize_line = [], OcrEngine.recognize_line
    monkeypatch.setattr(OcrEngine, "recognize_line", lambda *args: calls.append(1) or recognize_line(*args))
    parser = get_perceiver().create_parser()
    initial_screen = parser.parse_screen(draw_list())
    calls.clear()
    scrolled_screen = parser.parse_screen(draw_list(scroll_offset=37.5))
    assert (get_texts(scrolled_screen), calls) == (get_texts(initial_screen), [])
    assert find_element(scrolled_screen, "Battery").point[1] == find_element(initial_screen, "Battery").point[1] - 75
    updated_screen = parser.parse_screen(draw_list(scroll_offset=37.5, last_label="Total 88"))
    assert get_texts(updated_screen) == [*get_texts(initial_screen)[:3], "Total 88"]
    assert len(calls) == 1


def test_change_in_a_low_contrast_word_invalidates_the_cached_line():
    parser = get_perceiver().create_parser()
    for status in ("waiting", "arrived"):
        builder = ScreenshotBuilder()
        builder.draw_text(status, builder.draw_text("Parcel", 20, 300).right / 2 + 5, 300, color="#c0c0c0")
        assert parser.parse_screen(builder.image).text.split() == ["Parcel", status]


def test_decimal_point_is_inserted_only_before_superscript_cents():
    builder = ScreenshotBuilder()
    dollars_box = builder.draw_text("$13", 20, 200, size=30)
    builder.draw_text("79", dollars_box.right / 2 + 1, 190, size=17)
    builder.draw_text("$1379", 20, 300, size=30)
    assert get_texts(parse_screenshot(builder)) == ["$13.79", "$1379"]
