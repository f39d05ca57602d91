"""Recognizes the text lines of a screenshot. A line that is unchanged or has only scrolled comes from a cache."""

import statistics
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Executor

import cv2
import numpy as np

from perception.geometry import translate_box
from perception.image_processing import Plane
from perception.ocr.detection import TextLineDetector
from perception.ocr.engine import TIME_STEPS_PER_HEIGHT, OcrEngine
from perception.ocr.segmentation import GlyphSegmentation, segment_glyphs, split_at_borders
from perception.ocr.text_lines import TextLine, build_text_lines
from perception.scaled_image import ScaledImage
from perception.screen import Box

MAX_LINE_COUNT = 600
MAX_CACHE_BYTES = 8_000_000
MAX_ENTRIES_PER_SIZE = 40  # a running clock produces an unbounded number of lines of the same size
TIME_STEPS_PER_GLYPH = 2.6  # below about 2, the recognizer drops narrow letters
MIN_WIDTH_SCALE = 0.55  # the limit to which a line is compressed horizontally, to save time


class TextLineRecognizer:
    def __init__(self, ocr: OcrEngine, executor: Executor, worker_count: int) -> None:
        self._ocr, self._executor = ocr, executor
        self._detector = TextLineDetector(ocr, executor, worker_count)
        self._cache = _LineCache()

    def detect_regions(self, screenshot: ScaledImage) -> list[Box]:
        """Return the region of each text line."""
        regions = self._detector.detect_lines(screenshot)
        if not screenshot.is_phone:  # on a phone, the spacing around a text field already separates it from its label
            regions = [segment for region in regions for segment in split_at_borders(screenshot.gray, region)]
        return regions

    def recognize_regions(self, screenshot: ScaledImage, regions: Sequence[Box]) -> list[TextLine]:
        """Return the text in `regions`, each of which contains a single line."""
        lines: list[TextLine] = []
        pending_jobs = []
        # The longest lines are submitted first, which balances the load of the worker threads.
        for region in sorted(regions, key=lambda box: -box.width / box.height)[:MAX_LINE_COUNT]:
            segmentation = segment_glyphs(screenshot.gray, region)
            if (cached_lines := self._cache.get_lines(screenshot, segmentation)) is None:
                future = self._executor.submit(self._recognize_region, screenshot, region, segmentation)
                pending_jobs.append((segmentation, future))
            lines += cached_lines or []
        for segmentation, future in pending_jobs:
            self._cache.store_lines(screenshot, segmentation, future.result())
            lines += future.result()
        return lines

    def _recognize_region(
        self, screenshot: ScaledImage, region: Box, segmentation: GlyphSegmentation
    ) -> list[TextLine]:
        crop = region.crop(screenshot.image)
        if segmentation.cursor_columns:
            crop = crop.copy()
            crop[:, slice(*segmentation.cursor_columns)] = np.median(crop[0], axis=0)
        full_step_count = TIME_STEPS_PER_HEIGHT * region.width / region.height
        required_step_count = TIME_STEPS_PER_GLYPH * (len(segmentation.glyphs) + 1)
        step_count = min(full_step_count, max(MIN_WIDTH_SCALE * full_step_count, required_step_count))
        result = self._ocr.recognize_line(crop, round(step_count))
        is_overcompressed = len(result.text) > 0.55 * step_count
        is_likely_text = len(result.text) > 3 and statistics.fmean(result.confidences) > 0.75
        needs_retry = is_likely_text and (result.min_confidence < 0.7 or is_overcompressed)
        if needs_retry and not screenshot.is_in_status_bar(region):
            result = self._ocr.recognize_line(crop, round(full_step_count * 1.25))
        return build_text_lines(result, region, segmentation)


class _LineCache:
    """An LRU cache of recognized lines. It is keyed by their pixels, so an entry matches at any position."""

    def __init__(self) -> None:
        self._entries_by_size: OrderedDict[tuple[int, int], list[tuple[Plane, list[TextLine]]]] = OrderedDict()
        self._byte_count = 0

    def get_lines(self, screenshot: ScaledImage, segmentation: GlyphSegmentation) -> list[TextLine] | None:
        box = segmentation.box
        size = box.width, box.height
        patch = box.crop(screenshot.gray)
        # JPEG noise is below this tolerance, and a changed stroke is far above it.
        tolerance = abs(segmentation.foreground_gray - segmentation.background_gray) / 4
        for cached_patch, lines in self._entries_by_size.get(size, ()):
            if cv2.norm(patch, cached_patch, cv2.NORM_INF) <= tolerance:
                self._entries_by_size.move_to_end(size)
                return _translate_lines(lines, box.left, box.top)
        return None

    def store_lines(self, screenshot: ScaledImage, segmentation: GlyphSegmentation, lines: list[TextLine]) -> None:
        box = segmentation.box
        size = box.width, box.height
        entries = self._entries_by_size.setdefault(size, [])
        entries.append((box.crop(screenshot.gray).copy(), _translate_lines(lines, -box.left, -box.top)))
        self._entries_by_size.move_to_end(size)
        self._byte_count += _estimate_entry_bytes(size)
        if len(entries) > MAX_ENTRIES_PER_SIZE:
            del entries[0]
            self._byte_count -= _estimate_entry_bytes(size)
        while self._byte_count > MAX_CACHE_BYTES:
            evicted_size, evicted_entries = self._entries_by_size.popitem(last=False)
            self._byte_count -= _estimate_entry_bytes(evicted_size) * len(evicted_entries)


def _estimate_entry_bytes(size: tuple[int, int]) -> int:
    return size[0] * size[1] + 1000


def _translate_lines(lines: list[TextLine], offset_x: int, offset_y: int) -> list[TextLine]:
    return [line._replace(box=translate_box(line.box, offset_x, offset_y)) for line in lines]
