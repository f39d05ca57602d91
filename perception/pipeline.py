"""Parses a screenshot and an optional UI tree into a `Screen`."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rapidfuzz import fuzz, process

from perception.controls.detector import Control
from perception.controls.roles import apply_controls
from perception.element_detector import ElementDetector, PerceptionModels
from perception.icons.captioner import IconCaptioner
from perception.images import check_size
from perception.layout.control_labels import assign_control_labels
from perception.layout.overlay import find_overlay, mark_ad_close_buttons
from perception.layout.reading_order import number_elements
from perception.layout.regions import assign_regions
from perception.layout.title import find_title_element
from perception.scaled_image import ScaledImage
from perception.screen import Box, Element, Image, Screen
from perception.ui_tree.merge import MIN_TEXT_SIMILARITY, merge_tree_nodes
from perception.ui_tree.parser import parse_tree

_LOGGER = logging.getLogger(__name__)


class PixelAnalysis(NamedTuple):
    screenshot: ScaledImage
    elements: list[Element]
    overlay: Box | None
    controls: Sequence[Control] = ()
    has_illegible_script: bool = False
    is_captioned: bool = False


class ScreenParser:
    """Parses the screens of one run, and caches results so that unchanged content is not processed again."""

    def __init__(
        self,
        load_models: Callable[[], PerceptionModels],
        mode: str,
        request_captions: Callable[[bytes, str], str] | None,
    ) -> None:
        self._load_models, self._mode = load_models, mode
        self._captioner = IconCaptioner(request_captions) if request_captions else None
        self._detector: ElementDetector | None = None
        self._last_analysis: PixelAnalysis | None = None
        self._lock = threading.RLock()

    def parse_screen(
        self, image: Image, tree: str | None = None, mask: Callable[[Screen], Screen] = lambda screen: screen
    ) -> Screen:
        """Return the screen in `image`, merged with the uiautomator XML `tree` if the two are consistent.

        `mask` hides the secrets in a screen before any icon is sent to the caption model. The result is not masked.
        """
        with self._lock:
            analysis = self.analyze_pixels(image)
            if self._captioner and not analysis.is_captioned:
                masked_image = mask(self._build_screen(analysis, tree)).image
                analysis = self._last_analysis = _add_captions(analysis, masked_image, self._captioner)
        return self._build_screen(analysis, tree)

    def analyze_pixels(self, image: Image) -> PixelAnalysis:
        """Run the local models, which need no UI tree. The result is cached for a `parse_screen` call on `image`."""
        check_size(image.shape[1], image.shape[0])
        with self._lock:
            if self._last_analysis is None or self._last_analysis.screenshot.image is not image:
                self._last_analysis = self._run_detectors(ScaledImage(image))
            return self._last_analysis

    def _build_screen(self, analysis: PixelAnalysis, tree: str | None) -> Screen:
        if self._mode == "vision":
            tree = None
        return build_screen(analysis, tree, has_ocr=self._load_models().ocr is not None)

    def _run_detectors(self, screenshot: ScaledImage) -> PixelAnalysis:
        if self._mode == "tree":
            return PixelAnalysis(screenshot, [], find_overlay(screenshot))
        self._detector = self._detector or ElementDetector(self._load_models())
        elements, controls, is_illegible = self._detector.detect_elements(screenshot)
        return PixelAnalysis(screenshot, elements, find_overlay(screenshot), controls, is_illegible)


def build_screen(analysis: PixelAnalysis, tree: str | None, *, has_ocr: bool) -> Screen:
    """Merge `tree` into the detected elements if the two are consistent, and derive the structure of the screen."""
    screenshot, detected_elements, overlay, controls, is_illegible, _ = analysis
    nodes = parse_tree(tree, screenshot.bounds) if tree else []
    merged_elements = merge_tree_nodes(screenshot, detected_elements, nodes, overlay, has_ocr) if nodes else None
    if nodes and not merged_elements:
        _LOGGER.debug("Ignored a UI tree of %d nodes: it does not describe the screenshot", len(nodes))
    title, title_box = _find_title(screenshot, detected_elements, merged_elements or [])
    # A dump is the authority on roles and states, so the detected controls apply only without one.
    controls = [control for control in controls if overlay is None or overlay.contains(control.box.center)]
    elements = merged_elements or apply_controls(screenshot, detected_elements, controls)
    elements = mark_ad_close_buttons(screenshot, elements, overlay)
    elements = assign_regions(screenshot, elements, nodes if merged_elements else [], overlay, title_box)
    elements = assign_control_labels(elements, screenshot.density, has_tree=bool(merged_elements))
    tree = tree if merged_elements else None
    return Screen(screenshot.image, number_elements(elements), title, overlay, tree, is_illegible and tree is None)


def _find_title(
    screenshot: ScaledImage, detected_elements: list[Element], merged_elements: list[Element]
) -> tuple[str, Box | None]:
    """Return the page title, in the UI tree's spelling if the tree has it, and its box.

    The title is selected among `detected_elements` if they have text, so that it is the same with and without a tree.
    """
    has_detected_text = any(element.kind == "text" for element in detected_elements)
    heading = find_title_element(screenshot, detected_elements if has_detected_text else merged_elements)
    if heading is None:
        return "", None
    tree_texts = [e.text for e in merged_elements if e.kind == "text" and e.box.contains(heading.box.center)]
    match = process.extractOne(heading.text, tree_texts, scorer=fuzz.ratio, score_cutoff=MIN_TEXT_SIMILARITY)
    return match[0] if match else heading.text, heading.box


def _add_captions(analysis: PixelAnalysis, masked_image: Image, captioner: IconCaptioner) -> PixelAnalysis:
    # An icon in a masked region may be a character of a secret that OCR did not recognize.
    icons = [
        element
        for element in analysis.elements
        if element.kind == "icon"
        and not element.text
        and (element.box.crop(masked_image) == element.box.crop(analysis.screenshot.image)).all()
    ]
    captions = dict(zip(icons, captioner.caption_icons(masked_image, [icon.box for icon in icons]), strict=True))
    elements = [replace(element, text=captions.get(element, element.text)) for element in analysis.elements]
    return analysis._replace(elements=elements, is_captioned=True)
