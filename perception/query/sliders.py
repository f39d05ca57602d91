"""Locates the track and the thumb of a slider, and the numbers that are shown near it."""

import math
from decimal import Decimal
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from perception.geometry import get_horizontal_gap, get_vertical_gap
from perception.query.numbers import find_numbers
from perception.screen import SYSTEM_REGIONS, Box, Image, Point, Screen

# Lengths are in pixels of an image whose shorter side is _WORKING_SIZE, so they are about dp on a phone.
_WORKING_SIZE = 400
_SEARCH_RADIUS = 70
_MIN_EDGE_LENGTH = 15
_MIN_TRACK_LENGTH = 50
_MAX_THUMB_SIZE = 50
_MAX_TRACK_GAP = 9  # Material 3 leaves a gap on each side of the thumb
_MIN_CONTRAST = 10


class Slider(NamedTuple):
    box: Box
    start: Point  # the range of the thumb's center: from the left, or from the bottom
    end: Point
    fraction: float | None  # the position of the thumb; None if it is not distinguishable

    @property
    def length(self) -> float:
        return math.dist(self.start, self.end)

    def get_point(self, fraction: float) -> Point:
        x, y = (round(start + fraction * (end - start)) for start, end in zip(self.start, self.end, strict=True))
        return x, y


class ShownNumber(NamedTuple):
    value: Decimal
    box: Box  # of the text that contains it


def find_slider(screen: Screen, target: Box) -> Slider | None:
    """Return the slider at `target` or nearest to it. A label is usually above its slider, or to its left."""
    scale = min(screen.size) / _WORKING_SIZE
    image = np.asarray(
        cv2.resize(screen.image, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA), np.uint8
    )
    known_boxes = [element.box for element in screen.elements if element.role == "slider"]
    sliders = [
        slider
        for is_vertical in (False, True)
        for slider in _detect_sliders(image, scale, is_vertical=is_vertical)
        if slider.fraction is not None or any(box.contains(slider.box.center) for box in known_boxes)
    ]
    sliders += [
        Slider(box, (box.left, box.center[1]), (box.right - 1, box.center[1]), None)
        for box in known_boxes
        if box.width > 2 * box.height and not any(box.contains(slider.box.center) for slider in sliders)
    ]

    def get_distance(slider: Slider) -> float:
        distance = _get_gap(slider, target)
        return 2 * distance if slider.box.bottom < target.top else distance

    return min((s for s in sliders if get_distance(s) <= _SEARCH_RADIUS * scale), key=get_distance, default=None)


def find_slider_numbers(screen: Screen, slider: Slider) -> list[ShownNumber]:
    """Return the numbers that may be the value of `slider`, the nearest first."""
    max_distance = _SEARCH_RADIUS * min(screen.size) / _WORKING_SIZE
    elements = (e for e in screen.elements if e.kind == "text" and e.region not in SYSTEM_REGIONS)
    numbers = [
        ShownNumber(number.get_value(), element.box)
        for element in elements
        if _get_gap(slider, element.box) <= max_distance
        for number in find_numbers(element.text)
        if not number.problem
    ]
    return sorted(numbers, key=lambda number: _get_gap(slider, number.box))


def _get_gap(slider: Slider, box: Box) -> float:
    """A label may be at the far end of a horizontal slider's row, so the horizontal distance has less weight."""
    weight = 0.1 if slider.box.width > slider.box.height else 0.5
    return max(get_vertical_gap(slider.box, box), weight * get_horizontal_gap(slider.box, box), 0)


def _detect_sliders(image: Image, scale: float, *, is_vertical: bool) -> list[Slider]:
    """Return the long shapes that have a straight edge. `scale` converts pixels of `image` to those of the screen."""
    image_height = len(image)
    if is_vertical:
        image = np.ascontiguousarray(np.rot90(image, -1))

    def convert_point(x: float, y: float) -> Point:
        x, y = (y, image_height - x) if is_vertical else (x, y)
        return round(x * scale), round(y * scale)

    edges, horizontal_edges = (
        cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones(size, np.uint8)).max(axis=2) > _MIN_CONTRAST
        for size in ((2, 2), (2, 1))
    )
    kernel = np.ones((1, _MAX_TRACK_GAP), np.uint8)
    closed_edges = cv2.morphologyEx(edges.astype(np.uint8), cv2.MORPH_CLOSE, kernel, borderValue=(0,))
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(closed_edges)
    sliders = []
    for label, (x, y, width, height, _) in enumerate(statistics.tolist()):
        if not label or width < max(_MIN_TRACK_LENGTH, 3 * height) or height > _MAX_THUMB_SIZE:
            continue
        window = np.s_[y : y + height, x : x + width]
        shape = labels[window] == label
        # Closing also joins the letters of a text, but a text has no long straight edge.
        row_edges = (horizontal_edges[window] & shape).astype(np.uint8)
        straight_edges = cv2.morphologyEx(row_edges, cv2.MORPH_OPEN, np.ones((1, _MIN_EDGE_LENGTH), np.uint8))
        if straight_edges.any(axis=0).mean() < 0.6:
            continue
        start, end, thumb = _locate_thumb(shape, image[y + height // 2, x : x + width])
        xs, ys = zip(convert_point(x, y), convert_point(x + width, y + height), strict=True)
        start_point, end_point = (convert_point(x + offset, y + (height - 1) / 2) for offset in (start, end))
        fraction = None if thumb is None else (thumb - start) / (end - start)
        sliders.append(Slider(Box(min(xs), min(ys), max(xs), max(ys)), start_point, end_point, fraction))
    return sliders


def _locate_thumb(shape: NDArray[np.bool_], center_row: NDArray[np.generic]) -> tuple[float, float, float | None]:
    """Return the range of the thumb's center within `shape`, and that center or None."""
    width = shape.shape[1]
    top_margins, bottom_margins = shape.argmax(axis=0), shape[::-1].argmax(axis=0)
    # A thumb protrudes on both sides. The filled part of a track may also be thicker, but less so.
    protrusion = np.minimum(np.median(top_margins) - top_margins, np.median(bottom_margins) - bottom_margins)
    (columns,) = np.nonzero(protrusion >= max(protrusion.max() / 3, 2))
    if len(columns) and columns[-1] - columns[0] < _MAX_THUMB_SIZE:
        center, radius = float(columns[0] + columns[-1] + 1) / 2, float(columns[-1] - columns[0] + 1) / 2
        # At an end of the track, half of the thumb protrudes.
        return (center if center < 1.3 * radius else 0), (center if width - center < 1.3 * radius else width), center
    # Without a wider thumb, the value is the end of the filled part. A button or a field has one color at both ends.
    colors = center_row.astype(np.int16)[3:-3]
    is_filled = np.abs(colors - colors[0]).max(axis=1) < np.abs(colors - colors[-1]).max(axis=1)
    has_two_parts = (
        np.abs(colors[0] - colors[-1]).max() > 4 * _MIN_CONTRAST and np.count_nonzero(np.diff(is_filled)) == 1
    )
    return 0, width, float(is_filled.sum() + 3) if has_two_parts else None
