"""Encodes the appearance of a control as a small template, and compares it independently of size and theme."""

import base64
import binascii

import cv2
import numpy as np

from perception.image_processing import Plane
from perception.screen import Box, Image

_TEMPLATE_SIZE = 12
MIN_TEMPLATE_SIMILARITY = 0.8


def encode_template(image: Image, box: Box) -> str:
    """Return the foreground of `box` as a base64 12x12 grid of 2-bit values, or an empty string if `box` is blank."""
    grid = _compute_grid(image, box)
    if grid is None:
        return ""
    levels = np.rint(grid * 3).astype(np.uint8).reshape(-1, 4)
    return base64.b64encode((levels @ np.array([64, 16, 4, 1], np.uint8)).tobytes()).decode()


def compute_similarity(template: str, image: Image, box: Box) -> float:
    """Return the correlation of `template` with `box`, from -1 to 1, or 0 if either is blank or invalid."""
    try:
        packed_levels = np.frombuffer(base64.b64decode(template), np.uint8)
    except binascii.Error, ValueError:
        return 0.0
    actual_grid = _compute_grid(image, box)
    if actual_grid is None or packed_levels.size * 4 != actual_grid.size:
        return 0.0
    expected_grid = (packed_levels[:, None] >> np.array([6, 4, 2, 0]) & 3).reshape(actual_grid.shape)
    expected, actual = (
        cv2.GaussianBlur(grid.astype(np.float32), (3, 3), 0.6).ravel() for grid in (expected_grid, actual_grid)
    )
    return float(np.corrcoef(expected, actual)[0, 1]) if min(expected.std(), actual.std()) > 0.01 else 0.0


def _compute_grid(image: Image, box: Box) -> Plane | None:
    """Return the contrast of the foreground on a square grid, from 0 to 1, or None if `box` is blank or too small."""
    patch = box.expand(3).crop(image).astype(np.int16)
    if min(patch.shape[:2]) < 6:
        return None
    background_color = np.median(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]), axis=0)
    contrast = np.abs(patch - background_color).max(2).astype(np.float32)
    if (peak_contrast := float(np.percentile(contrast, 99.5))) < 20:
        return None
    # Crop to the foreground: a box from the UI tree bounds the whole button, and a detected box only its glyph.
    left, top, width, height = cv2.boundingRect((contrast > peak_contrast / 3).view(np.uint8))
    canvas_size = max(width, height) * 9 // 8
    canvas = np.zeros((canvas_size, canvas_size), np.float32)
    x, y = (canvas_size - width) // 2, (canvas_size - height) // 2
    canvas[y : y + height, x : x + width] = contrast[top : top + height, left : left + width]
    grid = cv2.resize(canvas, (_TEMPLATE_SIZE, _TEMPLATE_SIZE), interpolation=cv2.INTER_AREA)
    return np.asarray(grid / grid.max())
