"""Finds frames: the interiors of outlined or filled shapes, such as buttons, text fields and calendar cells."""

import cv2
import numpy as np

from perception.image_processing import Plane, create_kernel, find_contours, get_channel_maximum
from perception.screen import Box, Image

# Gray levels. The first detects a pale search bar on white, and the second tolerates a gradient or JPEG noise.
BORDER_THRESHOLDS = 3, 14
MIN_FRAME_SIZE, MAX_FRAME_HEIGHT = 11, 240  # dp
MAX_FRAME_COUNT = 300
MIN_FILL_RATIO = 0.74  # of the bounding box; that of a circle is 0.785


def compute_gradient(dp_image: Image) -> Plane:
    return get_channel_maximum(cv2.morphologyEx(dp_image, cv2.MORPH_GRADIENT, create_kernel(2)))


def find_frames(gradient: Plane) -> list[Box]:
    """Return the frames in dp. A shape that is closed at both thresholds occurs twice."""
    frames = []
    for threshold in reversed(BORDER_THRESHOLDS):
        flat_mask = (gradient <= threshold).view(np.uint8)
        frames += [
            box
            for box, contour in find_contours(flat_mask)
            if box.width >= MIN_FRAME_SIZE
            and MIN_FRAME_SIZE <= box.height <= MAX_FRAME_HEIGHT
            and cv2.contourArea(contour) > 0.4 * box.area
            and is_convex_shape(box, contour)
            and _has_clear_sides(box.crop(flat_mask))
        ]
    return frames[:MAX_FRAME_COUNT]


def is_convex_shape(box: Box, contour: Plane) -> bool:
    """Return whether `contour` is about a rectangle or an oval. Its hull has no notch where a label touches it."""
    return cv2.contourArea(cv2.convexHull(contour)) > MIN_FILL_RATIO * (box.width - 1) * (box.height - 1)


def _has_clear_sides(flat_mask: Plane) -> bool:
    """Return whether both sides of a shape are borders. Text that touches a frame divides it with ragged sides."""
    middle_rows = flat_mask[len(flat_mask) // 4 : -(len(flat_mask) // 4)]
    padding = max(len(flat_mask) // 10, 1) + 1  # the depth of a round end over these rows
    return bool(middle_rows[:, :padding].all(0).any() and middle_rows[:, -padding:].all(0).any())
