"""Detects text lines. The network receives only the pixel rows that have content and changed since the last frame."""

from concurrent.futures import Executor
from itertools import pairwise

import cv2
import numpy as np

from perception.geometry import (
    get_bounding_box,
    get_containment_ratio,
    get_horizontal_gap,
    get_vertical_gap,
    translate_box,
)
from perception.image_processing import Plane, create_kernel, find_runs
from perception.ocr.engine import OcrEngine
from perception.scaled_image import ScaledImage
from perception.screen import Box, Image

ROW_MARGIN = 7  # dp of background that is retained above and below each band of content
MAX_TILE_AREA = 240_000  # square dp; the network's memory use is proportional to it
TILE_OVERLAP = 32  # dp


class TextLineDetector:
    def __init__(self, ocr: OcrEngine, executor: Executor, worker_count: int) -> None:
        self._ocr, self._executor, self._worker_count = ocr, executor, worker_count
        self._previous_gray: Plane = np.empty((0, 0), np.uint8)
        self._dp_boxes: list[Box] = []

    def detect_lines(self, screenshot: ScaledImage) -> list[Box]:
        """Return the box of each text line. Boxes in unchanged rows are reused from the previous call."""
        gray = screenshot.dp_gray
        content_mask = _compute_content_mask(gray)
        input_mask = _dilate_rows(content_mask, ROW_MARGIN)
        reused_boxes: list[Box] = []
        if gray.shape == self._previous_gray.shape:
            stale_mask = _dilate_rows(cv2.absdiff(gray, self._previous_gray).max(1) > 12, 2 * ROW_MARGIN)
            # A line is always detected as a whole, so invalidating its rows may invalidate adjacent lines too.
            reused_boxes = self._dp_boxes
            while stale_boxes := [box for box in reused_boxes if stale_mask[box.top : box.bottom].any()]:
                reused_boxes = [box for box in reused_boxes if box not in stale_boxes]
                for box in stale_boxes:
                    stale_mask[box.top : box.bottom] = True
            input_mask &= stale_mask
            # Skipped rows keep their reference pixels, so that a slow fade accumulates until it exceeds the threshold.
            gray = np.where(stale_mask[:, None], gray, self._previous_gray)
        rows = np.flatnonzero(input_mask)
        packed_boxes = self._detect_in_tiles(screenshot.dp_image[rows], content_mask[rows]) if rows.size else []
        self._dp_boxes = reused_boxes + [_unpack_box(box, rows) for box in packed_boxes]
        self._previous_gray = gray
        return [box for box in map(screenshot.to_pixels, self._dp_boxes) if box.area]

    def _detect_in_tiles(self, image: Image, content_mask: Plane) -> list[Box]:
        """Run the network on tiles in parallel. A tile spans the full width, so that no line is split horizontally."""
        height, width = image.shape[:2]
        # A wide screen has short tiles and small text, so it uses less overlap.
        overlap = TILE_OVERLAP if width < 1000 else TILE_OVERLAP // 2
        max_tile_height = max(MAX_TILE_AREA // width - 2 * overlap, 4 * overlap)
        tile_count = max(-(-height // max_tile_height), min(self._worker_count, height // 128), 1)
        split_rows = (_find_split_row(content_mask, height * i // tile_count, overlap) for i in range(1, tile_count))
        tiles = [(top, bottom) for top, bottom in pairwise([0, *split_rows, height]) if top < bottom]

        def get_overlap(row: int) -> int:
            return overlap if 0 < row < height and content_mask[row - 3 : row + 3].any() else 0

        def detect_in_tile(tile: tuple[int, int]) -> list[Box]:
            top, bottom = tile
            crop_top, crop_bottom = max(top - get_overlap(top), 0), bottom + get_overlap(bottom)
            boxes = (translate_box(box, 0, crop_top) for box in self._ocr.detect_lines(image[crop_top:crop_bottom]))
            return [box for box in boxes if top - 4 <= box.center[1] < bottom + 4]

        line_boxes: list[Box] = []
        for tile_boxes in self._executor.map(detect_in_tile, tiles):
            for new_box in tile_boxes:
                duplicates = [box for box in line_boxes if box.bottom > new_box.top and _is_duplicate(new_box, box)]
                line_boxes = [box for box in line_boxes if box not in duplicates] if duplicates else line_boxes
                line_boxes.append(get_bounding_box([new_box, *duplicates]))
        return line_boxes


def _dilate_rows(row_mask: Plane, radius: int) -> Plane:
    return cv2.dilate(row_mask.view(np.uint8), create_kernel(1, 2 * radius + 1)).ravel() > 0


def _compute_content_mask(gray: Plane) -> Plane:
    """Return, for each row, whether it has a corner or a curve. Backgrounds, dividers and card borders have none."""
    corner_response = cv2.Sobel(gray, cv2.CV_16S, 1, 1)
    content_mask: Plane = cv2.convertScaleAbs(corner_response).max(1) > 14
    # The stem of a large digit has no corner either, but removing its rows would distort the digit.
    for top, bottom in find_runs(~content_mask):
        if 0 < top < bottom < len(content_mask) and bottom - top < 60:
            edge_mask = np.abs(np.diff(gray[(top + bottom) // 2].astype(np.int16))) > 60
            edge_distances = np.diff([start for start, _ in find_runs(edge_mask)])
            content_mask[top:bottom] = bool((edge_distances < 24).any())
    return content_mask


def _find_split_row(content_mask: Plane, target_row: int, max_distance: int) -> int:
    """Return the center of the empty band nearest to `target_row`, or `target_row` if none is within `max_distance`."""
    start = max(target_row - max_distance, 0)
    empty_bands = find_runs(~content_mask[start : target_row + max_distance])
    candidates = [(top + bottom) // 2 + start for top, bottom in empty_bands if bottom - top > 6]
    return min(candidates, key=lambda row: abs(row - target_row), default=target_row)


def _is_duplicate(first: Box, second: Box) -> bool:
    """Return whether the boxes are one line, detected in two tiles or as two fragments that share a letter."""
    if get_horizontal_gap(first, second) >= -1:
        return False
    return (
        -get_vertical_gap(first, second) > 0.75 * max(first.height, second.height)
        or max(get_containment_ratio(first, second), get_containment_ratio(second, first)) > 0.6
    )


def _unpack_box(box: Box, rows: Plane) -> Box:
    """Map `box` from the image that consists of `rows` to the full image. Its margin does not span omitted rows."""
    inset = min(box.height // 4, ROW_MARGIN)
    top, bottom = int(rows[box.top + inset]) - inset, int(rows[box.bottom - 1 - inset]) + inset + 1
    return Box(max(box.left - 1, 0), max(top, 0), box.right + 1, bottom)
