"""Loads screenshots from files and enforces the size limits of perception."""

import warnings
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from perception.errors import PerceptionError
from perception.screen import Image

MAX_PIXEL_COUNT = 40_000_000  # an 8K screen has 33 million
MAX_SIDE_LENGTH = 16_384
SUPPORTED_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")


def check_size(width: int, height: int, name: str = "The screenshot") -> None:
    """Raise PerceptionError if the size is zero or exceeds the limits. `name` identifies the image in the message."""
    if width * height > MAX_PIXEL_COUNT or max(width, height) > MAX_SIDE_LENGTH:
        raise _create_size_error(f"{name} ({width}x{height})")
    if not width or not height:
        raise PerceptionError(f"{name} ({width}x{height}) has no pixels. Capture the screenshot again.")


def read_image(path: Path | str) -> Image:
    """Return the image at `path` as a BGR array, with its EXIF orientation applied."""
    try:
        # Pillow's size warning is redundant: its threshold is above the limit that `check_size` enforces.
        warning_filter = warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning)
        with warning_filter, PIL.Image.open(path, formats=SUPPORTED_FORMATS) as image:
            check_size(*image.size, name=str(path))
            PIL.ImageOps.exif_transpose(image, in_place=True)
            pixels = bytearray(_convert_to_rgb(image).tobytes("raw", "BGR"))
            return np.frombuffer(pixels, np.uint8).reshape(image.height, image.width, 3)
    except PIL.Image.DecompressionBombError:
        raise _create_size_error(str(path)) from None
    except PIL.UnidentifiedImageError:
        raise PerceptionError(f"{path} is not an image. Pass a PNG, JPEG or WebP screenshot.") from None
    except (OSError, SyntaxError, ValueError) as error:
        if reason := getattr(error, "strerror", None):
            raise PerceptionError(f"Cannot open {path}: {reason}. Pass the path of a screenshot.") from None
        raise PerceptionError(f"{path} is a corrupt image ({error}). Capture or copy the screenshot again.") from None


def _convert_to_rgb(image: PIL.Image.Image) -> PIL.Image.Image:
    """Convert `image` to 8-bit RGB, compositing transparent pixels onto white."""
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grayscale to white
        image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    foreground = image if image.mode == "RGBA" else image.convert("RGBA")
    composite = PIL.Image.new("RGB", image.size, "white")
    composite.paste(foreground, mask=foreground)
    return composite


def _create_size_error(name: str) -> PerceptionError:
    limits = f"{MAX_PIXEL_COUNT // 1_000_000} megapixels and {MAX_SIDE_LENGTH:,} pixels per side"
    return PerceptionError(f"{name} is too large: the limit is {limits}. Downscale or crop it.")
