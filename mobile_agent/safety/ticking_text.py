"""Recognizes text that changes by itself: a relative timestamp, a countdown or a progress figure."""

import re
import unicodedata
from collections.abc import Sequence

from perception.geometry import get_bounding_box, get_horizontal_gap, intersects_any, is_on_same_line
from perception.query.text_matching import normalize_ocr_text
from perception.screen import TOGGLE_STATES, Box, Element, Screen

_PLACEHOLDER = "\ue000"
_COUNT = r"(?:(?:about|less than) )?(?:\d+|\ban?|\bone|\ba few) ?"
_SECONDS = r"(?:s|secs?|seconds?)\b"
_TIME_UNIT = r"(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)\b"
_BYTES = r"\d[\d.,]* ?[kmg]i?b"
_PROGRESS_WORD = re.compile(r"load|progress|install|sync|updating|processing|complete|下载|上传|加载|进度|安装|同步")
# None of these can be an amount, a quantity or a recipient.
_UNAMBIGUOUS_TICK = re.compile(
    rf"(?:{_COUNT}{_TIME_UNIT},? ?)+(?:ago|left|remaining)\b|(?:\bjust |(?:^|(?<=ed )|(?<=· )))now\b|\bmoments? ago"
    rf"|(?<![\d.,$€£¥])(?:\d+ ?/ ?)?\d+(?:\.\d)? ?{_SECONDS}|{_BYTES}/s"
    r"|\d+ ?(?:秒钟?|分钟|小时)前|\d+ ?秒|刚刚"
)
_PROGRESS_FIGURE = re.compile(rf"\d+(?:[.,]\d+)? ?%|{_BYTES}")
_AMBIGUOUS_TICK = re.compile(rf"\(\d{{1,3}}\)|(?<![\d.,$€£¥])\d+ ?{_TIME_UNIT}|\d+ ?分钟|(?:(?<=skip)|(?<=跳过)) ?\d+")
_CLOCK = re.compile(r"(?<![\d:])\d{1,3}(?::\d\d){1,2}(?:\.\d+)?(?![\d:])( ?[ap]m\b)?")
_MAX_CLOCK_STEP = 300  # in a clock's last unit; more than a slow model response takes


def mask_ticks(text: str, *, is_strict: bool = False) -> str:
    """Return `text`, normalized, with a placeholder for each part that may tick.

    With `is_strict`, forms that may also be an amount or a quantity, such as "15%" and "(3)", are retained.
    """
    text = _UNAMBIGUOUS_TICK.sub(_PLACEHOLDER, " ".join(unicodedata.normalize("NFKC", text).casefold().split()))
    if not is_strict or _PROGRESS_WORD.search(text):
        text = _PROGRESS_FIGURE.sub(_PLACEHOLDER, text)
    if not is_strict:
        text = _AMBIGUOUS_TICK.sub(_PLACEHOLDER, text)
    return normalize_ocr_text(text)


def is_tick(before: str, after: str, *, is_strict: bool = False) -> bool:
    """Return whether the texts differ, and only in parts that tick. See `mask_ticks` for `is_strict`."""
    texts = before.casefold(), after.casefold()
    old_text, new_text = (mask_ticks(_CLOCK.sub(_PLACEHOLDER, text), is_strict=is_strict) for text in texts)
    old_clocks, new_clocks = (list(_CLOCK.finditer(text)) for text in texts)
    return (
        normalize_ocr_text(before) != normalize_ocr_text(after)
        and old_text == new_text
        and all(_is_clock_step(old, new, is_strict) for old, new in zip(old_clocks, new_clocks, strict=False))
    )


def exclude_ticks(before: Screen, after: Screen, regions: Sequence[Box], *, is_strict: bool = False) -> list[Box]:
    """Return the changed `regions` that ticking text does not explain. See `mask_ticks` for `is_strict`."""
    tick_areas = []
    for element in before.elements:
        may_tick = _PLACEHOLDER in mask_ticks(element.text) or _CLOCK.search(element.text)
        if not (may_tick and intersects_any(element.box.expand(element.box.height), regions)):
            continue
        # A figure that gains a digit moves the rest of its phrase, and OCR may split the phrase differently.
        old_phrase, new_phrase = (_find_phrase(screen, element.box) for screen in (before, after))
        if is_tick(_format_phrase(old_phrase), _format_phrase(new_phrase), is_strict=is_strict):
            phrase_box = get_bounding_box(part.box for part in old_phrase + new_phrase)
            tick_areas.append(phrase_box.expand(min(before.size) // 100))
            if "%" in element.text:
                tick_areas += [region for region in regions if _is_progress_bar(region, element.box, before, after)]
    return [region for region in regions if not any(get_bounding_box([region, area]) == area for area in tick_areas)]


def _is_clock_step(before: re.Match[str], after: re.Match[str], is_strict: bool) -> bool:
    """Return whether a timer or a clock may have moved from `before` to `after`, unlike a changed appointment."""
    old_parts, new_parts = (re.findall(r"(?<![\d.])\d+", match[0]) for match in (before, after))
    old_value, new_value = (
        sum(int(part) * 60**index for index, part in enumerate(parts[::-1])) for parts in (old_parts, new_parts)
    )
    step = new_value - old_value
    if before[1]:  # a time of day
        return 0 <= step <= (60 if len(old_parts) == 3 else 2)
    # A later time slot, such as 10:30 after 10:00, is also an increase, and both slots are multiples of 5.
    may_be_time_slot = len(old_parts) == 2 and step != 0 and old_value % 5 == new_value % 5 == 0
    return abs(step) <= _MAX_CLOCK_STEP and not (is_strict and may_be_time_slot)


def _find_phrase(screen: Screen, box: Box) -> list[Element]:
    """Return the elements at `box` and those that continue its line without a wide gap, from left to right."""
    line = [element for element in screen.elements if is_on_same_line(element.box, box)]
    max_gap, phrase = min(screen.size) // 20, list[Element]()
    while neighbors := [e for e in line if e not in phrase and get_horizontal_gap(e.box, box) < max_gap]:
        phrase += neighbors
        box = get_bounding_box([box, *(element.box for element in neighbors)])
    return sorted(phrase, key=lambda element: element.box.left)


def _format_phrase(elements: list[Element]) -> str:
    texts = (element.text for element in elements if element.kind == "text")
    return " ".join([*texts, *(state for element in elements for state in element.states & TOGGLE_STATES)])


def _is_progress_bar(region: Box, figure: Box, before: Screen, after: Screen) -> bool:
    """Return whether `region` is thin, near the progress `figure`, and free of text on both screens."""
    texts = (element.box for screen in (before, after) for element in screen.elements if element.kind == "text")
    is_near = abs(region.center[1] - figure.center[1]) < 3 * figure.height
    return is_near and region.height <= figure.height and not intersects_any(region, texts)
