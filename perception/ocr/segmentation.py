"""Separates the glyphs of one text line from the background, at full resolution."""

from typing import NamedTuple

import cv2
import numpy as np

from perception.geometry import get_bounding_box, intersect_boxes
from perception.image_processing import Plane, create_kernel, find_runs
from perception.screen import Box


class GlyphSegmentation(NamedTuple):
    box: Box  # the bounding box of `glyphs`, in screen coordinates
    glyphs: list[Box]  # from left to right; connected letters form one glyph
    foreground_gray: int
    background_gray: int
    cursor_columns: tuple[int, int] | None = None  # the range of a text cursor, relative to the region's left edge


def segment_glyphs(gray: Plane, region: Box) -> GlyphSegmentation:
    """Find the glyphs in `region`. On a textured background every pixel is foreground, so the box equals `region`."""
    region = intersect_boxes(region, Box(0, 0, gray.shape[1], gray.shape[0]))
    patch = region.crop(gray)
    border_pixels = np.concatenate((patch[0, ::2], patch[-1, ::2], patch[:, 0], patch[:, -1]))
    background_gray = int(np.partition(border_pixels, len(border_pixels) // 2)[len(border_pixels) // 2])
    contrast = cv2.absdiff(patch, np.full_like(patch, background_gray))
    middle_rows = slice(region.height // 3, region.height - region.height // 3)
    _, max_contrast, _, (x, y) = cv2.minMaxLoc(contrast[middle_rows])
    # A cursor may have much less contrast than the text, and still affect the recognizer.
    faint_mask: Plane = contrast > max(max_contrast * 0.14, 8)
    mask: Plane = contrast > max(max_contrast * 0.3, 8)
    cursor_columns = _find_cursor(faint_mask[_find_line_rows(faint_mask)]) or _find_cursor(mask[_find_line_rows(mask)])
    if cursor_columns:
        mask[:, slice(*cursor_columns)] = faint_mask[:, slice(*cursor_columns)] = False
    faint_width, width = (cv2.boundingRect(plane[middle_rows].view(np.uint8))[2] for plane in (faint_mask, mask))
    if faint_width > width + region.height / 2:  # the line has low-contrast words next to high-contrast ones
        mask = faint_mask
    line_rows = _find_line_rows(mask)
    line_top, mask = region.top + line_rows.start, mask[line_rows]
    if not mask.size:
        return GlyphSegmentation(region, [region], background_gray, background_gray)
    column_ranges = find_runs(mask.any(0))
    glyph_rows = np.logical_or.reduceat(mask, [start for start, _ in column_ranges], axis=1)
    tops, bottoms = glyph_rows.argmax(0).tolist(), (len(glyph_rows) - glyph_rows[::-1].argmax(0)).tolist()
    glyphs = [
        Box(region.left + left, line_top + top, region.left + right, line_top + bottom)
        for (left, right), top, bottom in zip(column_ranges, tops, bottoms, strict=True)
    ]
    foreground_gray = int(patch[middle_rows.start + y, x])
    return GlyphSegmentation(get_bounding_box(glyphs), glyphs, foreground_gray, background_gray, cursor_columns)


def _find_line_rows(mask: Plane) -> slice:
    """Return the row range of the line itself. Adjacent lines may extend into `mask`, but not into its middle."""
    bands = [(top, end) for top, end in find_runs(mask.any(1)) if end > len(mask) * 0.2 and top < len(mask) * 0.8]
    return slice(bands[0][0], bands[-1][1]) if bands else slice(0, 0)


def split_at_borders(gray: Plane, region: Box) -> list[Box]:
    """Split `region` at vertical borders. The detector returns a label and the adjacent text field as one line."""
    patch = region.crop(gray)
    if region.width <= 2 * region.height:
        return [region]
    edge_mask: Plane = cv2.absdiff(patch[:, 1:], patch[:, :-1]) > 20
    edge_heights: Plane = edge_mask.sum(0)
    if edge_heights.max() < 0.85 * region.height:
        return [region]
    column_mask: Plane = np.atleast_1d(edge_mask[region.height // 4 : -region.height // 4].any(0))
    min_gap = max(2, region.height // 8)  # a cursor is as tall as a border, but has no gap to the preceding letter
    closed_mask = cv2.morphologyEx(column_mask.view(np.uint8)[None], cv2.MORPH_CLOSE, create_kernel(min_gap + 1, 1))
    column_ranges = find_runs(closed_mask[0] > 0)
    border_columns = [x for x, _ in column_ranges[1:] if edge_heights[x : x + 2].max() >= 0.85 * region.height]
    starts, ends = [0, *(x + 2 for x in border_columns)], [*border_columns, region.width]
    return [
        region._replace(left=region.left + start, right=region.left + end)
        for start, end in zip(starts, ends, strict=True)
        if end > start
    ]


def find_label_region(gray: Plane, button_box: Box) -> Box | None:
    """Return the region of the glyphs inside the border of a button, or None if it has none."""
    interior = button_box.expand(-max(min(button_box.width, button_box.height) // 7, 1))
    if min(interior.width, interior.height) < 6:
        return None
    glyph_box = segment_glyphs(gray, interior).box
    return None if glyph_box == interior else intersect_boxes(glyph_box.expand(glyph_box.height // 3), button_box)


def expand_to_word(gray: Plane, fragment: Box) -> Box:
    """Extend `fragment`, a part of a large word, over the glyphs on either side that are within letter spacing."""
    row = Box(0, fragment.top, gray.shape[1], fragment.bottom).crop(gray)
    column_mask = row.max(0) - row.min(0) > int(np.ptp(fragment.crop(gray))) // 3
    kernel = create_kernel(fragment.height // 5 * 2 + 1, 1)
    closed_mask = cv2.morphologyEx(column_mask.view(np.uint8)[None], cv2.MORPH_CLOSE, kernel)[0] > 0
    spans = [Box(left, fragment.top, right, fragment.bottom) for left, right in find_runs(closed_mask)]
    overlapping_spans = (span for span in spans if span.left < fragment.right and fragment.left < span.right)
    return get_bounding_box([fragment, *overlapping_spans])


def _find_cursor(mask: Plane) -> tuple[int, int] | None:
    """Return the column range of a thin bar at either end of the line that extends above and below every letter.

    A cursor must be removed before recognition: next to an `S`, for example, it is recognized as a `B`.
    """
    bars = find_runs(mask.all(0)) if mask.size else []
    if len(bars) != 1 or bars[0][1] - bars[0][0] > len(mask) / 7:
        return None
    start, end = max(bars[0][0] - 1, 0), bars[0][1] + 1
    text_sides = [side for side in (mask[:, :start], mask[:, end:]) if side.any()]
    if len(text_sides) != 1 or text_sides[0][0].any() or text_sides[0][-1].any():
        return None
    return start, end
