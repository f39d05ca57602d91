"""Corrects the key labels of keyboards and keypads from their layout.

The recognizer needs adjacent characters to distinguish `x` from `×`, or `o` from `0`, and a key label has none.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from perception.geometry import get_bounding_box, intersect_boxes, is_on_same_line
from perception.image_processing import Plane, find_component_boxes
from perception.ocr.text_lines import TextLine
from perception.scaled_image import ScaledImage
from perception.screen import Box

CASE_AMBIGUOUS_LETTERS = "cosvwxzkpuy"  # their uppercase and lowercase forms have the same shape


def normalize_keyboard_labels(screenshot: ScaledImage, lines: Sequence[TextLine]) -> list[TextLine]:
    """Convert a keyboard's letter keys to one case, and remove the long-press characters in their corners."""
    letters = [line for line in lines if len(line.text) == 1 and line.text.isascii() and line.text.isalpha()]
    if len(letters) < 15:
        return list(lines)
    case_samples = [line.text for line in letters if line.text.lower() not in CASE_AMBIGUOUS_LETTERS]
    convert_case = str.lower if 2 * sum(map(str.islower, case_samples)) > len(case_samples) else str.upper
    key_radius = 24 * screenshot.density
    normalized_lines = []
    for line in lines:
        x, y = line.box.center
        if len(line.text) == 1:
            column_centers = (key.box.center for key in letters if abs(key.box.center[0] - x) < 0.7 * key_radius)
            if any(0.3 * key_radius < key_y - y < key_radius for _, key_y in column_centers):
                continue
            if sum(is_on_same_line(line.box, key.box) for key in letters) >= 5:
                line = line._replace(text=convert_case({"0": "o", "1": "l"}.get(line.text, line.text)))
        normalized_lines.append(line)
    return normalized_lines


def recognize_keypad_symbols(
    screenshot: ScaledImage, lines: Sequence[TextLine], icons: dict[Box, str]
) -> list[TextLine]:
    """Return the zero and the operators of a numeric keypad, classified by shape. `icons` maps boxes to icon names."""
    digits = {line.text: line for line in sorted(lines, key=lambda line: line.box.top) if line.text in set("123456789")}
    rows = [[digits[digit] for digit in row if digit in digits] for row in ("123", "456", "789")]
    if len(digits) < 8 or not all(is_on_same_line(row[0].box, row[-1].box) for row in rows):
        return []
    first_y, middle_y, last_y = (row[0].box.center[1] for row in rows)
    row_pitch, reference_digit = abs(middle_y - first_y), rows[1][0]
    digit_height = reference_digit.box.height
    if row_pitch < digit_height or abs(first_y + last_y - 2 * middle_y) > row_pitch / 4:
        return []
    candidates = [line.box for line in lines if line.text in ("X", "x", "O", "o")]
    candidates += [box for box, name in icons.items() if name in ("", "add", "close", "minus", "menu")]
    symbol_lines = []
    for box in candidates:
        x, y = box.center
        row_offset = (y - middle_y) / row_pitch
        if abs(row_offset) < 2.3 and abs(row_offset - round(row_offset)) < 0.2:
            key_box = intersect_boxes(Box(x, y, x, y).expand(round(digit_height * 0.75)), screenshot.bounds)
            if symbol := _classify_symbol(screenshot, key_box, digit_height):
                symbol_lines.append(reference_digit._replace(text=symbol, box=box))
    return symbol_lines


def _classify_symbol(screenshot: ScaledImage, key_box: Box, digit_height: int) -> str:
    """Return the symbol in `key_box`, or an empty string if its shape is unknown."""
    patch = key_box.crop(screenshot.gray)
    contrast = cv2.absdiff(patch, np.full_like(patch, np.median(patch)))
    mask: Plane = contrast > max(int(contrast.max()) // 2, 20)
    components = find_component_boxes(mask)
    if not components or min((bounds := get_bounding_box(components)).left, bounds.top) == 0:
        return ""
    bar_count = sum(component.width > 2.5 * component.height for component in components)
    if len(components) > 1 or bar_count:
        return {(1, 1): "-", (2, 2): "=", (3, 1): "÷"}.get((len(components), bar_count), "")
    if max(bounds.width, bounds.height) < 0.3 * digit_height:
        return "."
    # Sample the mask at nine points of its bounding box: the corners, the midpoints of the sides and the center.
    grid = cv2.resize(bounds.crop(mask).astype(np.float32), (7, 7), interpolation=cv2.INTER_AREA)[::3, ::3] > 0.25
    corner_count, side_count, has_center = grid[::2, ::2].sum(), grid[1, ::2].sum() + grid[::2, 1].sum(), grid[1, 1]
    if has_center:
        return {(0, 4): "+", (4, 0): "×"}.get((corner_count, side_count), "")
    return "0" if side_count == 4 and bounds.width < 0.9 * bounds.height and bounds.height > 0.85 * digit_height else ""
