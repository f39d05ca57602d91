"""Synthetic icons made of polylines and circles. They belong to no icon set that the classifier was trained on."""

import cv2
import numpy as np

from perception.screen import Box

WHITE, BLACK = (255, 255, 255), (30, 30, 30)
# Each icon is (polylines, circles) on a 100x100 grid. A circle is (x, y, radius, is_filled).
ICON_SHAPES = {
    "back": ([[(100, 50), (0, 50)], [(48, 2), (0, 50), (48, 98)]], []),
    "next": ([[(25, 0), (75, 50), (25, 100)]], []),
    "close": ([[(0, 0), (100, 100)], [(100, 0), (0, 100)]], []),
    "add": ([[(50, 0), (50, 100)], [(0, 50), (100, 50)]], []),
    "menu": ([[(0, y), (100, y)] for y in (18, 50, 82)], []),
    "check": ([[(0, 55), (32, 86), (100, 16)]], []),
    "search": ([[(68, 68), (100, 100)]], [(40, 40, 38, False)]),
    "more": ([], [(50, y, 12, True) for y in (10, 50, 90)]),
    "share": ([[(85, 12), (15, 50), (85, 88)]], [(85, 12, 16, True), (15, 50, 16, True), (85, 88, 16, True)]),
    "delete": (
        [
            [(6, 16), (94, 16)],
            [(35, 16), (35, 0), (65, 0), (65, 16)],
            [(17, 16), (22, 100), (78, 100), (83, 16)],
            [(40, 38), (40, 78)],
            [(60, 38), (60, 78)],
        ],
        [],
    ),
    "backspace": (
        [[(0, 50), (28, 14), (100, 14), (100, 86), (28, 86), (0, 50)], [(46, 35), (76, 65)], [(76, 35), (46, 65)]],
        [],
    ),
}


def make_blank_image(color=WHITE, width=400, height=400):
    return np.full((height, width, 3), color, np.uint8)


def draw_icon(image, name, left=150, top=150, size=60, color=BLACK):
    """Draw the icon `name` on `image` and return its box."""
    polylines, circles = ICON_SHAPES[name]
    thickness = max(1, size // 12)

    def to_pixels(x, y):
        return left + x * size // 100, top + y * size // 100

    vertices = [np.array([to_pixels(*point) for point in polyline]) for polyline in polylines]
    cv2.polylines(image, vertices, False, color, thickness, cv2.LINE_AA)
    for x, y, radius, is_filled in circles:
        cv2.circle(image, to_pixels(x, y), radius * size // 100, color, -1 if is_filled else thickness, cv2.LINE_AA)
    return Box(left, top, left + size, top + size).expand(thickness)


def add_jpeg_artifacts(image, quality=60):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)
