"""Decides whether a short OCR result is text or an icon. A search icon is not a `Q`, but the Q key of a keyboard is."""

import re
from collections.abc import Sequence

from perception.geometry import get_horizontal_gap, is_on_same_line
from perception.ocr.text_lines import ICON_LIKE_CHARACTERS, TextLine, is_cjk
from perception.scaled_image import ScaledImage
from perception.screen import Box

KEY_SYMBOLS = frozenset("+-−×÷=%.,()*#/@?!")
KEY_LIKE_ICON_NAMES = frozenset({"", "close", "add", "minus", "search", "pause"})  # the classifier's output for keys
# 11 is excluded, because the signal strength icon is recognized as that number.
CLOCK_OR_BATTERY_PATTERN = re.compile(r"[012]?\d:\d\d( ?[AP]M)?|\d{1,3}%|^(?!11)(100|\d\d)$")
WORD_PATTERN = re.compile(r"[a-z]{2}|[A-Z]{4}|[\u4e00-\u9fff]{2}|\d月")
MAX_KEY_DISTANCE = 210  # dp; the width of two keypad keys


def is_possible_icon(line: TextLine) -> bool:
    """Return whether `line` is short or uncertain enough that it may be an icon. `is_text` then decides."""
    text = line.text.replace(" ", "")
    if len(text) == 1 or not any(map(str.isalnum, text)):
        return True
    if len(text) <= 3 and all(c in ICON_LIKE_CHARACTERS or not c.isalpha() for c in text) and not text.isascii():
        return line.confidence < 0.95
    return line.confidence < 0.6 or (
        len(text) <= 3 and line.confidence < 0.85 and line.box.width < 1.8 * line.box.height
    )


def is_text(screenshot: ScaledImage, line: TextLine, icon_name: str, key_boxes: Sequence[Box]) -> bool:
    """Return whether `line` is text. `icon_name` is the classifier's result for its box, and may be empty."""
    if len(line.text) > 3 and line.box.width > 2 * line.box.height and any(map(str.isalnum, line.text)):
        return line.confidence > 0.4
    is_key_label = (line.text.isascii() and line.text.isalnum()) or set(line.text) <= KEY_SYMBOLS
    if (
        is_key_label
        and line.confidence > 0.4
        and icon_name in KEY_LIKE_ICON_NAMES
        and is_among_keys(screenshot, line.box, key_boxes)
    ):
        # A real search or add button is often directly above a keyboard or a calendar, but not in one of its rows.
        return not icon_name or sum(is_on_same_line(box, line.box) for box in key_boxes if box != line.box) >= 2
    if line.text == "0":
        return line.confidence > 0.6 and line.box.width < 0.85 * line.box.height
    if line.text.islower() or (not line.text.isascii() and line.confidence < 0.98):
        return False  # an avatar's initial is uppercase, and every icon resembles some Chinese character
    return _is_unambiguous(line) and (
        not icon_name or (line.text.isdigit() and line.box.width < 0.78 * line.box.height)
    )


def remove_icon_rows(lines: Sequence[TextLine]) -> list[TextLine]:
    """Remove the rows of icons that were recognized as Chinese characters, if the screen has no Chinese text."""
    has_chinese = any(line.confidence > 0.9 and len(_list_word_characters(line)) >= 2 for line in lines)
    return [line for line in lines if has_chinese or not _is_icon_row(line)]


def _list_word_characters(line: TextLine) -> list[str]:
    """Return the Chinese characters of `line` that do not resemble an icon."""
    return [c for c in line.text if is_cjk(c) and c.isalpha() and c not in ICON_LIKE_CHARACTERS]


def _is_icon_row(line: TextLine) -> bool:
    has_ideograph = any(is_cjk(character) and character.isalpha() for character in line.text)
    is_certain = line.confidence > 0.97 and (len(line.text) == 1 or len(set(line.text) - {" "}) > 1)
    return has_ideograph and not is_certain and not re.search(r"[A-Za-z]{3}|\d\d", line.text)


def extract_status_bar_text(line: TextLine) -> TextLine | None:
    """Return the clock, battery level or words in a status bar `line`, or None if it consists of icons."""
    if line.confidence > 0.95 and WORD_PATTERN.search(line.text):
        return line
    match = CLOCK_OR_BATTERY_PATTERN.search(line.text)
    return line._replace(text=match[0]) if match else None


def find_key_boxes(lines: Sequence[TextLine]) -> list[Box]:
    """Return the boxes of the unambiguous single ASCII characters, which may be keys."""
    return [line.box for line in lines if len(line.text) == 1 and line.text.isascii() and _is_unambiguous(line)]


def is_among_keys(screenshot: ScaledImage, box: Box, key_boxes: Sequence[Box]) -> bool:
    """Return whether `box` is near at least three keys, and shares a row or a column with one of them."""
    max_distance = MAX_KEY_DISTANCE * screenshot.density
    x, y = box.center
    neighbors = [
        key_box
        for key_box in key_boxes
        if key_box != box and abs(key_box.center[0] - x) < max_distance and abs(key_box.center[1] - y) < max_distance
    ]
    same_row_count = sum(is_on_same_line(neighbor, box) for neighbor in neighbors)
    same_column_count = sum(
        get_horizontal_gap(neighbor, box) < 0 and abs(neighbor.center[1] - y) < max_distance / 2
        for neighbor in neighbors
    )
    return len(neighbors) >= 3 and same_row_count + same_column_count > 0


def _is_unambiguous(line: TextLine) -> bool:
    return line.confidence > 0.9 and line.text.isalnum() and line.text not in ICON_LIKE_CHARACTERS
