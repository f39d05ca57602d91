"""Finds the occurrences of a text inside single elements, as whole words and whole numbers."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from perception.geometry import get_horizontal_gap, get_vertical_gap, is_on_same_line
from perception.screen import Element, Screen

_PUNCTUATION_VARIANTS = str.maketrans("‘’“”–—‑‐−•・∙", "''\"\"-----···")
# A character of a script that separates its words by spaces. Chinese, Japanese and Thai have no word boundaries.
_WORD_CHARACTER = r"[^\W_\u0e00-\u0e7f\u2e80-\u9fff\uf900-\ufaff]"
_is_word_character = re.compile(_WORD_CHARACTER).match


class Occurrence(NamedTuple):
    element: Element
    prefix: str  # the text before the occurrence, including a line that OCR did not join to its paragraph
    text: str
    suffix: str


def normalize_spelling(text: str) -> str:
    """Apply NFKC, unify quotes, dashes and whitespace, and remove invisible formatting characters."""
    text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION_VARIANTS)
    return " ".join("".join(character for character in text if unicodedata.category(character) != "Cf").split())


def find_occurrences(screen: Screen, text: str) -> Iterator[Occurrence]:
    """Yield each occurrence of `text`, ignoring case. "Saved" is not in "Unsaved", nor 4 in "40", "-4" or "4:30"."""
    if not (expected := normalize_spelling(text)):
        return
    for element in screen.elements:
        if element.kind == "text":
            source = normalize_spelling(element.text)
            for match in _compile_pattern(expected, is_exact=element.is_text_exact).finditer(source):
                prefix = source[: match.start()] or _get_adjacent_text(screen, element, is_before=True)
                suffix = source[match.end() :] or _get_adjacent_text(screen, element, is_before=False)
                yield Occurrence(element, prefix, match[0], suffix)


def find_matches(source: str, text: str) -> list[re.Match[str]]:
    """Return the occurrences of `text` in the exact string `source`. Both must have a normalized spelling."""
    return list(_compile_pattern(text, is_exact=True).finditer(source)) if text.casefold() in source.casefold() else []


@lru_cache(maxsize=32)
def _compile_pattern(expected: str, *, is_exact: bool) -> re.Pattern[str]:
    """Without `is_exact`, the pattern allows for the spaces that OCR inserts into words."""
    parts = []
    if _is_word_character(expected[0]):
        parts.append(rf"(?<!{_WORD_CHARACTER})")
    if expected[0].isdigit():
        parts.append(rf"(?<!\d[.,:])(?<!(?<!{_WORD_CHARACTER})-)(?<!(?<!{_WORD_CHARACTER})-[$€£¥₹])")
    elif expected[0] in "$€£¥₹":
        parts.append(rf"(?<!(?<!{_WORD_CHARACTER})-)")
    parts.append(re.escape(expected[0]))
    indices = [index for index, character in enumerate(expected) if character != " "]
    for previous_index, index in pairwise(indices):
        previous, character, has_space = expected[previous_index], expected[index], index - previous_index > 1
        if previous.isdigit() and character.isdigit():
            # A space groups the digits of one number only before three of them: "1 2" is two numbers, not 12.
            is_group = expected[index : index + 3].isdigit() and len(expected) - index >= 3
            separator = " ?" if is_group else " " if has_space else ""
        else:
            is_inside_word = previous.isalpha() and character.isalpha() and _is_word_character(character)
            separator = "" if is_exact and is_inside_word and _is_word_character(previous) and not has_space else " ?"
        parts.append(separator + re.escape(character))
    if _is_word_character(expected[-1]):
        parts.append(rf"(?!{_WORD_CHARACTER}|'t\b|(?<=\d)[.,:]\d)")
    return re.compile("".join(parts), re.IGNORECASE)


def _get_adjacent_text(screen: Screen, element: Element, *, is_before: bool) -> str:
    """Return the OCR text that continues the sentence of `element` on one side, with a separating space."""
    if element.is_text_exact:
        return ""
    for other in screen.elements:
        first, second = (other, element) if is_before else (element, other)
        if other is not element and other.kind == "text" and not other.is_text_exact and _is_continued(first, second):
            text = normalize_spelling(other.text)
            return f"{text} " if is_before else f" {text}"
    return ""


def _is_continued(first: Element, second: Element) -> bool:
    """Return whether `second` may be the rest of the sentence in `first`. A capital letter starts a new label."""
    line_height = min(first.box.height, second.box.height)
    if second.text[:1].isupper():
        return False
    if is_on_same_line(first.box, second.box):
        return first.box.left < second.box.left and get_horizontal_gap(first.box, second.box) < line_height
    is_below = first.box.top < second.box.top and get_vertical_gap(first.box, second.box) < 0.7 * line_height
    return is_below and get_horizontal_gap(first.box, second.box) < 0
