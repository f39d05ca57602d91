"""Composes the one image in which Reflection sees a chain of actions and the screen that it led to."""

import math
from collections.abc import Sequence
from itertools import batched

import numpy as np

from agents.types import ExecutedAction
from perception.screen import Image

OVERVIEW_TOKENS = 900
MAX_THUMBNAIL_COUNT = 4
_MAX_SIDE_LENGTH = 1280
_GAP = 8
_MARK_COLOR = (200, 0, 255)


def compose_step_overview(actions: Sequence[ExecutedAction], current_image: Image) -> Image:
    """Return `current_image` to the right of half-size screens from before `actions`, in columns of two.

    A long chain is represented by its first action and its last ones.
    """
    if len(actions) > MAX_THUMBNAIL_COUNT:
        actions = [actions[0], *actions[1 - MAX_THUMBNAIL_COUNT :]]
    current_image = _fit_image(current_image, _MAX_SIDE_LENGTH, _MAX_SIDE_LENGTH)
    height, width = current_image.shape[:2]
    cell_width, cell_height = (width + 1) // 2 + _GAP, (height + 1) // 2
    columns = list(batched(actions, 2, strict=False))
    overview = np.zeros((2 * cell_height, len(columns) * cell_width + width, 3), np.uint8)
    overview[:height, -width:] = current_image
    for column_index, column in enumerate(columns):
        for row_index, action in enumerate(column):
            thumbnail = _draw_thumbnail(action, cell_width - _GAP, cell_height)
            top, left = row_index * cell_height, column_index * cell_width
            overview[top : top + thumbnail.shape[0], left : left + thumbnail.shape[1]] = thumbnail
    return overview


def _draw_thumbnail(action: ExecutedAction, max_width: int, max_height: int) -> Image:
    import cv2

    thumbnail = _fit_image(action.screen.image, max_width, max_height)
    scale = thumbnail.shape[1] / action.screen.size[0]
    points = [(round(x * scale), round(y * scale)) for x, y in action.points]
    for point in points[:1]:
        cv2.circle(thumbnail, point, 18, _MARK_COLOR, 3, cv2.LINE_AA)
    if len(points) > 1:
        cv2.arrowedLine(thumbnail, points[0], points[-1], _MARK_COLOR, 3, cv2.LINE_AA)
    label = str(action.step_number)
    cv2.rectangle(thumbnail, (0, 0), (14 * len(label) + 8, 22), _MARK_COLOR, cv2.FILLED)
    cv2.putText(thumbnail, label, (4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.65, (255, 255, 255), 2, cv2.LINE_AA)
    return thumbnail


def _fit_image(image: Image, max_width: int, max_height: int) -> Image:
    """Return a copy that fits the limits. The screens of one chain differ in shape if the device has rotated."""
    import cv2

    # OpenCV is several times faster with an integer factor, and the step waits for Reflection's request.
    factor = math.ceil(max(image.shape[1] / max_width, image.shape[0] / max_height))
    return np.asarray(cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA), np.uint8)
