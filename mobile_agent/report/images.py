"""Encodes the images of a run as data URLs, without duplicates and within a total size limit."""

import base64
import hashlib
import io
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import PIL.Image

MAX_TOTAL_BYTES = 9_000_000  # of JPEG data; base64 adds a third
_MAX_BYTES_PER_WEIGHT = 100_000  # most images of a short run are below this limit, so they are never decoded
_SCREENSHOT_WEIGHT = 3  # the report displays screenshots larger than the images of model requests, whose weight is 1
_MAX_LONG_SIDE = 1200
_MIN_SHORT_SIDE = 16
_PIXELS_PER_BYTE = 11  # measured on detailed real screenshots at _JPEG_QUALITY
_JPEG_QUALITY = 62


@dataclass(frozen=True)
class EmbeddedImages:
    urls: list[str]
    indexes: dict[str, int]  # path relative to the run directory -> index in `urls`; unreadable files are omitted


def embed_images(
    run_directory: Path, screenshot_paths: Iterable[str], attachment_paths: Iterable[str]
) -> EmbeddedImages:
    """Encode the images at the given paths, which are relative to `run_directory`.

    Each distinct image receives a share of MAX_TOTAL_BYTES by its weight. Unused bytes pass to the later images.
    """
    run_directory = run_directory.resolve()
    weights = dict.fromkeys(screenshot_paths, _SCREENSHOT_WEIGHT) | dict.fromkeys(attachment_paths, 1)
    digests: dict[str, bytes] = {}
    distinct_images: dict[bytes, tuple[Path, int]] = {}
    for relative_path, weight in weights.items():
        path = (run_directory / relative_path).resolve()
        # A run directory may be untrusted, so its records must not cause files outside it to be embedded.
        if path.is_relative_to(run_directory) and path.is_file():
            digests[relative_path] = hashlib.sha256(path.read_bytes()).digest()
            distinct_images.setdefault(digests[relative_path], (path, weight))
    urls: list[str] = []
    indexes_by_digest: dict[bytes, int] = {}
    remaining_bytes, remaining_weight = MAX_TOTAL_BYTES, sum(weight for _, weight in distinct_images.values())
    for digest, (path, weight) in distinct_images.items():
        max_bytes = weight * min(remaining_bytes // remaining_weight, _MAX_BYTES_PER_WEIGHT)
        jpeg = _downscale_jpeg(path.read_bytes(), max_bytes)
        remaining_bytes, remaining_weight = remaining_bytes - len(jpeg), remaining_weight - weight
        if jpeg:
            indexes_by_digest[digest] = len(urls)
            urls.append(f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}")
    indexes = {path: indexes_by_digest[digest] for path, digest in digests.items() if digest in indexes_by_digest}
    return EmbeddedImages(urls, indexes)


def _downscale_jpeg(jpeg: bytes, max_bytes: int) -> bytes:
    """Downscale `jpeg` until it fits in `max_bytes` or reaches _MIN_SHORT_SIDE. Return b"" if it is corrupt."""
    max_bytes = max(max_bytes, 0)
    try:
        image = PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        estimated_scale = math.sqrt(max_bytes * _PIXELS_PER_BYTE / math.prod(image.size))
        scale = min(1, _MAX_LONG_SIDE / max(image.size), estimated_scale)
        while len(jpeg) > max_bytes and min(image.size) * scale >= _MIN_SHORT_SIDE:
            size = round(image.width * scale), round(image.height * scale)
            # With reducing_gap=1 the JPEG decoder does most of the downscaling, which is several times faster.
            image.thumbnail(size, PIL.Image.Resampling.HAMMING, reducing_gap=1)
            image.save(buffer := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY, optimize=True)
            jpeg = buffer.getvalue()
            scale = 0.9 * math.sqrt(max_bytes / len(jpeg))
    except OSError, PIL.Image.DecompressionBombError:
        return b""
    return jpeg
