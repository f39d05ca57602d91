"""Builds screens with regions and roles: perception runs on given OCR results, so no model is loaded."""

import numpy as np

from perception.pipeline import PixelAnalysis, build_screen
from perception.scaled_image import ScaledImage
from perception.screen import Box, Element
from tests.support.screenshot_builder import format_dump, format_node


def parse_labels(*labels, tree=None):
    """Return a 416x900 screen on which OCR recognized each (text, left, top) of `labels`."""
    image, elements = np.full((900, 416, 3), 255, np.uint8), []
    for text, left, top, *_ in labels:
        box = _get_text_box(text, left, top)
        box.crop(image)[4:-4, ::3] = 0
        elements.append(Element(0, "text", text, box, box.center))
    return build_screen(PixelAnalysis(ScaledImage(image), elements, None), tree, has_ocr=True)


def parse_widgets(*widgets, pixel_labels=()):
    """Like `parse_labels`, with a UI tree. An optional fourth item of a widget holds the attributes of its node."""
    nodes = [
        format_node(_get_text_box(text, left, top), **{"text": text, **(attributes[0] if attributes else {})})
        for text, left, top, *attributes in widgets
    ]
    return parse_labels(*widgets, *pixel_labels, tree=format_dump(*nodes))


def make_keyboard_labels():
    rows = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
    return [
        (letter, 16 + 20 * row_index + 40 * column_index, 625 + 55 * row_index)
        for row_index, row in enumerate(rows)
        for column_index, letter in enumerate(row)
    ]


def make_keypad_labels(rows=("123", "456", "789", "*0#")):
    return [
        (key, 80 + 120 * column_index, 500 + 80 * row_index)
        for row_index, row in enumerate(rows)
        for column_index, key in enumerate(row)
    ]


def _get_text_box(text, left, top):
    return Box(left, top, min(left + 8 * len(text), 416), top + 16)
