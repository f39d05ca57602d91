"""Scales and encodes screenshots for a model, as JPEGs whose sides are multiples of its patch size."""

import math
from typing import NamedTuple

from controller.space import Space
from perception.screen import Image

SCREENSHOT_TOKENS = 1200  # grounding is best from 1,024 tokens, and hosted Qwen models downscale above 1,280
# Limits the two requests of a step to 200 KB, including the base64 overhead and the text.
BYTES_PER_TOKEN = 66
# Three GPT-4o tiles. Claude downscales a side over 1,568 pixels, and then returns coordinates in the downscaled image.
MAX_SIDE_LENGTH = 1536
THOUSANDTHS = Space(1000, 1000)


class EncodedImage(NamedTuple):
    jpeg: bytes
    space: Space


def encode_model_image(image: Image, patch_size: int, token_budget: int = SCREENSHOT_TOKENS) -> EncodedImage:
    """Scale `image` to about `token_budget` patches, and encode it at the highest quality within the byte limit."""
    import cv2

    space = compute_model_image_size(image, patch_size, token_budget)
    # Linear interpolation is much faster, and loses no stroke until the image is nearly halved.
    interpolation = cv2.INTER_LINEAR if space.width > 0.6 * image.shape[1] else cv2.INTER_AREA
    scaled_image = cv2.resize(image, (space.width, space.height), interpolation=interpolation)
    for quality in (80, 68, 55, 42, 30, 20, 10):
        jpeg = cv2.imencode(".jpg", scaled_image, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1]
        if jpeg.size <= BYTES_PER_TOKEN * token_budget:
            break
    return EncodedImage(jpeg.tobytes(), space)


def compute_model_image_size(image: Image, patch_size: int, token_budget: int = SCREENSHOT_TOKENS) -> Space:
    """Return the size to which `encode_model_image` scales `image`."""
    height, width = image.shape[:2]
    scale = min(1, patch_size * math.sqrt(token_budget / (width * height)), MAX_SIDE_LENGTH / max(width, height))
    return Space(*(max(2, round(side * scale / patch_size)) * patch_size for side in (width, height)))
