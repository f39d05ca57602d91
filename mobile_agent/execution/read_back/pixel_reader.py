"""Reads a field back from the OCR text of the screens before and after typing."""

import re
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np

from controller.actions import Type
from mobile_agent.execution.read_back import comparison
from mobile_agent.execution.read_back.models import UNKNOWN_READING, FieldReading, TypedText
from mobile_agent.observation.models import Observation
from mobile_agent.safety.takeover import has_password_label
from perception.diff import find_changed_regions
from perception.geometry import get_bounding_box, get_horizontal_gap, get_vertical_gap, is_on_same_line
from perception.screen import SYSTEM_REGIONS, Box, Element, Point, Screen

_MAX_HINT_CONTRAST = 0.85  # relative to the typed text
_MIN_HIDDEN_LENGTH = 4  # fewer missing characters at the start were dropped, not scrolled out of view
_MIN_RECOGNIZED_LENGTH = 3
_MIN_SEGMENT_LENGTH = 12
_MAX_SEGMENT_COUNT = 20  # each waits for a stable screen


def read_field_from_pixels(typed: TypedText, after: Observation) -> FieldReading:
    before, text = typed.before, typed.text
    new_elements = _list_new_elements(after.screen, before.screen)
    old_elements = [] if typed.should_replace else _list_new_elements(before.screen, after.screen)
    if typed.should_replace and not find_changed_regions(before.frame.image, after.frame.image):
        new_elements = [e for e in after.screen.elements if e.kind == "text" and _is_at_point(e.box, typed.point)]
    if not (elements := _find_field_elements(new_elements, old_elements, typed)):
        return (
            FieldReading("mismatch", has_no_input=True)
            if _has_no_input(typed, after, new_elements)
            else UNKNOWN_READING
        )
    actual, box = _join_texts(elements), get_bounding_box(element.box for element in elements)
    prefix = comparison.find_previous_text(actual, text, [element.text for element in old_elements])
    entered_text = actual.removeprefix(prefix)
    reading = FieldReading("mismatch", actual, prefix + text, box)
    if comparison.matches_ocr_text(entered_text, text):
        return replace(reading, status="match")
    if not _is_legible(text) or not _is_on_typing_page(before, after, actual):
        return UNKNOWN_READING
    is_scrolled = _is_scrolled(entered_text, text, elements, after.screen)
    # The first visible glyph may be clipped, and a space at either end is invisible.
    visible_tail = comparison.get_alphanumerics(entered_text)[1:]
    is_tail_correct = is_scrolled and comparison.get_alphanumerics(text).endswith(visible_tail)
    if is_tail_correct or comparison.matches_ocr_text(entered_text, text.strip()):
        reading = replace(reading, status="unknown")
    # OCR's copy of earlier text is not exact, so only a field that showed a hint may be replaced.
    if not (typed.should_replace or (not prefix and _had_hint(typed, old_elements, elements[0], after.screen))):
        return reading
    segments = _split_into_segments(text, max(len(entered_text) // 2, _MIN_SEGMENT_LENGTH)) if is_scrolled else [text]
    if len(segments) > _MAX_SEGMENT_COUNT or (reading.status == "unknown" and not is_scrolled):
        return reading
    actions = tuple(Type(text=segment, replace=index == 0) for index, segment in enumerate(segments))
    return replace(reading, repair_actions=actions, is_scrolled=is_scrolled)


def _is_on_typing_page(before: Observation, after: Observation, field_text: str) -> bool:
    """Return False if typing has opened another page. The title of a search page may be the field's text."""
    title = after.screen.title
    is_same_title = title == before.screen.title or (bool(title) and title in field_text)
    return is_same_title and after.state.app == before.state.app and after.state.keyboard is not False


def has_text_response(typed: TypedText, screen: Screen) -> bool:
    """Return whether `screen` has new text that typing caused. A tap also shows a keyboard and suggestions."""
    new_texts = [element.text for element in _list_new_elements(screen, typed.before.screen) if len(element.text) > 1]
    return any(not typed.was_tapped or typed.text.strip().casefold() in text.casefold() for text in new_texts)


def _list_new_elements(screen: Screen, baseline: Screen) -> list[Element]:
    """Return the text elements whose text is more frequent on `screen`. The keyboard shifts their boxes."""
    elements, old_elements = (
        [e for e in source.elements if e.kind == "text" and e.region not in SYSTEM_REGIONS]
        for source in (screen, baseline)
    )
    added_texts = Counter(map(_get_text_key, elements)) - Counter(map(_get_text_key, old_elements))
    return [element for element in elements if _get_text_key(element) in added_texts]


def _get_text_key(element: Element) -> str:
    return "".join(element.text.split()).rstrip("|")


def _find_field_elements(new_elements: list[Element], old_elements: list[Element], typed: TypedText) -> list[Element]:
    """Return the lines of the field. Suggestions may spell the text correctly, but they are below the field."""
    blocks: list[list[Element]] = []
    for element in new_elements:
        if block := next((block for block in blocks if _is_continuation(block, element)), None):
            block.append(element)
        else:
            blocks.append([element])
    old_texts = [element.text for element in old_elements]

    def get_entered_text(elements: list[Element]) -> str:
        actual = _join_texts(elements)
        return actual.removeprefix(comparison.find_previous_text(actual, typed.text, old_texts))

    candidates = []
    for block in blocks:
        # A block may end with a character counter, an error message or a suggestion.
        runs = (block[:end] for end in range(1, len(block) + 1))
        run = min(runs, key=lambda run: comparison.count_edits(get_entered_text(run), typed.text))
        entered_text = comparison.get_alphanumerics(get_entered_text(run))
        expected = comparison.get_alphanumerics(typed.text)
        is_at_point = typed.point is not None and any(_is_at_point(element.box, typed.point) for element in run)
        matches_suffix = len(entered_text) > 1 and 5 * comparison.count_edits(
            entered_text, expected[-len(entered_text) :]
        ) <= len(entered_text)
        is_similar = 2 * comparison.count_edits(entered_text, expected) <= len(expected) and len(entered_text) > 1
        is_fragment = bool(entered_text) and comparison.has_only_typed_characters(entered_text, expected)
        if is_similar or matches_suffix or (is_fragment and (is_at_point or len(entered_text) > 2)):
            candidates.append((not is_at_point, run[0].box.top, run))
    return min(candidates, key=lambda candidate: candidate[:2])[2] if candidates else []


def _is_continuation(block: list[Element], element: Element) -> bool:
    last_box, box = block[-1].box, element.box
    line_height = min(last_box.height, box.height)
    if is_on_same_line(last_box, box):
        return get_horizontal_gap(last_box, box) < 5 * line_height
    return abs(block[0].box.left - box.left) < line_height and 0 <= get_vertical_gap(last_box, box) + 4 < line_height


def _join_texts(elements: list[Element]) -> str:
    return "\n".join(element.text for element in elements)


def _is_at_point(box: Box, point: Point | None) -> bool:
    """Return whether `box` is on the line of `point`. An unknown point may be anywhere."""
    return point is None or box.top - box.height // 2 <= point[1] <= box.bottom + box.height // 2


def _has_no_input(typed: TypedText, after: Observation, new_elements: list[Element]) -> bool:
    """Return whether the field looks as it did before, although the text would be visible in it."""
    before, point, length = typed.before, typed.point, len(comparison.get_alphanumerics(typed.text))
    if not length or typed.should_replace or has_text_response(typed, after.screen):
        return False
    margin = min(after.screen.size) // 10
    regions = find_changed_regions(before.frame.image, after.frame.image)
    if not any(_is_at_point(region.expand(margin), point) for region in regions):
        return True
    # The tap highlighted the field, but its hint is still there. OCR does not report dots or isolated characters.
    if point is None or length < _MIN_RECOGNIZED_LENGTH or not _is_legible(typed.text):
        return False
    old_texts, texts = (
        [element.text for element in screen.elements if element.kind == "text" and element.box.contains(point)]
        for screen in (before.screen, after.screen)
    )
    has_nearby_text = any(_is_at_point(element.box.expand(margin), point) for element in new_elements)
    return bool(texts) and texts == old_texts and not (has_nearby_text or has_password_label(before.screen))


def _is_legible(text: str) -> bool:
    """Return whether the OCR model reads every character of `text`: Latin, Chinese and their punctuation."""
    return all(c < "\u0250" or "\u4e00" <= c <= "\u9fff" or c in "，。、：；！？（）《》“”‘’" for c in text)


def _is_scrolled(entered_text: str, text: str, elements: list[Element], screen: Screen) -> bool:
    """Return whether `text` is too long for its field, and `entered_text` lacks more than a fault would drop."""
    character_width = sum(element.box.width for element in elements) / len(_join_texts(elements))
    is_long = elements[0].box.width > screen.size[0] / 2 or character_width * len(text) > screen.size[0] / 2
    return is_long and len(text) - len(entered_text) >= _MIN_HIDDEN_LENGTH


def _split_into_segments(text: str, segment_length: int) -> list[str]:
    """Return segments of about `segment_length` characters. None ends with a space, which OCR cannot see."""
    return re.findall(rf".{{1,{segment_length}}}(?:(?<=\s)\s*\S)?", text, re.DOTALL)


def _had_hint(typed: TypedText, old_elements: list[Element], element: Element, screen: Screen) -> bool:
    """Return whether a fainter text started where `element` starts. It may have become a floating label since."""
    before = typed.before.screen
    targets = [old for old in before.elements if typed.point and old.box.contains(typed.point)]
    max_contrast = _MAX_HINT_CONTRAST * _measure_contrast(element, screen)
    return any(
        abs(old.box.left - element.box.left) < old.box.height and _measure_contrast(old, before) < max_contrast
        for old in (*old_elements, *targets)
        if old in old_elements or get_vertical_gap(old.box, element.box) < 0
    )


def _measure_contrast(element: Element, screen: Screen) -> float:
    gray = cv2.cvtColor(element.box.crop(screen.image), cv2.COLOR_BGR2GRAY)
    return float(np.percentile(np.abs(gray - np.median(gray)), 99))
