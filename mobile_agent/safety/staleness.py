"""Detects whether the screen has changed so that an action no longer applies to it."""

import re
from collections.abc import Iterable

from mobile_agent.observation.models import Observation
from mobile_agent.safety.ticking_text import exclude_ticks, is_tick
from perception.diff import find_changed_regions
from perception.geometry import intersects_any
from perception.page_identity import PageMatch, compare_screens
from perception.query.elements import find_elements_at, get_element_label
from perception.query.numbers import find_numbers
from perception.screen import Box, Point, Screen, normalize_text

_CURRENCY = re.compile(r"[$€£¥￥₹₩₽元]|\b(?:USD|EUR|GBP|CNY|RMB|JPY|INR)\b")
_STALE_REASONS = {
    PageMatch.RESIZED: "another app came to the front, or the screen turned",
    PageMatch.OVERLAY_CHANGED: "a pop-up came or went",
    PageMatch.OTHER_PAGE: "the page changed",
}


def is_same_page(original: Observation, current: Observation) -> bool:
    changed_regions = find_changed_regions(original.frame.image, current.frame.image)
    return not _get_page_change_reason(original, current, changed_regions)


def get_stale_reason(
    original: Observation, current: Observation, points: list[Point], non_animated_changes: list[Box]
) -> str:
    """Return why an action at `points` on `original` does not apply to `current`, or "" if it still applies.

    `non_animated_changes` are the changed regions outside animations such as a playing video.
    """
    if current.frame is original.frame:
        return ""
    changed_regions = find_changed_regions(original.frame.image, current.frame.image)
    changed_regions = exclude_ticks(original.screen, current.screen, changed_regions)
    non_animated_changes = [region for region in non_animated_changes if region in changed_regions]
    if reason := _get_page_change_reason(original, current, changed_regions):
        return reason
    width, margin = original.screen.size[0], min(original.screen.size) // 30
    for point in points:
        target_box = Box(*point, *point).expand(margin)
        original_labels, current_labels = _get_labels_at(original.screen, point), _get_labels_at(current.screen, point)
        if intersects_any(target_box, changed_regions) and (
            original_labels[:1] != current_labels[:1]
            or (not any(original_labels) and intersects_any(target_box, non_animated_changes))
        ):
            return "the target changed"
        # All rows of a list have the same buttons, so the label alone does not identify the target.
        row_box = Box(0, target_box.top, width, target_box.bottom)
        if intersects_any(row_box, non_animated_changes) and (
            _get_texts_in(original.screen, row_box) != _get_texts_in(current.screen, row_box)
        ):
            return "the target's row changed"
    return ""


def has_material_change(original: Observation, current: Observation, non_animated_changes: list[Box]) -> bool:
    """Return whether anything but ticking text has changed. An amount counts even if it changes continuously."""
    if current.frame is original.frame:
        return False
    if exclude_ticks(original.screen, current.screen, non_animated_changes, is_strict=True):
        return True
    changed_regions = find_changed_regions(original.frame.image, current.frame.image)
    return _get_amounts_in(original.screen, changed_regions) != _get_amounts_in(current.screen, changed_regions)


def select_valid_notes(notes: Iterable[str], original: Observation, current: Observation) -> tuple[str, ...]:
    """Return the `notes` on `original` that `current` does not contradict.

    A note on a page that has closed remains true. A note is contradicted if it quotes a word that was replaced.
    """
    changed_regions = find_changed_regions(original.frame.image, current.frame.image)
    if _get_page_change_reason(original, current, changed_regions):
        return tuple(notes)
    replaced_words = {
        word
        for old in original.screen.elements
        if old.kind == "text" and intersects_any(old.box, changed_regions) and old.text not in current.screen.text
        for new in current.screen.elements
        if intersects_any(old.box, [new.box])
        and new.text not in original.screen.text
        and not is_tick(old.text, new.text)
        for word in _split_words(old.text) - _split_words(new.text)
    }
    return tuple(note for note in notes if not replaced_words & _split_words(note))


def _split_words(text: str) -> set[str]:
    """Return the numbers, the words and the Chinese characters of `text`."""
    return set(re.findall(r"\d+(?:[.,]\d+)*|[\u4e00-\u9fff]|[^\W\d\u4e00-\u9fff]+", text.casefold()))


def _get_amounts_in(screen: Screen, regions: list[Box]) -> set[str]:
    """Return the numbers that are next to a currency, in the texts that intersect `regions`."""
    return {
        number.text
        for element in screen.elements
        if intersects_any(element.box, regions)
        for number in find_numbers(element.text)
        if _CURRENCY.search(element.text[max(number.start - 4, 0) : number.start + len(number.source) + 4])
    }


def _get_page_change_reason(original: Observation, current: Observation, changed_regions: list[Box]) -> str:
    """Return how the app, screen size, overlay or page has changed, or "" if none of them has."""
    if original.state.app != current.state.app:
        return _STALE_REASONS[PageMatch.RESIZED]
    return _STALE_REASONS.get(compare_screens(original.screen, current.screen, changed_regions), "")


def _get_labels_at(screen: Screen, point: Point) -> list[str]:
    return [normalize_text(get_element_label(element)) for element in find_elements_at(screen, point)]


def _get_texts_in(screen: Screen, region: Box) -> set[str]:
    return {normalize_text(e.text) for e in screen.elements if e.kind == "text" and intersects_any(region, [e.box])}
