"""Detection of a sequence of screens and actions that repeats without making progress."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from perception.geometry import get_bounding_box
from perception.page_identity import PageMatch, PageSignature, compare_pages
from perception.screen import Box, Image

MAX_CYCLE_LENGTH = 6
MAX_REPETITIONS = 3
HISTORY_LENGTH = MAX_CYCLE_LENGTH * MAX_REPETITIONS
_EFFECT_SIZE = 48, 48
_MIN_SAMPLED_SIZE = 256  # pixels; a large region is subsampled, because this delays the next request
_MAX_EFFECT_DIFFERENCE = 32
_POSITION_LENGTH = 4  # bytes: the bounds of the changed regions precede the thumbnail


@dataclass(frozen=True)
class Visit:
    """An action, the page on which it was executed, and what it changed."""

    action: str
    page: PageSignature
    effect: bytes = b""  # from `encode_effect`


def encode_effect(image: Image, changed_regions: Sequence[Box]) -> bytes:
    """Return the bounds and a thumbnail of the `changed_regions` of `image`, the screen after an action.

    It shows progress that a page's texts do not: a digit that OCR misses, one more dot, or another order of tiles.
    """
    if not changed_regions:
        return b""
    bounds = get_bounding_box(changed_regions)
    step = max(min(bounds.width, bounds.height) // _MIN_SAMPLED_SIZE, 1)
    gray = cv2.cvtColor(bounds.crop(image)[::step, ::step], cv2.COLOR_BGR2GRAY)
    position = bytes(round(255 * value / max(image.shape)) for value in bounds)
    return position + cv2.resize(gray, _EFFECT_SIZE, interpolation=cv2.INTER_AREA).tobytes()


def count_repetitions(visits: Sequence[Visit]) -> int:
    """Return how many consecutive times the cycle that ends with the last of `visits` has occurred."""
    newest_first = visits[::-1]
    repetitions = 1
    for length in range(1, MAX_CYCLE_LENGTH + 1):
        pairs = list(zip(newest_first, newest_first[length:], strict=False))
        match_count = next((index for index, pair in enumerate(pairs) if not _is_same_visit(*pair)), len(pairs))
        repetitions = max(repetitions, 1 + match_count // length)
    return repetitions


def _is_same_visit(first: Visit, second: Visit) -> bool:
    return (
        first.action == second.action
        and compare_pages(first.page, second.page) is PageMatch.IDENTICAL
        and _list_texts_in_order(first.page) == _list_texts_in_order(second.page)
        and _is_same_effect(first.effect, second.effect)
    )


def _list_texts_in_order(page: PageSignature) -> list[str]:
    """A page's `content` is a set, so it is equal after a list was reordered."""
    content_texts = {text for text, _ in page.content}
    return [element.text for element in page.texts if element.text in content_texts]


def _is_same_effect(first: bytes, second: bytes) -> bool:
    if not (first and second):
        return first == second
    differences = cv2.absdiff(np.frombuffer(first, np.uint8), np.frombuffer(second, np.uint8))
    return bool(differences[:_POSITION_LENGTH].max() <= 1 and differences.max() < _MAX_EFFECT_DIFFERENCE)
