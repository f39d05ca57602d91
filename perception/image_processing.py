"""Low-level operations on images and binary masks: downscaling, connected components and runs."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from perception.screen import Box

type Plane = NDArray[Any]  # a single channel or a mask


def downscale_image(image: Plane, factor: float) -> Plane:
    """Return `image` with its width and height divided by `factor`."""
    size = max(round(image.shape[1] / factor), 1), max(round(image.shape[0] / factor), 1)
    return cv2.resize(halve_image(image, size), size, interpolation=cv2.INTER_LINEAR)


def halve_image(image: Plane, min_size: tuple[int, int]) -> Plane:
    """Halve `image` repeatedly, while the result is at least `min_size` (width, height).

    OpenCV's area averaging is fast only for a factor of 2, and its interpolation is accurate only up to that factor.
    """
    while image.shape[1] >= 2 * min_size[0] and image.shape[0] >= 2 * min_size[1]:
        even_sized_image = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cv2.resize(even_sized_image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def get_channel_maximum(image: Plane) -> Plane:
    """Return the maximum of the three color channels at each pixel."""
    blue, green, red = cv2.split(image)
    return cv2.max(cv2.max(blue, green), red)


def create_kernel(width: int, height: int | None = None) -> Plane:
    """Return a rectangular structuring element, which is square if `height` is omitted."""
    return np.ones((height or width, width), np.uint8)


def find_contours(mask: Plane) -> list[tuple[Box, Plane]]:
    """Return the box and outer contour of each connected component, including those inside another one's holes."""
    contours, hierarchy = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer_contours = [contours[index] for index in np.flatnonzero(hierarchy[0, :, 3] < 0)] if contours else []
    rectangles = map(cv2.boundingRect, outer_contours)
    boxes = (Box(left, top, left + width, top + height) for left, top, width, height in rectangles)
    return list(zip(boxes, outer_contours, strict=True))


def find_component_boxes(mask: Plane) -> list[Box]:
    return [box for box, _ in find_contours(mask)]


def find_runs(flags: Any) -> list[tuple[int, int]]:
    """Return the start index and exclusive end index of each run of true values in the 1-D array `flags`."""
    padded_flags = np.zeros(len(flags) + 2, bool)
    padded_flags[1:-1] = flags
    transitions = (padded_flags[1:] != padded_flags[:-1]).nonzero()[0].tolist()
    return list(zip(transitions[::2], transitions[1::2], strict=True))
