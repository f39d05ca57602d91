"""Detects icon candidates from the edges outside text. Lengths are in dp."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from perception.geometry import get_bounding_box, get_containment_ratio, get_horizontal_gap, get_vertical_gap
from perception.image_processing import Plane, create_kernel, find_contours, get_channel_maximum
from perception.scaled_image import ScaledImage
from perception.screen import Box

# Thresholds of the color gradient.
TEXTURE_THRESHOLD, WEAK_EDGE_THRESHOLD, MEDIUM_EDGE_THRESHOLD, STRONG_EDGE_THRESHOLD = 8, 14, 36, 90
MAX_ICON_SIZE = 100
MAX_ICON_COUNT = 200


class IconCandidate(NamedTuple):
    box: Box
    is_distinct: bool  # if False, it may be a detail of a photo, and is kept only if the classifier names it


class EdgeDetector:
    """The edge maps of one screenshot. The constructor needs no text boxes, so it can run concurrently with OCR."""

    def __init__(self, screenshot: ScaledImage) -> None:
        self._screenshot = screenshot
        gradient = get_channel_maximum(cv2.morphologyEx(screenshot.dp_image, cv2.MORPH_GRADIENT, create_kernel(2)))
        gradient[: screenshot.status_bar_height] = 0
        self._texture_mask = (gradient > TEXTURE_THRESHOLD).view(np.uint8)
        # No single threshold detects both a gray icon on white and a white icon on a photo.
        thresholds = MEDIUM_EDGE_THRESHOLD, STRONG_EDGE_THRESHOLD, WEAK_EDGE_THRESHOLD
        self._layers = [_separate_dividers((gradient > threshold).view(np.uint8)) for threshold in thresholds]
        # On a photo with many edges, the controls drawn over it are usually the only white pixels.
        white_mask = cv2.inRange(screenshot.dp_image, (200, 200, 200), (255, 255, 255))  # type: ignore[call-overload]
        dilated_edges = cv2.dilate((gradient > MEDIUM_EDGE_THRESHOLD).view(np.uint8), create_kernel(3))
        strokes = cv2.bitwise_and(cv2.morphologyEx(white_mask, cv2.MORPH_TOPHAT, create_kernel(6)), dilated_edges)
        self._white_strokes: Plane = cv2.dilate(strokes, create_kernel(2))
        self._layers.append((self._white_strokes, np.zeros_like(strokes)))

    def find_candidates(self, text_boxes: Sequence[Box]) -> list[IconCandidate]:
        """Return at most MAX_ICON_COUNT candidates outside `text_boxes`. Both kinds of box are in pixels."""
        screenshot = self._screenshot
        dp_text_boxes = [screenshot.to_dp(box) for box in text_boxes]
        non_text_mask = np.ones_like(self._texture_mask)
        for box in dp_text_boxes:
            Box(box.left, box.top, box.right + 1, box.bottom + 1).expand(1).crop(non_text_mask)[:] = 0
        texture_mask = self._texture_mask & non_text_mask
        accepted_boxes: dict[Box, bool] = {}  # the value is `IconCandidate.is_distinct`
        for edges, dividers in self._layers:
            edges = edges & non_text_mask
            shape_boxes = sorted(filter(_is_icon_sized, _find_shapes(edges, dividers)), key=lambda box: -box.area)
            for box in shape_boxes[:MAX_ICON_COUNT]:
                overlaps = [accepted_box for accepted_box in accepted_boxes if _is_overlapping(box, accepted_box)]
                # A faint outline that is complete at this threshold replaces its fragments from earlier layers.
                replaces_fragments = (
                    len(overlaps) > 2 and all(2 * b.area < box.area for b in overlaps) and _is_tile(box, edges)
                )
                is_button_glyph = len(overlaps) == 1 and _is_button_glyph(box, overlaps[0])
                is_duplicate = not (replaces_fragments or is_button_glyph) and any(
                    accepted_boxes[overlap] or overlap.area < 2 * box.area for overlap in overlaps
                )
                if is_duplicate or cv2.countNonZero(box.crop(edges)) < 1.2 * (box.width + box.height):
                    continue
                if _get_margin_density(box, edges) > 0.16 or any(_is_label_outline(box, b) for b in dp_text_boxes):
                    continue
                if replaces_fragments:
                    for fragment in overlaps:
                        del accepted_boxes[fragment]
                is_isolated = (
                    _get_margin_density(box, texture_mask) <= 0.3 or _is_tile(box, edges) or self._is_white_glyph(box)
                )
                # The minimum size excludes cursors and underlines.
                accepted_boxes[box] = is_isolated and min(box.width, box.height) > 4
        candidates = (
            IconCandidate(screenshot.to_pixels(Box(box.left, box.top, box.right - 1, box.bottom - 1)), is_distinct)
            for box, is_distinct in accepted_boxes.items()
        )
        return [c for c in candidates if c.box.area and not screenshot.is_in_status_bar(c.box)][:MAX_ICON_COUNT]

    def _is_white_glyph(self, box: Box) -> bool:
        """Return whether `box` contains a white glyph of typical icon size, with no other white strokes around it."""
        short_side, long_side = sorted((box.width, box.height))
        return (
            cv2.countNonZero(box.crop(self._white_strokes)) > 2 * (short_side + long_side)
            and short_side >= 12
            and long_side <= 32
            and _get_margin_density(box, self._white_strokes) < 0.02
        )


def _separate_dividers(edges: Plane) -> tuple[Plane, Plane]:
    """Return `edges` without long straight lines, and those lines. They would connect every shape that they touch."""
    dividers = np.zeros_like(edges)
    for kernel_size in ((MAX_ICON_SIZE + 1, 1), (1, MAX_ICON_SIZE + 1)):
        # This is a morphological opening. Box filters make its cost independent of the kernel size.
        eroded_mask = cv2.boxFilter(edges, -1, kernel_size, normalize=False) > MAX_ICON_SIZE
        if eroded_mask.any():
            dividers |= cv2.boxFilter(eroded_mask.view(np.uint8), -1, kernel_size, normalize=False) > 0
    return cv2.subtract(edges, dividers), dividers


def _find_shapes(edges: Plane, dividers: Plane) -> list[Box]:
    """Return the box of each shape. Small components that are close together, such as a menu's dots, are grouped."""
    components = [
        box
        for box, contour in find_contours(cv2.morphologyEx(edges, cv2.MORPH_CLOSE, create_kernel(3)))
        # A thin curve that connects to a divider is the rounded corner of a card.
        if cv2.contourArea(contour) > 3 * (box.width + box.height) or not box.expand(2).crop(dividers).any()
    ]
    shapes = [box for box in components if max(box.width, box.height) > 32]
    small_components = sorted((b for b in components if 3 <= max(b.width, b.height) <= 32), key=lambda box: box.top)
    open_groups: list[Box] = []
    for box in small_components[:3000]:
        while open_groups and open_groups[0].bottom < box.top - 40:
            shapes.append(open_groups.pop(0))
        for group in [g for g in open_groups if get_horizontal_gap(g, box) <= 6 and get_vertical_gap(g, box) <= 6]:
            merged_box = get_bounding_box((group, box))
            if max(merged_box.width, merged_box.height) <= 34:
                open_groups.remove(group)
                box = merged_box
        open_groups.append(box)
    return shapes + open_groups


def _is_icon_sized(box: Box) -> bool:
    short_side, long_side = sorted((box.width, box.height))
    if long_side > 30:
        return long_side <= MAX_ICON_SIZE and long_side <= 2.6 * short_side
    is_dash = box.width >= 8 and box.width >= 2 * box.height >= 4
    return is_dash or (long_side >= 9 and short_side * long_side >= 55)


def _get_margin_density(box: Box, mask: Plane) -> float:
    """Return the fraction of set pixels in a ring around `box`. An icon has an empty margin, unlike a photo detail."""
    outer_patch, inner_patch = box.expand(6).crop(mask), box.expand(1).crop(mask)
    ring_area = max(outer_patch.size - inner_patch.size, 1)
    return float(cv2.countNonZero(outer_patch) - cv2.countNonZero(inner_patch)) / ring_area


def _is_tile(box: Box, edges: Plane) -> bool:
    """Return whether `box` is nearly square and outlined at mid-side, like an app icon, round button or checkbox."""
    short_side, long_side = sorted((box.width, box.height))
    if short_side < 16 or long_side > (1.3 if short_side >= 32 else 1.1) * short_side:
        return False
    border_width = 8 if short_side >= 32 else 3
    patch = box.crop(edges)
    middle_columns, middle_rows = slice(box.width // 3, -box.width // 3), slice(box.height // 3, -box.height // 3)
    sides = (
        patch[:border_width, middle_columns].any(0),
        patch[-border_width:, middle_columns].any(0),
        patch[middle_rows, :border_width].any(1),
        patch[middle_rows, -border_width:].any(1),
    )
    return sum(bool(side.mean() > 0.9) for side in sides) >= (3 if short_side >= 32 else 4)


def _is_button_glyph(glyph: Box, button: Box) -> bool:
    """Return whether `glyph` is centered in `button`. The glyph alone may be easier to classify than the button."""
    center_offset = max(abs(a - b) for a, b in zip(glyph.center, button.center, strict=True))
    return center_offset <= 3 and 0.06 * button.area < glyph.area < 0.5 * button.area


def _is_overlapping(first: Box, second: Box) -> bool:
    return (
        first.top < second.bottom
        and second.top < first.bottom
        and first.left < second.right
        and second.left < first.right
        and max(get_containment_ratio(first, second), get_containment_ratio(second, first)) > 0.3
    )


def _is_label_outline(box: Box, text_box: Box) -> bool:
    """Return whether `box` is the outline of a button or key that is already represented by its label `text_box`."""
    return (
        text_box.top < box.bottom
        and box.top < text_box.bottom
        and box.contains(text_box.center)
        and abs(box.center[0] - text_box.center[0]) < box.width / 4
    )
