"""Locates the on-screen keyboard and numeric keypads from the layout of their keys."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from perception.geometry import is_on_same_line
from perception.screen import Element, Screen

_MIN_LETTER_COUNT = 15
_MIN_LETTERS_PER_ROW = 4  # excludes the vertical A-Z index of a contact list
_MIN_NUMBER_ROW_LENGTH = 7
_MIN_KEYPAD_DIGIT_COUNT = 7  # of the digits 1 to 9, because OCR may miss some
_DIGITS = frozenset("0123456789")


class Keyboard(NamedTuple):
    """A letter keyboard. It spans the width of the screen, and the lengths are y coordinates."""

    keys: frozenset[Element]  # of the letter rows
    top: float
    bottom: float
    suggestion_top: float  # the band from here to `top` holds word suggestions, if the keyboard shows any


def find_keyboard(elements: Sequence[Element], screen_height: int) -> Keyboard | None:
    lower_elements = [element for element in elements if element.box.top > screen_height * 0.4]
    letters = [e for e in lower_elements if len(e.text) == 1 and e.text.isascii() and e.text.isalpha()]
    if len({letter.text for letter in letters}) < _MIN_LETTER_COUNT:
        return None
    letters = [
        e for e in letters if sum(is_on_same_line(e.box, other.box) for other in letters) >= _MIN_LETTERS_PER_ROW
    ]
    if len(letters) < _MIN_LETTER_COUNT:
        return None
    y_coordinates = sorted(letter.box.center[1] for letter in letters)
    # Each row has at least seven letters, so skipping two at each end discards outliers above or below the keyboard.
    first_row_y, last_row_y = y_coordinates[2], y_coordinates[-3]
    row_pitch = (last_row_y - first_row_y) / 2
    top, letters_bottom = first_row_y - row_pitch / 2, last_row_y + row_pitch / 2
    keys = frozenset(
        element
        for element in lower_elements
        if top <= element.box.center[1] <= letters_bottom and (element.kind == "icon" or len(element.text) < 3)
    )
    digits_above = [e for e in elements if e.text in _DIGITS and top - row_pitch <= e.box.center[1] < top]
    if len(digits_above) >= _MIN_NUMBER_ROW_LENGTH:
        top -= 0.9 * row_pitch
    # The row of the space bar is below the letters, and some keyboards have a row of tools below that.
    return Keyboard(keys, top, letters_bottom + 2 * row_pitch, top - 0.8 * row_pitch)


def find_keypad_keys(elements: Sequence[Element]) -> set[Element]:
    """Return the keys of a numeric keypad: digits in a grid of three columns, and the single characters beside them."""
    digits = [element for element in elements if element.text in _DIGITS]
    fives, twos = ([digit for digit in digits if digit.text == text] for text in "52")
    for five, two in product(fives[:4], twos[:4]):
        # The pitch is negative on a calculator, whose first row is 7 8 9.
        (center_x, center_y), row_pitch = five.box.center, five.box.center[1] - two.box.center[1]
        if abs(row_pitch) < five.box.height / 2 or abs(two.box.center[0] - center_x) > abs(row_pitch) / 4:
            continue
        grid_digits = {
            digit.text
            for digit in digits
            if abs(digit.box.center[1] - center_y - ((int(digit.text) - 1) // 3 - 1) * row_pitch) < abs(row_pitch) / 4
        }
        if len(grid_digits - {"0"}) >= _MIN_KEYPAD_DIGIT_COUNT:
            top, bottom = center_y - 1.4 * abs(row_pitch), center_y + 2.4 * abs(row_pitch)
            return {e for e in elements if e.kind == "text" and len(e.text) == 1 and top < e.box.center[1] < bottom}
    return set()


def remove_keyboard_keys(screen: Screen) -> Screen:
    """Return `screen` without the keyboard's keys, which would flood a prompt. Other elements keep their numbers."""
    return replace(screen, elements=tuple(element for element in screen.elements if not element.is_keyboard_key))
