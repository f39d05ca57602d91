"""Finds the elements of a screen by label or by point."""

import re
from collections.abc import Callable

from perception.geometry import get_bounding_box, get_horizontal_gap, get_vertical_gap
from perception.query.text_matching import normalize_ocr_text
from perception.screen import Box, Element, Point, Screen, normalize_text

_TIME_OF_DAY = re.compile(r"(?:[上下中]午|晚上|凌晨)?(\d\d?:\d\d)(?:[ap]\.?m\.?)?")


def get_element_label(element: Element) -> str:
    return element.text or element.description


def find_preferred_elements(screen: Screen, label: str) -> list[Element]:
    """Return the elements that match `label` and are the most likely targets of a tap."""
    return select_preferred_elements(screen, find_elements_by_label(screen, label))


def find_elements_by_label(screen: Screen, label: str) -> list[Element]:
    """Return the elements whose entire text or description matches `label`: "Tom" does not match "Tom Lee".

    A label that wraps over several elements matches the first of them.
    """
    for normalize in (normalize_text, normalize_ocr_text):
        expected = normalize(label)
        matches = [e for e in screen.elements if expected and expected in (normalize(e.text), normalize(e.description))]
        if matches:
            return matches
    if matches := [e for e in screen.elements if _starts_wrapped_label(screen, e, label)]:
        return matches
    # The label "9:00" matches the alarm "9:00 AM", but the label "9:00 PM" does not.
    return [
        element
        for element in screen.elements
        if (match := _TIME_OF_DAY.fullmatch(normalize_text(element.text))) and match[1] == normalize_text(label)
    ]


def _starts_wrapped_label(screen: Screen, element: Element, label: str, prefix: str = "") -> bool:
    """Return whether `prefix`, the text of `element` and the lines directly below it spell `label`."""
    if element.kind != "text" or not normalize_ocr_text(element.text):
        return False
    text = f"{prefix} {element.text}"
    actual, expected = normalize_ocr_text(text), normalize_ocr_text(label)
    if actual == expected or not expected.startswith(actual):
        return actual == expected
    next_lines = (other for other in screen.elements if _is_next_line(element.box, other.box))
    return any(_starts_wrapped_label(screen, line, label, text) for line in next_lines)


def _is_next_line(upper: Box, lower: Box) -> bool:
    """The rows of a list are farther apart than the lines of one label."""
    is_adjacent = get_vertical_gap(upper, lower) < 0.8 * max(upper.height, lower.height)
    return lower.top > upper.center[1] and is_adjacent and get_horizontal_gap(upper, lower) < 0


def select_preferred_elements(
    screen: Screen, candidates: list[Element], *, prefer_editable: bool = False
) -> list[Element]:
    """Narrow `candidates`, which share a label, to the most likely targets.

    In order of priority, prefer an element that is in the overlay, is editable or not as `prefer_editable` specifies,
    is clickable, is not the page title, and is text rather than an icon.
    """
    title_candidates = candidates[:1]
    predicates: list[Callable[[Element], bool]] = [
        lambda element: screen.is_in_overlay(element.point),
        lambda element: ("editable" in element.states) == prefer_editable,
        lambda element: "clickable" in element.states,
        lambda element: element not in title_candidates or element.text != screen.title,
        lambda element: element.kind == "text",
    ]
    for is_preferred in predicates:
        candidates = [element for element in candidates if is_preferred(element)] or candidates
    return candidates


def get_touch_bounds(element: Element) -> Box:
    """Return the box of `element`, extended over the icon above it if its tap point is on that icon."""
    box, (x, y) = element.box, element.point
    if box.contains(element.point):
        return box
    radius = max(box.top - y, 1)
    return get_bounding_box([box, Box(x - radius, y - radius * 3 // 4, x + radius, y + radius)])


def find_elements_at(screen: Screen, point: Point) -> list[Element]:
    """Return the elements that a touch at `point` may hit.

    If one of those that contain `point` has a label, they are sorted by ascending area. Otherwise the nearest labeled
    element is appended, if it is close enough.
    """
    hits = [element for element in screen.elements if get_touch_bounds(element).contains(point)]
    if any(get_element_label(element) for element in hits):
        return sorted(hits, key=lambda element: element.box.area)

    # A text box is tight, but its button extends slightly above and below it, and often across the whole screen.
    def get_distance(element: Element) -> float:
        horizontal_distance = max(element.box.left - point[0], point[0] - element.box.right, 0)
        return max(element.box.top - point[1], point[1] - element.box.bottom, horizontal_distance / 10, 0)

    max_distance = min(screen.size) * 0.06
    nearby_elements = [e for e in screen.elements if get_element_label(e) and get_distance(e) <= max_distance]
    return hits + sorted(nearby_elements, key=get_distance)[:1]
