"""Builds the icon classifier's input for training and inference. It is invariant to color, size and position."""

import cv2
import numpy as np

from perception.screen import Box, Image

INPUT_SIZE = 32
MAX_CROP_SIZE = 56
MIN_CONTRAST = 12  # gray levels; a smaller difference is compression noise

_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_UNIT_CIRCLE = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])


def preprocess_icon(image: Image, box: Box) -> Image:
    """Return two square channels: the foreground of `box`, and that of its center, which is the glyph of a button."""
    crop = box.expand(max(2, max(box.width, box.height) // 24)).crop(image)
    channels = np.zeros((2, INPUT_SIZE, INPUT_SIZE), np.uint8)
    if not crop.size:
        return channels
    if max(crop.shape) > MAX_CROP_SIZE:
        crop = resize_to_fit(crop, MAX_CROP_SIZE)
    border_pixels = np.concatenate([crop[0], crop[-1], crop[:, 0], crop[:, -1]])
    tight_crop = _fill_channel(_compute_contrast(crop, border_pixels), channels[0]).crop(crop)
    if tight_crop.size:
        radii = np.array(tight_crop.shape[:2]).reshape(2, 1) / 2
        rows, columns = (radii * (1 + 0.76 * _UNIT_CIRCLE)).astype(int)
        height, width = tight_crop.shape[:2]
        center_mask = np.zeros((height, width), np.uint8)
        cv2.ellipse(center_mask, (((width - 1) / 2, (height - 1) / 2), (width * 0.76, height * 0.76), 0), (255,), -1)
        _fill_channel(_compute_contrast(tight_crop, tight_crop[rows, columns]) & center_mask, channels[1])
    return channels


def remove_badge(image: Image, box: Box) -> tuple[Image, Box] | None:
    """Return a patch around `box` without the red notification badge in its top right corner, and the glyph's box.

    Return None if there is no such badge.
    """
    margin = max(2, max(box.width, box.height) // 6)
    patch = box.expand(margin).crop(image)
    if min(patch.shape[:2]) <= 2 * margin:
        return None
    blue, green, red = cv2.split(patch)
    red_mask = (cv2.subtract(red, cv2.max(blue, green)) > 90).view(np.uint8)
    left, top, width, height = cv2.boundingRect(red_mask)
    is_in_corner = left + width / 2 > 0.55 * patch.shape[1] and top + height / 2 < 0.45 * patch.shape[0]
    if not (is_in_corner and 0.8 * height < width < 2.2 * height and red_mask.sum() > 0.5 * width * height):
        return None
    patch = patch.copy()
    Box(left, top, left + width, top + height).expand(2).crop(patch)[:] = patch[-1, 0]
    return patch, Box(margin, margin, patch.shape[1] - margin, patch.shape[0] - margin)


def _compute_contrast(crop: Image, background_pixels: Image) -> Image:
    """Return the distance of each pixel of `crop` from the median color of `background_pixels`."""
    background_color = np.sort(background_pixels, axis=0)[len(background_pixels) // 2]
    distance = cv2.absdiff(crop, (*background_color.tolist(), 0))  # type: ignore[call-overload]
    # JPEG preserves brightness and blurs color, so the channels are combined with luminance weights.
    return np.asarray(cv2.cvtColor(distance, cv2.COLOR_BGR2GRAY))


def _fill_channel(contrast: Image, channel: Image) -> Box:
    """Center the foreground of `contrast` in `channel`, scaled to full range. Return its box within `contrast`."""
    max_contrast = int(contrast.max())
    if max_contrast < MIN_CONTRAST:
        return Box(0, 0, 0, 0)
    left, top, width, height = cv2.boundingRect((contrast > max_contrast * 0.3).view(np.uint8))
    foreground_box = Box(left, top, left + width, top + height)
    glyph = cv2.convertScaleAbs(resize_to_fit(foreground_box.crop(contrast), INPUT_SIZE - 2), alpha=255 / max_contrast)
    top, left = (INPUT_SIZE - glyph.shape[0]) // 2, (INPUT_SIZE - glyph.shape[1]) // 2
    channel[top : top + glyph.shape[0], left : left + glyph.shape[1]] = glyph
    return foreground_box


def resize_to_fit(image: Image, size: int) -> Image:
    """Resize `image` so that its longer side is `size`.

    Bilinear steps of at most a factor of 2 preserve thin strokes, and are several times faster than INTER_AREA.
    """
    height, width = image.shape[:2]
    if max(height, width) > 2 * size:
        image = resize_to_fit(image, 2 * size)
    scale = size / max(height, width)
    return np.asarray(cv2.resize(image, (max(1, round(width * scale)), max(1, round(height * scale)))))
