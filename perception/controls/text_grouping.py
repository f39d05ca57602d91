"""Splits and joins text at the borders of controls, so that the label of one control is one text."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from perception.controls.detector import Control
from perception.geometry import (
    get_containment_ratio,
    get_horizontal_gap,
    get_vertical_gap,
    intersect_boxes,
    is_on_same_line,
)
from perception.image_processing import Plane, find_runs
from perception.layout.reading_order import sort_in_reading_order
from perception.ocr.paragraphs import join_lines, merge_paragraphs
from perception.ocr.text_lines import TextLine
from perception.scaled_image import ScaledImage
from perception.screen import Box

MAX_BORDER_ERROR = 5  # dp between a predicted border and the real one
MIN_GLYPH_CONTRAST = 24  # gray levels


def find_control_at(controls: Sequence[Control], box: Box) -> Control | None:
    """Return the smallest control that contains the center and most of the area of `box`."""
    center = box.center
    containers = (c for c in controls if c.box.contains(center) and get_containment_ratio(box, c.box) > 0.6)
    return min(containers, key=lambda control: control.box.area, default=None)


def split_at_frames(screenshot: ScaledImage, region: Box, frames: Sequence[Box]) -> list[Box]:
    """Split the text line `region` into its parts inside each frame that it crosses, and its parts between them."""
    y, inset = region.center[1], max(round(screenshot.density), 1)
    crossed_frames = [
        frame
        for frame in frames
        if frame.top < y < frame.bottom
        and frame.height > 0.55 * region.height  # the counter of a letter is lower
        and get_horizontal_gap(frame, region) < -region.height / 3
        and (frame.left > region.left or frame.right < region.right)
        and _has_glyphs(screenshot, intersect_boxes(frame.expand(-2 * inset), region))
    ]
    if not crossed_frames:
        return [region]
    parts: list[Box] = []
    left = region.left
    for frame in sorted(crossed_frames, key=lambda box: (box.left, box.area)):
        if frame.left >= left - 4 * inset or not parts:
            parts += [region._replace(left=left, right=frame.left - 3 * inset), intersect_boxes(frame, region)]
            left = frame.right + 3 * inset
    parts.append(region._replace(left=left))
    return [part for part in parts if part.width > region.height / 3 and _has_glyphs(screenshot, part)]


def _has_glyphs(screenshot: ScaledImage, box: Box) -> bool:
    """Return whether the middle rows of `box` have contrast in both directions. A border has it in only one."""
    patch = box._replace(top=box.top + box.height // 6, bottom=box.bottom - box.height // 6).crop(screenshot.gray)
    return box.width > 0 and patch.size > 0 and min(np.ptp(patch, 0).max(), np.ptp(patch, 1).max()) > MIN_GLYPH_CONTRAST


def split_at_controls(screenshot: ScaledImage, region: Box, controls: Sequence[Control]) -> list[Box]:
    """Split the text line `region` at the left and right borders of the controls that it crosses."""
    y, margin = region.center[1], max(region.height // 2, 2)
    boxes = [c.box for c in controls if c.role in ("button", "tab", "key", "toggle") and c.box.top < y < c.box.bottom]
    borders = sorted(
        x for box in boxes for x in (box.left, box.right) if region.left + margin < x < region.right - margin
    )
    if not borders:
        return [region]
    # The rows near the top and the bottom are excluded, because a horizontal border may run through them.
    inset = region.height // 4
    patch = region._replace(top=region.top + inset, bottom=region.bottom - inset).crop(screenshot.gray)
    contrasts: Plane = patch.max(0) - patch.min(0)
    gaps = [(region.left + start, region.left + end) for start, end in find_runs(contrasts < contrasts.max() / 4)]
    tolerance = MAX_BORDER_ERROR * screenshot.density
    cuts = set()
    for x in borders:
        # A border that is not in a gap wider than letter spacing is mispredicted, and would split a word.
        nearby_gaps = [gap for gap in gaps if gap[0] - tolerance < x < gap[1] + tolerance]
        start, end = max(nearby_gaps, key=lambda gap: gap[1] - gap[0], default=(0, 0))
        if end - start >= 0.2 * region.height and region.left < start and end < region.right:
            padding = min(region.height // 4, (end - start) // 3)
            cuts.add((start + padding, end - padding))
    edges = [(0, region.left), *sorted(cuts), (region.right, 0)]
    return [region._replace(left=left, right=right) for (_, left), (right, _) in pairwise(edges) if left < right]


def merge_lines(
    screenshot: ScaledImage, lines: Sequence[TextLine], controls: Sequence[Control], frames: Sequence[Box]
) -> list[TextLine]:
    """Return one text per paragraph and per button. No text extends from one button, key or frame into another."""
    separate_controls = [control for control in controls if control.role in ("button", "tab", "key")]
    lines_by_container: dict[tuple[Control | None, Box | None], list[TextLine]] = defaultdict(list)
    for line in lines:
        containers = (f for f in frames if f.contains(line.box.center) and get_containment_ratio(line.box, f) > 0.8)
        frame = min(containers, key=lambda box: box.area, default=None)
        lines_by_container[find_control_at(separate_controls, line.box), frame].append(line)
    texts = []
    for (control, _), members in lines_by_container.items():
        paragraphs = sort_in_reading_order(merge_paragraphs(screenshot, members))
        is_one_label = (
            control and control.role == "button" and all(_is_adjacent(*pair) for pair in pairwise(paragraphs))
        )
        texts += [join_lines(paragraphs)] if is_one_label else paragraphs
    return texts


def _is_adjacent(first: TextLine, second: TextLine) -> bool:
    """Return whether two texts can be parts of one label, and not, for example, a title and its summary."""
    font_size = max(first.font_size, second.font_size)
    if is_on_same_line(first.box, second.box):
        return get_horizontal_gap(first.box, second.box) < 1.5 * font_size
    is_same_size = abs(first.font_size - second.font_size) < 0.12 * font_size
    return is_same_size and get_vertical_gap(first.box, second.box) < 0.7 * font_size
