"""Finds the value of a label: after its colon, to its right, below it, or the page body if the label is the title."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from perception.geometry import get_bounding_box, get_vertical_gap, is_on_same_line
from perception.query.elements import find_preferred_elements
from perception.scaled_image import ScaledImage
from perception.screen import Box, Element, Screen, normalize_text

# The position of a value relative to its label. Flow hints store these strings.
Side = Literal["inline", "beside", "under", "body"]


class LabelValue(NamedTuple):
    text: str
    side: Side
    box: Box


def find_label_value(
    screen: Screen, label: str, *, allow_body: bool = True, side: Side | None = None
) -> LabelValue | None:
    """Return the value of `label`, or None unless the label occurs exactly once and has a value.

    With `allow_body`, the value of the page title is the page body. `side` selects among the adjacent values.
    """
    text_elements = [element for element in screen.elements if element.kind == "text" and element.text.strip()]
    matches = find_preferred_elements(screen, label)
    if not matches:
        return _find_inline_value(text_elements, label)
    if len(matches) > 1:
        return None
    element = matches[0]
    is_matched_by_description = (
        normalize_text(element.description) == normalize_text(label) != normalize_text(element.text)
    )
    if is_matched_by_description and element in text_elements:
        return LabelValue(element.text, "inline", element.box)
    # A label below an icon is a tab or an app, and so is the adjacent text.
    if element not in text_elements or not element.box.contains(element.point):
        return None
    if element.text == screen.title and not _has_subtitle(screen, text_elements, element):
        return _find_body(screen, text_elements, element) if allow_body and side in (None, "body") else None
    candidates = _find_adjacent_values(screen, text_elements, element)
    return next((value for value in candidates if side in (None, value.side)), None)


def find_all_label_values(screen: Screen) -> list[tuple[str, LabelValue]]:
    """Return each label on `screen` that has a value, paired with that value."""
    texts = [element.text for element in screen.elements if element.kind == "text"]
    inline_labels = [label for label, value_text in map(_split_at_colon, texts) if value_text]
    candidates = dict.fromkeys([*inline_labels, *texts])
    labels = [label for label in candidates if len(label) <= 60 and re.search(r"[^\W\d]", label)]
    return [(label, value) for label in labels if (value := find_label_value(screen, label))]


def _split_at_colon(text: str) -> tuple[str, str]:
    prefix, *remainder = re.split(r"(?<!\d)[:：]\s*", text, maxsplit=1)
    return prefix, "".join(remainder)


def _find_inline_value(text_elements: Sequence[Element], label: str) -> LabelValue | None:
    """Return the value in the only element of the form "label: value", or None."""
    values = []
    for element in text_elements:
        prefix, value_text = _split_at_colon(element.text)
        if value_text and normalize_text(prefix) == normalize_text(label):
            values.append(LabelValue(value_text, "inline", element.box))
    return values[0] if len(values) == 1 else None


def _has_subtitle(screen: Screen, text_elements: Sequence[Element], title: Element) -> bool:
    """Return whether text is directly below `title`, as when the first row of a scrolled list is taken as the title."""
    subtitle = _find_text_below(screen, text_elements, title)
    return subtitle is not None and get_vertical_gap(title.box, subtitle.box) < _get_density(screen) * 8


def _find_adjacent_values(screen: Screen, text_elements: Sequence[Element], label: Element) -> list[LabelValue]:
    """Return the values below and to the right of `label`, the more likely one first."""
    row = [element for element in text_elements if element is not label and is_on_same_line(element.box, label.box)]
    right_texts = [e for e in row if e.box.left >= label.box.center[0] and re.search(r"\w", e.text)]
    lower_text = _find_text_below(screen, text_elements, label)
    values = [_read_text_block(screen, text_elements, lower_text, "under")] if lower_text else []
    # In a row of column headers or of buttons, the next element is not a value.
    if (
        right_texts
        and (len(row) == 1 or label.text.endswith((":", "：")))
        and not (lower_text and _find_text_below(screen, text_elements, right_texts[0]))
    ):
        right_value = _read_text_block(screen, text_elements, right_texts[0], "beside")
        values.insert(0 if re.search(r"\d", right_value.text) else 1, right_value)
    return values


def _find_text_below(screen: Screen, text_elements: Sequence[Element], label: Element) -> Element | None:
    """Return the aligned text below `label`, or None unless it is closer than the next row of a list would be."""
    density = _get_density(screen)
    candidates = [
        element
        for element in text_elements
        if element.box.center[1] > label.box.bottom and _is_aligned(element.box, label.box, 8 * density)
    ]
    nearest_text = min(candidates, key=lambda element: element.box.top, default=None)
    return nearest_text if nearest_text and get_vertical_gap(label.box, nearest_text.box) < 16 * density else None


def _find_body(screen: Screen, text_elements: Sequence[Element], title: Element) -> LabelValue | None:
    # The bottom fifth is excluded, so that the buttons of an empty page are not returned as its body.
    candidates = [e for e in text_elements if e.box.center[1] > title.box.bottom and e.box.top < screen.size[1] * 0.8]
    return _read_text_block(screen, text_elements, candidates[0], "body") if candidates else None


def _read_text_block(screen: Screen, text_elements: Sequence[Element], start: Element, side: Side) -> LabelValue:
    """Return the text that begins at `start`. The UI tree has it in one element, but OCR has one per paragraph."""
    text, box, density = start.text, start.box, _get_density(screen)
    for element in () if screen.tree else text_elements[text_elements.index(start) + 1 :]:
        if element.box.center[1] > box.bottom and abs(element.box.left - box.left) <= 8 * density:
            gap = get_vertical_gap(box, element.box) / density
            if gap > (44 if side == "body" else 8):
                break
            text, box = text + ("\n\n" if gap > 20 else "\n") + element.text, get_bounding_box([box, element.box])
    return LabelValue(text, side, box)


def _is_aligned(first: Box, second: Box, tolerance: float) -> bool:
    """Return whether the left edges, the centers or the right edges of two boxes are within `tolerance`."""
    offsets = first.left - second.left, first.center[0] - second.center[0], first.right - second.right
    return min(map(abs, offsets)) <= tolerance


@lru_cache(maxsize=1)
def _get_density(screen: Screen) -> float:
    return ScaledImage(screen.image).density
