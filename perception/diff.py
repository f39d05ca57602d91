"""Pixel-level tests on screenshots: the regions that differ between two frames, and whether a page is blank."""

from collections import deque
from weakref import ref

import cv2
import numpy as np

from perception.geometry import get_bounding_box, intersect_boxes, scale_box, translate_box
from perception.image_processing import Plane, create_kernel, downscale_image, find_component_boxes, get_channel_maximum
from perception.ocr.segmentation import segment_glyphs
from perception.scaled_image import (
    MAX_STATUS_BAR_HEIGHT,
    MIN_STATUS_BAR_HEIGHT,
    PHONE_WIDTH,
    is_phone_shaped,
    measure_status_bar_height,
)
from perception.screen import Box, Image

# Differences up to these values are JPEG noise. JPEG distorts color more than brightness. The tint threshold applies
# to an area average, in which noise cancels out and a uniform tint does not.
BRIGHTNESS_THRESHOLD, COLOR_THRESHOLD, TINT_THRESHOLD = 22, 72, 9
MAX_REGION_COUNT = 200
STRIP_HEIGHT = 32  # the number of pixel rows that are tested for equality at a time
# Several components compare the same two frames in one step. The references are weak, because a frame takes megabytes.
_recent_comparisons: deque[tuple[ref[Image], ref[Image], list[Box]]] = deque(maxlen=8)


def find_changed_regions(before: Image, after: Image) -> list[Box]:
    """Return the regions that differ, ignoring the status bar, a blinking cursor, scroll bars and JPEG noise.

    The result is cached by identity, so neither image may be modified afterwards.
    """
    if before is after:
        return []
    for get_before, get_after, regions in _recent_comparisons.copy():
        if get_before() is before and get_after() is after:
            return list(regions)
    regions = _compare_images(before, after)
    _recent_comparisons.append((ref(before), ref(after), regions))
    return list(regions)


def _compare_images(before: Image, after: Image) -> list[Box]:
    height, width = after.shape[:2]
    bounds = Box(0, 0, width, height)
    if before.shape != after.shape:
        return [bounds]
    is_phone = is_phone_shaped(after)
    density = max(width / PHONE_WIDTH if is_phone else min(width, height) / 800, 1)
    factor = 2 if density >= 1.3 else 1
    start_row, end_row = _find_changed_row_range(before, after)
    if start_row >= end_row:
        return []
    crops = before[start_row:end_row], after[start_row:end_row]
    old_crop, new_crop = (cv2.blur(crop, (2, 2)) if factor == 1 else downscale_image(crop, factor) for crop in crops)
    if cv2.norm(old_crop, new_crop, cv2.NORM_INF) <= TINT_THRESHOLD:
        return []
    change_mask = _compute_change_mask(old_crop, new_crop)
    if start_row < height / 8:
        status_bar_bottom = max(_find_status_bar_bottom(frame, is_phone) for frame in (before, after))
        change_mask[: max(round(status_bar_bottom - start_row) // factor, 0)] = 0
    left, top, change_width, change_height = cv2.boundingRect(change_mask)
    if not change_width:
        return []
    cropped_mask = change_mask[top : top + change_height, left : left + change_width]
    # Morphological closing connects the letters of a word, and a typed letter to the adjacent cursor.
    kernel = create_kernel(min(round(3 * density / factor), 7) * 2 + 1)
    closed_mask = cv2.morphologyEx(np.pad(cropped_mask, 8), cv2.MORPH_CLOSE, kernel)
    regions = [
        intersect_boxes(scale_box(translate_box(box, left - 8, top - 8 + start_row // factor), factor), bounds)
        for box in find_component_boxes(closed_mask)
    ]
    if len(regions) > MAX_REGION_COUNT:
        return [get_bounding_box(regions)]
    return [box for box in regions if box.area >= 2 * density * density and not _is_transient(box, after, density)]


def _find_changed_row_range(before: Image, after: Image) -> tuple[int, int]:
    """Return a row range that contains every difference. Most frame pairs are identical, or differ in a few rows."""

    def find_unequal_strip(tops: range) -> int | None:
        return next(
            (y for y in tops if not np.array_equal(before[y : y + STRIP_HEIGHT], after[y : y + STRIP_HEIGHT])), None
        )

    strip_tops = range(0, len(after), STRIP_HEIGHT)
    if (first_top := find_unequal_strip(strip_tops)) is None:
        return 0, 0
    return max(first_top - STRIP_HEIGHT, 0), (find_unequal_strip(strip_tops[::-1]) or 0) + 2 * STRIP_HEIGHT


def _compute_change_mask(before: Plane, after: Plane) -> Plane:
    gray_difference = cv2.absdiff(cv2.cvtColor(before, cv2.COLOR_BGR2GRAY), cv2.cvtColor(after, cv2.COLOR_BGR2GRAY))
    color_difference = get_channel_maximum(cv2.absdiff(before, after))
    mask: Plane = ((gray_difference > BRIGHTNESS_THRESHOLD) | (color_difference > COLOR_THRESHOLD)).view(np.uint8)
    tint_mask = get_channel_maximum(cv2.absdiff(downscale_image(before, 4), downscale_image(after, 4))) > TINT_THRESHOLD
    # Morphological opening retains a tint that fills an area, and removes the blur around a change that `mask` has.
    tinted_areas = cv2.morphologyEx(tint_mask.view(np.uint8), cv2.MORPH_OPEN, create_kernel(4), borderValue=(0,))
    if tinted_areas.any():
        mask |= cv2.resize(tinted_areas, mask.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return mask


def _find_status_bar_bottom(frame: Image, is_phone: bool) -> float:
    scale: float = min(frame.shape[:2]) / PHONE_WIDTH
    top_rows = cv2.cvtColor(frame[: round(MAX_STATUS_BAR_HEIGHT * scale) + 1], cv2.COLOR_BGR2GRAY)
    return measure_status_bar_height(downscale_image(top_rows, scale), MIN_STATUS_BAR_HEIGHT if is_phone else 0) * scale


def _is_transient(region: Box, image: Image, density: float) -> bool:
    """Return whether `region` is a scroll bar, the gesture handle or a text cursor."""
    height, width = image.shape[:2]
    is_at_right_edge = region.left > width - 14 * density
    if region.width <= 10 * density and region.height > (2 * region.width if is_at_right_edge else 80 * density):
        return True  # a vertical scroll bar
    if region.height <= 6 * density and region.width > 30 * density and region.top > height - 16 * density:
        return True  # a horizontal scroll bar, or a color change of the gesture handle
    return region.width <= 3 * density + 3 and region.height >= 12 * density and _is_cursor(region, image, density)


def _is_cursor(region: Box, image: Image, density: float) -> bool:
    """Distinguish a cursor, which extends below the text baseline, from an equally thin `l` or `I`, which does not."""
    left_neighborhood = Box(max(region.left - 3 * region.height, 0), region.top, region.left - 1, region.bottom)
    if left_neighborhood.width > 0:
        gray = cv2.cvtColor(left_neighborhood.crop(image), cv2.COLOR_BGR2GRAY)
        padded_gray = np.pad(gray, 4, constant_values=np.median(gray))
        segmentation = segment_glyphs(padded_gray, Box(0, 0, left_neighborhood.width + 8, region.height + 8))
        glyph_bottoms = [glyph.bottom - 4 for glyph in segmentation.glyphs if glyph.height > region.height / 3]
        is_adjacent = segmentation.box.right > left_neighborhood.width - region.height / 2
        if glyph_bottoms and is_adjacent and abs(segmentation.foreground_gray - segmentation.background_gray) > 40:
            return min(glyph_bottoms) < 0.9 * region.height
    return region.height >= 14.5 * density


def is_blank(image: Image) -> bool:
    """Return whether the content area between the top and bottom bars is almost empty, as on a loading page."""
    height, width = image.shape[:2]
    # The margins may contain a scroll bar, or the edge of the previous page at the end of a slide transition.
    content = image[height // 8 : height - height // 12, width // 20 : width - width // 20]
    content = downscale_image(content, max(1, min(width, height) / 270))
    edges = cv2.morphologyEx(cv2.cvtColor(content, cv2.COLOR_BGR2GRAY), cv2.MORPH_GRADIENT, create_kernel(2)) > 24
    return bool(edges.mean() < 0.002)  # a loading spinner alone measures about 0.0015
