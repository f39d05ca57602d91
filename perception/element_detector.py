"""Detects the text and icon elements of a screenshot, without a UI tree."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from perception.controls.detector import Control, ControlLayout
from perception.controls.text_grouping import merge_lines, split_at_controls, split_at_frames
from perception.geometry import get_containment_ratio, intersect_boxes
from perception.icons.edge_detector import EdgeDetector, IconCandidate
from perception.layout.icon_labels import attach_icons_to_labels, label_navigation_buttons
from perception.ocr.character_filter import (
    KEY_LIKE_ICON_NAMES,
    extract_status_bar_text,
    find_key_boxes,
    is_among_keys,
    is_possible_icon,
    is_text,
    remove_icon_rows,
)
from perception.ocr.engine import OcrEngine
from perception.ocr.key_labels import normalize_keyboard_labels, recognize_keypad_symbols
from perception.ocr.legibility import has_illegible_script
from perception.ocr.recognition import TextLineRecognizer
from perception.ocr.segmentation import expand_to_word, find_label_region
from perception.ocr.text_lines import TextLine
from perception.scaled_image import ScaledImage
from perception.screen import Box, Element, Image

type IconNames = dict[Box, str]  # the name is empty for an unclassified icon

LARGE_FONT_SIZE = 26  # dp
WORKER_COUNT = min(4, os.cpu_count() or 1)
_EXECUTOR = ThreadPoolExecutor(WORKER_COUNT, "perception")


@dataclass(frozen=True)
class PerceptionModels:
    ocr: OcrEngine | None
    classify_icons: Callable[[Image, Sequence[Box]], list[str]]
    detect_icons: Callable[[Image], list[Box]] | None  # a trained detector that replaces `EdgeDetector`
    detect_controls: Callable[[ScaledImage], ControlLayout]


class ElementDetector:
    def __init__(self, models: PerceptionModels) -> None:
        self._models = models
        self._recognizer = TextLineRecognizer(models.ocr, _EXECUTOR, WORKER_COUNT) if models.ocr else None

    def detect_elements(self, screenshot: ScaledImage) -> tuple[list[Element], list[Control], bool]:
        """Return the elements (unordered, with no numbers or roles), the controls, and whether text is illegible."""
        controls_future = _EXECUTOR.submit(self._models.detect_controls, screenshot)
        # On a large screen, running edge detection concurrently with OCR would add their peak memory use.
        edge_future = _EXECUTOR.submit(EdgeDetector, screenshot) if screenshot.is_phone else None
        regions = self._recognizer.detect_regions(screenshot) if self._recognizer else []
        controls, frames = controls_future.result()
        regions = [segment for region in regions for segment in split_at_frames(screenshot, region, frames)]
        regions = [segment for region in regions for segment in split_at_controls(screenshot, region, controls)]
        lines = self._recognizer.recognize_regions(screenshot, regions) if self._recognizer else []
        is_illegible = has_illegible_script(screenshot, regions, lines)
        lines = self._filter_lines(screenshot, lines)
        edge_detector = edge_future.result() if edge_future else EdgeDetector(screenshot)
        candidates = self._find_icon_candidates(screenshot, edge_detector, [line.box for line in lines])
        names = self._classify_icons(screenshot, [candidate.box for candidate in candidates])
        icons = _select_icons(candidates, names)
        lines, icons = _apply_corrections(lines, icons, self._recognize_missed_text(screenshot, lines, icons))
        lines, icons = _apply_corrections(
            lines, icons, self._recognize_missed_labels(screenshot, lines, icons, controls)
        )
        dashes = {box: "" for box, _ in candidates if box.width > 2 * box.height}
        lines, icons = _apply_corrections(lines, icons, recognize_keypad_symbols(screenshot, lines, dashes | icons))
        paragraphs = merge_lines(screenshot, normalize_keyboard_labels(screenshot, lines), controls, frames)
        elements = attach_icons_to_labels(
            screenshot,
            [Element(0, "text", paragraph.text, paragraph.box, paragraph.box.center) for paragraph in paragraphs],
            [Element(0, "icon", name, box, box.center) for box, name in icons.items()],
        )
        return label_navigation_buttons(screenshot, elements), controls, is_illegible

    def _classify_icons(self, screenshot: ScaledImage, boxes: list[Box]) -> list[str]:
        split_index = len(boxes) // 2
        first_half_future = _EXECUTOR.submit(self._models.classify_icons, screenshot.image, boxes[:split_index])
        second_half = self._models.classify_icons(screenshot.image, boxes[split_index:])
        return first_half_future.result() + second_half

    def _filter_lines(self, screenshot: ScaledImage, lines: list[TextLine]) -> list[TextLine]:
        """Return `lines` without the icons that OCR recognized as characters."""
        status_bar_lines = [
            status_text
            for line in lines
            if screenshot.is_in_status_bar(line.box) and (status_text := extract_status_bar_text(line))
        ]
        lines = [line for line in lines if not screenshot.is_in_status_bar(line.box)]
        lines = remove_icon_rows(lines)
        key_boxes = find_key_boxes(lines)
        # The classifier runs only on the ambiguous lines that would be accepted without an icon name.
        candidates = [line for line in lines if is_possible_icon(line) and is_text(screenshot, line, "", key_boxes)]
        names = self._classify_icons(screenshot, [line.box for line in candidates])
        accepted_lines = [
            line for line, name in zip(candidates, names, strict=True) if is_text(screenshot, line, name, key_boxes)
        ]
        return [line for line in lines if not is_possible_icon(line)] + accepted_lines + status_bar_lines

    def _recognize_missed_labels(
        self, screenshot: ScaledImage, lines: list[TextLine], icons: IconNames, controls: list[Control]
    ) -> list[TextLine]:
        """Run OCR on each small button that has no text and no named icon. The line detector misses lone digits."""
        centers = [line.box.center for line in lines] + [box.center for box, name in icons.items() if name]
        buttons = [c for c in controls if c.role == "button" and c.box.width < 2 * c.box.height]
        buttons = [button for button in buttons if not any(map(button.box.contains, centers))]
        regions = [region for button in buttons if (region := find_label_region(screenshot.gray, button.box))]
        candidates = self._recognizer.recognize_regions(screenshot, regions) if self._recognizer else []
        return [line for line in candidates if line.text.isascii() and line.text.isdigit() and line.confidence > 0.9]

    def _find_icon_candidates(
        self, screenshot: ScaledImage, edge_detector: EdgeDetector, text_boxes: list[Box]
    ) -> list[IconCandidate]:
        if not self._models.detect_icons:
            return edge_detector.find_candidates(text_boxes)
        boxes = (intersect_boxes(box, screenshot.bounds) for box in self._models.detect_icons(screenshot.image))
        return [
            IconCandidate(box, is_distinct=True)
            for box in boxes
            if box.area and all(get_containment_ratio(box, text_box) < 0.5 for text_box in text_boxes)
        ]

    def _recognize_missed_text(
        self, screenshot: ScaledImage, lines: list[TextLine], icons: IconNames
    ) -> list[TextLine]:
        """Run OCR on text that the line detector split or missed: large digits, and thin characters of a keypad."""
        if not self._recognizer:
            return []
        key_boxes = find_key_boxes(lines)
        digit_shaped_boxes = [box for box, name in icons.items() if not name and 0.4 < box.width / box.height < 0.8]
        if len(digit_shaped_boxes) >= 6:  # on a keypad with no other text, the line detector may find no digit
            key_boxes += digit_shaped_boxes
        glyph_boxes = [box for box, name in icons.items() if name in KEY_LIKE_ICON_NAMES]
        word_boxes = _find_split_large_words(screenshot, lines, glyph_boxes)
        regions = [box.expand(box.height // 4) for box in word_boxes]
        key_height = sorted(box.height for box in key_boxes)[len(key_boxes) // 2] if key_boxes else 0
        key_candidates = [box for box in glyph_boxes if is_among_keys(screenshot, box, key_boxes)]
        regions += [Box(*box.center, *box.center).expand(round(key_height * 0.85)) for box in key_candidates]
        regions = [intersect_boxes(region, screenshot.bounds) for region in regions]
        corrections = []
        for line in self._recognizer.recognize_regions(screenshot, regions):
            if any(get_containment_ratio(box, line.box) > 0.7 for box in word_boxes):
                replaced_text = "".join(old_line.text for old_line in lines if line.box.contains(old_line.box.center))
                min_character_count = max(sum(map(str.isalnum, replaced_text)) - 1, 2)
                if line.confidence > 0.88 and sum(map(str.isalnum, line.text)) >= min_character_count:
                    corrections.append(line)
            elif key_box := next((box for box in key_candidates if box.contains(line.box.center)), None):
                is_new = not any(get_containment_ratio(line.box, old_line.box) > 0.3 for old_line in lines)
                if is_new and line.confidence > 0.7 and is_text(screenshot, line, icons[key_box], key_boxes):
                    corrections.append(line)
        return corrections


def _find_split_large_words(screenshot: ScaledImage, lines: list[TextLine], glyph_boxes: list[Box]) -> list[Box]:
    """Return the boxes of the large words that were detected only as fragments, in `lines` or in `glyph_boxes`."""
    min_size = LARGE_FONT_SIZE * screenshot.density
    fragments = [line.box for line in lines if line.font_size > min_size]
    fragments += [box for box in glyph_boxes if box.height > min_size and box.width < 0.9 * box.height]
    word_boxes: list[Box] = []
    for fragment in sorted(fragments, key=lambda box: -box.height):
        if not any(box.contains(fragment.center) for box in word_boxes):
            word_boxes.append(expand_to_word(screenshot.gray, fragment))
    return [box for box in word_boxes if not any(get_containment_ratio(box, fragment) > 0.9 for fragment in fragments)]


def _select_icons(candidates: list[IconCandidate], names: list[str]) -> IconNames:
    """Keep the candidates that are named or distinct, and merge each glyph into the button that contains it."""
    icons: IconNames = {}
    for (box, is_distinct), name in zip(candidates, names, strict=True):
        if button_box := next((icon_box for icon_box in icons if get_containment_ratio(box, icon_box) > 0.7), None):
            icons[button_box] = icons[button_box] or name
        elif name or is_distinct:
            icons[box] = name
    named_boxes = [box for box, name in icons.items() if name]
    return {
        box: name
        for box, name in icons.items()
        if name or all(get_containment_ratio(named_box, box) < 0.2 for named_box in named_boxes)
    }


def _apply_corrections(
    lines: list[TextLine], icons: IconNames, corrections: list[TextLine]
) -> tuple[list[TextLine], IconNames]:
    """Add `corrections` to `lines`, and remove the lines and icons that they overlap."""
    for correction in corrections:
        lines = [line for line in lines if not correction.box.contains(line.box.center)] + [correction]
        icons = {
            box: name
            for box, name in icons.items()
            if not (box.contains(correction.box.center) or correction.box.contains(box.center))
        }
    return lines, icons
