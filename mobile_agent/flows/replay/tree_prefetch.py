"""Verifies that a UI tree which was requested before an action shows the screen after that action."""

import re

from rapidfuzz import fuzz

from perception.geometry import intersects_any
from perception.query.text_matching import matches_label, normalize_ocr_text
from perception.screen import SYSTEM_REGIONS, Element, Screen

_MIN_TEXT_SIMILARITY = 90  # percent
_MIN_TEXT_LENGTH = 2  # OCR often reads an icon as one letter


def is_tree_current(before: Screen, after: Screen, merged: Screen, *, has_ended_early: bool) -> bool:
    """Return whether the tree in `merged` has a text that is new in `after`, and contradicts none.

    `after` was parsed from pixels alone. The merge itself tolerates OCR errors, so it also accepts the tree of `before`
    if only a number has changed. A dump that `has_ended_early`, before `after` was known to be stable, may show a
    half-drawn page, so it must have every new text.
    """
    tree_texts = [element for element in merged.elements if element.is_text_exact and element.text]
    verdicts = [_compare_text(e, tree_texts, before) for e in after.elements if _is_new_text(e, before)]
    return True in verdicts and False not in verdicts and not (has_ended_early and None in verdicts)


def _compare_text(element: Element, tree_texts: list[Element], before: Screen) -> bool | None:
    """Return whether the tree has the text of the OCR `element` at its position, or None if it has no text there."""
    # OCR may join adjacent nodes of one line or paragraph.
    texts = [node.text for node in tree_texts if intersects_any(node.box, [element.box])]
    if not texts:
        return None
    if any(matches_label(text, element.text) for text in texts):
        return True
    replaced_texts = [e.text for e in before.elements if intersects_any(e.box, [element.box])]
    is_outdated = any(matches_label(text, replaced_text) for text in texts for replaced_text in replaced_texts)
    return not is_outdated and _is_part_of(element.text, " ".join(texts))


def _is_new_text(element: Element, before: Screen) -> bool:
    text = normalize_ocr_text(element.text)
    if element.kind != "text" or element.region in SYSTEM_REGIONS:
        return False
    previous_texts = (e.text for e in before.elements if intersects_any(e.box, [element.box]))
    is_readable = len(text) >= _MIN_TEXT_LENGTH or element.text.isdigit()
    return is_readable and text not in map(normalize_ocr_text, previous_texts)


def _is_part_of(ocr_text: str, tree_text: str) -> bool:
    """Return whether `ocr_text` is all or a part of `tree_text`. Letters may be misread, but numbers must be equal."""
    has_same_numbers = set(re.findall(r"\d+", ocr_text)) <= set(re.findall(r"\d+", tree_text))
    recognized, exact = normalize_ocr_text(ocr_text), normalize_ocr_text(tree_text)
    compare = fuzz.partial_ratio if len(recognized) < len(exact) else fuzz.ratio
    return has_same_numbers and compare(recognized, exact) >= _MIN_TEXT_SIMILARITY
