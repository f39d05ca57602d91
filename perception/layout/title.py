"""Selects the element that is the title of a page."""

import re
from collections.abc import Sequence

from perception.geometry import is_on_same_line
from perception.ocr.segmentation import segment_glyphs
from perception.ocr.text_lines import is_cjk
from perception.scaled_image import ScaledImage
from perception.screen import Element

# The other texts of an app bar: buttons, an unread count and the time.
NON_TITLE_TEXT = re.compile(
    r"\W*(back|cancel|done|edit|save|close|返回|取消|完成|编辑|保存|关闭|\d{1,3}[+%]?|\d+:\d\d.{0,3})\W*", re.I
)
# The date of a note or a message changes, and does not name the page.
TIMESTAMP_PREFIX = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\W{0,2}\d\d?:\d\d")
# OCR turns a logo or a row of icons into isolated letters and symbols.
WORD = re.compile(r"[^\W_]{2}|\d[.,]\d")


def find_title_element(screenshot: ScaledImage, elements: Sequence[Element]) -> Element | None:
    """Return the most prominent text in the topmost row of title candidates, or None if there is no candidate."""
    candidates = [element for element in elements if _is_title_candidate(screenshot, element)]
    if not candidates:
        return None
    topmost_candidate = min(candidates, key=lambda element: element.box.center[1])
    row = [element for element in candidates if is_on_same_line(element.box, topmost_candidate.box)]
    tight_boxes = {element: segment_glyphs(screenshot.gray, element.box.expand(2)).box for element in row}
    max_height = max(box.height for box in tight_boxes.values())
    large_texts = [element for element in row if tight_boxes[element].height > 0.72 * max_height]
    center_x = screenshot.bounds.center[0]
    centered_texts = [e for e in large_texts if abs(tight_boxes[e].center[0] - center_x) < 12 * screenshot.density]
    # A single character has the lowest priority, because it may be the initial in an avatar to the left of a name.
    return min(centered_texts or large_texts, key=lambda element: (len(element.text) == 1, element.box.left))


def _is_title_candidate(screenshot: ScaledImage, element: Element) -> bool:
    text = element.text
    return (
        element.kind == "text"
        and element.box.center[1] < 200 * screenshot.density
        and (bool(WORD.search(text)) or (text.isalpha() and is_cjk(text)))
        and not TIMESTAMP_PREFIX.match(text)
        and len(text) <= 80
        and not NON_TITLE_TEXT.fullmatch(text)
        and element.box.contains(element.point)  # excludes a tab, whose tap point is on the icon above it
        and "editable" not in element.states
        and not screenshot.is_in_status_bar(element.box)
    )
