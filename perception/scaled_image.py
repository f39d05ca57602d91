"""Scales a screenshot to about one pixel per dp, so that the same size thresholds apply to every device."""

from functools import cached_property

import cv2
import numpy as np

from perception.geometry import intersect_boxes, scale_box
from perception.image_processing import Plane, create_kernel, downscale_image, find_component_boxes, find_runs
from perception.screen import Box, Image

# Lengths are in dp.
PHONE_WIDTH = 416
MIN_STATUS_BAR_HEIGHT = 24  # Android's minimum
MAX_STATUS_BAR_HEIGHT = 46
NAVIGATION_BAR_HEIGHT = 48
SMALL_WORD_HEIGHT = 10
MAX_DP_AREA = 2560 * 1600  # bounds the processing time of a very large screen with very small text


class ScaledImage:
    """A screenshot (`image`, `gray`) and its copy at about one pixel per dp (`dp_image`, `dp_gray`)."""

    def __init__(self, image: Image) -> None:
        self.image = image
        height, width = image.shape[:2]
        self.bounds = Box(0, 0, width, height)
        self.is_phone = is_phone_shaped(image)
        self.gray: Plane = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        density = max(width / PHONE_WIDTH, 0.5) if self.is_phone else _estimate_density(self.gray)
        self.density: float = max(density, (width * height / MAX_DP_AREA) ** 0.5)  # pixels per dp
        self.dp_image: Image = downscale_image(image, self.density)

    @cached_property
    def dp_gray(self) -> Plane:
        return cv2.cvtColor(self.dp_image, cv2.COLOR_BGR2GRAY)

    def to_pixels(self, dp_box: Box) -> Box:
        return intersect_boxes(scale_box(dp_box, self.density), self.bounds)

    def to_dp(self, box: Box) -> Box:
        return scale_box(box, 1 / self.density)

    @cached_property
    def status_bar_height(self) -> int:
        """The height in dp, or 0 if the screen is not phone-shaped."""
        return measure_status_bar_height(self.dp_gray, MIN_STATUS_BAR_HEIGHT) if self.is_phone else 0

    def is_in_status_bar(self, box: Box) -> bool:
        return box.center[1] < self.status_bar_height * self.density


def measure_status_bar_height(gray: Plane, min_height: int) -> int:
    """Return the height of the status bar in `gray`, a screenshot that is scaled to PHONE_WIDTH.

    The status bar is the first thin band of content, provided that it has content at both ends. Without such a band,
    return `min_height`.
    """
    corner_mask = cv2.convertScaleAbs(cv2.Sobel(gray[:MAX_STATUS_BAR_HEIGHT], cv2.CV_16S, 1, 1)) > 40
    end_width = corner_mask.shape[1] // 4
    for top, bottom in find_runs(corner_mask.any(1)):
        if bottom - top >= max(3, min_height // 4):
            band = corner_mask[top:bottom]
            spans_width = band[:, :end_width].any() and band[:, -end_width:].any()
            if top < min_height + 8 and bottom - top <= 24 and bottom < MAX_STATUS_BAR_HEIGHT and spans_width:
                return max(bottom + 1, min_height)
            break
    return min_height


def is_phone_shaped(image: Image) -> bool:
    return bool(image.shape[0] >= 1.65 * image.shape[1])


def _estimate_density(gray: Plane) -> float:
    """Estimate the pixels per dp from the height of the words.

    The resolution is not sufficient: 1920x1080 may be a phone in landscape, or a desktop with text a third the size.
    """
    short_side, long_side = sorted(gray.shape)
    factor = max(1, short_side // 900)
    edges = cv2.morphologyEx(downscale_image(gray, factor), cv2.MORPH_GRADIENT, create_kernel(2)) > 50
    word_boxes = find_component_boxes(cv2.morphologyEx(edges.view(np.uint8), cv2.MORPH_CLOSE, create_kernel(5, 1)))
    heights = [box.height - 1 for box in word_boxes if 7 <= box.height <= 60 and 1.6 <= box.width / box.height <= 30]
    estimate = np.quantile(heights, 0.3) * factor / SMALL_WORD_HEIGHT if len(heights) >= 3 else short_side / 900
    max_density = short_side / (PHONE_WIDTH if long_side >= 1.65 * short_side else 700)
    # The result is discrete, so that most screens of one device get the same density.
    densities = (1.25, 1.5, 2.0, 2.5, 3.0)
    return max((density for density in densities if density <= min(estimate, max_density)), default=1.0)
