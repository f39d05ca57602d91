"""The texts around an element, and the list row that it belongs to."""

import re
from collections.abc import Callable, Sequence

from mobile_agent.flows.replay.volatile_text import is_volatile
from perception.geometry import get_horizontal_gap, get_vertical_gap, is_on_same_line
from perception.query.elements import find_elements_by_label
from perception.query.text_matching import normalize_ocr_text
from perception.scaled_image import is_phone_shaped
from perception.screen import Box, Element, Screen, normalize_text

MAX_NEIGHBOR_LENGTH = 40
# Fractions of the screen's short side.
_MAX_NEIGHBOR_GAP = 0.07
_MAX_LINE_GAP = 0.03  # between two lines of one list row; adjacent rows are further apart
_MAX_ALIGNMENT_ERROR = 0.015
_MAX_TIE_DIFFERENCE = 0.005


def list_sibling_texts(screen: Screen, element: Element) -> list[Element]:
    """Return the other text elements of the pop-up or page that contains `element`."""
    overlay = screen.overlay if screen.is_in_overlay(element.point) else None
    # The status bar is excluded because it is identical on every page.
    content_top = screen.size[1] / 30 if is_phone_shaped(screen.image) else 0
    return [
        sibling
        for sibling in screen.elements
        if sibling is not element
        and sibling.kind == "text"
        and sibling.box.center[1] > content_top
        and sibling.box.height < screen.size[1] / 2  # the node of a web view has the page's title as its text
        and (overlay is None or overlay.contains(sibling.box.center))
    ]


def find_split_text(screen: Screen, text: str) -> list[tuple[Box, list[Element]]]:
    """Return the bounds and the elements of each occurrence of `text` as several adjacent texts of one line.

    OCR reads a caption and its value, or the links of a breadcrumb, as one text, and the UI tree has a node for each.
    """
    expected, matches = normalize_ocr_text(text), []
    texts = sorted((e for e in screen.elements if e.kind == "text" and e.text), key=lambda e: e.box.left)
    for first in (e for e in texts if (prefix := normalize_ocr_text(e.text)) and expected.startswith(prefix)):
        parts = [first]
        for element in (e for e in texts if e.box.left > first.box.left and is_on_same_line(e.box, first.box)):
            if get_horizontal_gap(parts[-1].box, element.box) > 2 * first.box.height:
                break
            parts.append(element)
            if normalize_ocr_text(" ".join(part.text for part in parts)) == expected:
                matches.append((Box(first.box.left, first.box.top, element.box.right, first.box.bottom), parts))
                break
    return matches


def _is_label(element: Element) -> bool:
    """Return whether the text of `element` is a name or a time, rather than user input, a count or a price."""
    has_word_or_time = bool(re.search(r"[^\W\d]{2}|\d:\d", element.text))
    return has_word_or_time and "editable" not in element.states and "$" not in element.text


def _is_stable_label(element: Element) -> bool:
    """Return whether `element` is a short label. A long text is more likely to change or to be misread."""
    return len(element.text) <= MAX_NEIGHBOR_LENGTH and _is_label(element)


def list_neighbors(screen: Screen, element: Element, is_requested: Callable[[str], bool]) -> list[Element]:
    """Return the short labels around `element`: those of its row first, and otherwise the nearest first.

    A date, an ID or a status follows the other labels of the row, unless `is_requested` returns True for it.
    """
    neighbors = [
        sibling
        for sibling in list_sibling_texts(screen, element)
        if _is_stable_label(sibling) and normalize_text(sibling.text) != normalize_text(element.text)
    ]
    max_gap = min(screen.size) * _MAX_LINE_GAP

    def get_rank(neighbor: Element) -> tuple[bool, bool, float]:
        may_change = is_volatile(neighbor.text) and not is_requested(neighbor.text)
        is_outside_row = get_vertical_gap(neighbor.box, element.box) >= max_gap
        return is_outside_row, may_change, compute_row_distance(neighbor, element)

    return sorted(neighbors, key=get_rank)


def find_caption(screen: Screen, value: Element) -> Element | None:
    """Return the constant label that is directly above `value`, or else to its left."""
    max_gap, tolerance = (min(screen.size) * fraction for fraction in (_MAX_LINE_GAP, _MAX_ALIGNMENT_ERROR))
    labels = [text for text in list_sibling_texts(screen, value) if _is_stable_label(text)]
    upper_labels = [
        label
        for label in labels
        if label.box.center[1] < value.box.top
        and get_vertical_gap(label.box, value.box) < max_gap
        and abs(label.box.left - value.box.left) <= tolerance
    ]
    left_labels = [e for e in labels if is_on_same_line(e.box, value.box) and e.box.right <= value.box.left]
    caption = min(upper_labels or left_labels, key=lambda label: compute_row_distance(label, value), default=None)
    return None if caption is None or is_volatile(caption.text) else caption


def compute_row_distance(first: Element, second: Element) -> float:
    """Return the gap between two elements. The vertical gap is weighted, because a row is wide and not tall."""
    return max(get_horizontal_gap(first.box, second.box), 0) + 12 * max(get_vertical_gap(first.box, second.box), 0)


def filter_by_neighbor(screen: Screen, candidates: Sequence[Element], neighbor_text: str) -> list[Element]:
    """Return the candidates nearest to each occurrence of `neighbor_text` that are close enough to share its row."""
    matches = []
    for neighbor in find_elements_by_label(screen, neighbor_text):
        distances = {c: compute_row_distance(neighbor, c) for c in candidates if c is not neighbor}
        max_distance = min(distances.values(), default=0) + min(screen.size) * _MAX_TIE_DIFFERENCE
        for nearest in (candidate for candidate, distance in distances.items() if distance <= max_distance):
            is_close = get_vertical_gap(neighbor.box, nearest.box) < min(screen.size) * _MAX_NEIGHBOR_GAP
            # In a dense list, the icon of the adjacent row is also within that gap.
            if is_close and (find_row_label(screen, nearest) is None or _is_part_of_row(screen, neighbor, nearest)):
                matches.append(nearest)
    return list(dict.fromkeys(matches))


def filter_by_line(screen: Screen, candidates: Sequence[Element], neighbor_text: str) -> list[Element]:
    """Return all `candidates` in the row of `neighbor_text`. The list is empty if several rows have that text."""
    neighbors = find_elements_by_label(screen, neighbor_text)
    nearest = filter_by_neighbor(screen, candidates, neighbor_text) if len(neighbors) == 1 else []
    return [candidate for candidate in candidates if any(is_on_same_line(candidate.box, e.box) for e in nearest)]


def filter_by_row(screen: Screen, candidates: Sequence[Element], row_text: str) -> list[Element]:
    """Return the `candidates` in the list row that contains `row_text`, or else those that are in no labeled row.

    `row_text` is the short label that was nearest to the target, so a row without a short label cannot be ruled out.
    """
    labels = {candidate: find_row_label(screen, candidate) for candidate in candidates}
    texts = find_elements_by_label(screen, row_text)
    matches = [c for c in candidates if labels[c] and any(_is_part_of_row(screen, text, c) for text in texts)]
    return matches or [candidate for candidate, label in labels.items() if not (label and _is_stable_label(label))]


def find_row_label(screen: Screen, icon: Element) -> Element | None:
    """Return the label of the list row that contains `icon`, or None if it is not an icon in a list."""
    if icon.kind != "icon":
        return None
    texts = [text for text in list_sibling_texts(screen, icon) if _is_label(text)]
    row_labels = [text for text in texts if get_vertical_gap(text.box, icon.box) < 0]
    if not row_labels:
        return None
    label = min(row_labels, key=lambda t: (not _is_stable_label(t), is_volatile(t.text), compute_row_distance(t, icon)))
    tolerance = min(screen.size) * _MAX_ALIGNMENT_ERROR
    other_row_labels = [
        text
        for text in texts
        if abs(text.box.left - label.box.left) <= tolerance and not _is_part_of_row(screen, text, icon)
    ]
    column_icons = [
        element
        for element in screen.elements
        if element.kind == "icon" and abs(element.box.center[0] - icon.box.center[0]) <= tolerance
    ]
    if any(get_vertical_gap(text.box, element.box) < 0 for text in other_row_labels for element in column_icons):
        return label
    # Without icons in other rows, an icon near the top or the bottom may be in a bar, or a floating action button.
    is_in_content = screen.size[1] / 8 < icon.box.center[1] < screen.size[1] * 3 / 4
    similar_labels = [text for text in other_row_labels if abs(text.box.height - label.box.height) <= tolerance]
    return label if is_in_content and len(similar_labels) >= 2 else None


def _is_part_of_row(screen: Screen, text: Element, icon: Element) -> bool:
    """Return whether `text` is at the height of `icon`, or directly above or below a text that is."""
    max_gap = min(screen.size) * _MAX_LINE_GAP
    line_texts = (e for e in screen.elements if e.kind == "text" and get_vertical_gap(e.box, icon.box) < 0)
    return any(get_vertical_gap(text.box, line_text.box) < max_gap for line_text in line_texts)
