"""Requests names for unclassified icons from a vision model. A screen's icons are sent as one numbered grid image."""

import math
import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from perception.icons.preprocessing import preprocess_icon, resize_to_fit
from perception.screen import Box, Image

MAX_ICONS_PER_REQUEST = 36  # further icons are deferred to the next screen
CACHE_CAPACITY = 512  # icons
MAX_CAPTION_LENGTH = 40
CELL_SIZE, ICON_SIZE, HEADER_HEIGHT = 128, 88, 30  # the layout of the grid image, in pixels
PROMPT = """\
This sheet shows icons from a phone screen, each under its number. There are {count}.
Say what each icon is in one to three English words, or "unknown" if you cannot tell.
Answer with one line for each icon: its number, a colon, and its name."""
# Besides the requested format, it matches Markdown lists, single-line lists and JSON objects.
RESPONSE_ENTRY_PATTERN = re.compile(
    r"""(?:^|[{,;，；])[ \t*#"'-]*(?:icon\ )?(\d{1,2})[ *"']*[:：.)、-][ \t*"'`]*([^\n,;，；"{}]*)""",
    re.IGNORECASE | re.MULTILINE,
)
CAPTION_PATTERN = re.compile(r"[^\W\d_][\w '&/+-]*")


@dataclass
class _CacheEntry:
    shape_thumbnail: Image
    color_thumbnail: Image
    caption: str = ""

    def is_similar(self, entry: _CacheEntry) -> bool:
        # The thresholds tolerate JPEG noise and a box offset of one pixel, but not a different stroke.
        return (
            cv2.norm(self.color_thumbnail, entry.color_thumbnail, cv2.NORM_INF) < 48
            and cv2.norm(self.shape_thumbnail, entry.shape_thumbnail, cv2.NORM_INF) < 64
        )


class IconCaptioner:
    """`request_captions(jpeg, prompt)` returns the response of a vision model. Its exceptions propagate."""

    def __init__(self, request_captions: Callable[[bytes, str], str]) -> None:
        self._request_captions = request_captions
        self._cache: deque[_CacheEntry] = deque(maxlen=CACHE_CAPACITY)

    def caption_icons(self, image: Image, boxes: Sequence[Box]) -> list[str]:
        """Return one caption per box, using at most one request. An empty caption is cached like any other."""
        candidates = list(self._cache)
        entries: list[_CacheEntry | None] = []
        cache_misses: list[tuple[_CacheEntry, Image]] = []
        for box in boxes:
            crop = box.expand(max(box.width, box.height, 0) // 8).crop(image)
            entry = None
            if crop.size:
                new_entry = _CacheEntry(
                    _create_thumbnail(preprocess_icon(image, box)[0], 12), _create_thumbnail(crop, 2)
                )
                entry = next(filter(new_entry.is_similar, candidates), None)
                if entry is None and len(cache_misses) < MAX_ICONS_PER_REQUEST:
                    entry = new_entry
                    candidates.append(new_entry)
                    cache_misses.append((new_entry, crop))
            entries.append(entry)
        if cache_misses:
            grid_jpeg = _render_grid([crop for _, crop in cache_misses])
            captions = _parse_captions(self._request_captions(grid_jpeg, PROMPT.format(count=len(cache_misses))))
            for number, (entry, _) in enumerate(cache_misses, 1):
                entry.caption = captions.get(number, "")
                self._cache.append(entry)
        return [entry.caption if entry else "" for entry in entries]


def _create_thumbnail(image: Image, size: int) -> Image:
    return np.asarray(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA))


def _render_grid(crops: list[Image]) -> bytes:
    """Return a JPEG that shows each crop below its 1-based number."""
    column_count = math.ceil(math.sqrt(len(crops)))
    grid = np.full((math.ceil(len(crops) / column_count) * CELL_SIZE, column_count * CELL_SIZE, 3), 255, np.uint8)
    for index, crop in enumerate(crops):
        top, left = index // column_count * CELL_SIZE, index % column_count * CELL_SIZE
        cell, icon = grid[top : top + CELL_SIZE, left : left + CELL_SIZE], resize_to_fit(crop, ICON_SIZE)
        inset = (CELL_SIZE - icon.shape[1]) // 2
        cell[HEADER_HEIGHT : HEADER_HEIGHT + icon.shape[0], inset : inset + icon.shape[1]] = icon
        number_origin = 6, HEADER_HEIGHT - 7
        cv2.putText(cell, str(index + 1), number_origin, cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 200), 2, cv2.LINE_AA)
        cv2.rectangle(cell, (0, 0), (CELL_SIZE - 1, CELL_SIZE - 1), (160, 160, 160))
    return cv2.imencode(".jpg", grid, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def _parse_captions(response: str) -> dict[int, str]:
    """Return the valid captions in `response`, keyed by icon number."""
    captions = {
        int(number): text.partition("(")[0].strip(" \t\r.。*'`").lower().removesuffix(" icon")
        for number, text in RESPONSE_ENTRY_PATTERN.findall(response)
    }
    return {number: caption for number, caption in captions.items() if _is_valid_caption(caption)}


def _is_valid_caption(caption: str) -> bool:
    """Accept only short plain text, because captions are inserted into the agents' prompts."""
    return (
        CAPTION_PATTERN.fullmatch(caption) is not None
        and len(caption) <= MAX_CAPTION_LENGTH
        and len(caption.split()) <= 4
        and caption not in ("unknown", "icon")
    )
