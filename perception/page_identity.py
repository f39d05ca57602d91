"""Decides whether two screens show the same page."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import cv2
import numpy as np

from perception.geometry import intersects_any
from perception.screen import Box, Element, Screen, normalize_text

_THUMBNAIL_SIZE = 16, 32
_MAX_THUMBNAIL_DIFFERENCE = 24
_MAX_CONTENT_DIFFERENCE = 1 / 8  # the fraction of the texts that OCR noise, a counter or a timestamp may change


class PageMatch(IntEnum):
    """The similarity of two screens. Each level above SAME_PAGE implies the levels from SAME_PAGE up to it."""

    RESIZED = 0
    OVERLAY_CHANGED = 1
    OTHER_PAGE = 2
    SAME_PAGE = 3  # the same title, and at least half of the texts remain
    SAME_CONTENT = 4  # nearly all texts and toggle states are equal
    IDENTICAL = 5  # all texts are equal, and so is a thumbnail


@dataclass(frozen=True, eq=False)
class PageSignature:
    """The features of a screen that `compare_pages` uses. It is small and serializable, so it can be kept per step."""

    size: tuple[int, int]
    title: str
    has_overlay: bool
    texts: tuple[Element, ...]
    content: frozenset[tuple[str, bool]]  # each text below the status bar, and whether it is checked
    thumbnail: bytes

    @classmethod
    def from_screen(cls, screen: Screen) -> Self:
        # The clock in the status bar would make every screen unique.
        content_top = screen.size[1] // 20
        texts = tuple(element for element in screen.elements if element.kind == "text")
        content = frozenset((text.text, "checked" in text.states) for text in texts if text.box.top > content_top)
        thumbnail = cv2.resize(screen.image[content_top::4, ::4], _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        return cls(screen.size, screen.title, screen.overlay is not None, texts, content, thumbnail.tobytes())


def compare_pages(
    before: PageSignature, after: PageSignature, changed_regions: Sequence[Box] | None = None
) -> PageMatch:
    """Return the similarity of two pages. A text outside `changed_regions` counts as unchanged despite OCR noise."""

    def has_changed_pixels(element: Element) -> bool:
        return changed_regions is None or intersects_any(element.box, changed_regions)

    if before.size != after.size:
        return PageMatch.RESIZED
    if before.has_overlay != after.has_overlay:
        return PageMatch.OVERLAY_CHANGED
    heading = next((text for text in before.texts if text.text == before.title), None)
    if normalize_text(before.title) != normalize_text(after.title) and (heading is None or has_changed_pixels(heading)):
        return PageMatch.OTHER_PAGE
    remaining_texts = {normalize_text(text.text) for text in after.texts}
    removed_count = sum(
        has_changed_pixels(text) and normalize_text(text.text) not in remaining_texts for text in before.texts
    )
    if 2 * removed_count > len(before.texts):
        return PageMatch.OTHER_PAGE
    if len(before.content ^ after.content) > _MAX_CONTENT_DIFFERENCE * len(before.content):
        return PageMatch.SAME_PAGE
    pixels_before, pixels_after = (np.frombuffer(page.thumbnail, np.uint8) for page in (before, after))
    has_same_thumbnail = cv2.absdiff(pixels_before, pixels_after).max() < _MAX_THUMBNAIL_DIFFERENCE
    return PageMatch.IDENTICAL if has_same_thumbnail and before.content == after.content else PageMatch.SAME_CONTENT


def compare_screens(before: Screen, after: Screen, changed_regions: Sequence[Box] | None = None) -> PageMatch:
    return compare_pages(PageSignature.from_screen(before), PageSignature.from_screen(after), changed_regions)
