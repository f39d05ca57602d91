"""Running `screencap` with the fastest transfer encoding, and decoding its output."""

import logging
import re
import struct
import time
import zlib
from collections import Counter, deque
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from controller.android.adb.connection import AdbConnection
from controller.android.adb.discovery import is_wireless

type Encoding = Literal["raw", "gzip", "png"]

_COMMANDS: dict[Encoding, str] = {"raw": "screencap{}", "gzip": "screencap{} | gzip -1", "png": "screencap -p{}"}
# Maps Android's pixel format to the bytes per pixel and OpenCV's color conversion.
_PIXEL_FORMATS = {1: (4, "RGBA2BGR"), 2: (4, "RGBA2BGR"), 3: (3, "RGB2BGR"), 4: (2, "BGR5652BGR"), 5: (4, "BGRA2BGR")}
# Warnings about multiple displays, or from the linker, precede the image data.
_LEADING_WARNINGS = re.compile(rb"(?:[\r\n]*[\t -~]{4,}(?:\r*\n|$))*")
# Compression takes about this long on a phone, so it cannot be faster than a raw transfer that takes less.
_COMPRESSION_SECONDS = 0.2
_MAX_FAILURES = 2

_logger = logging.getLogger(__name__)


class ScreencapError(Exception):
    """`screencap` produced no image. The message is its text output."""


class Screencap:
    """Measures the duration of each capture, and uses the encoding that has been fastest on this phone."""

    def __init__(self, connection: AdbConnection) -> None:
        self._connection = connection
        # Each encoding is measured twice, because the first capture also imports OpenCV.
        self._trial_queue: deque[Encoding] = deque(["png", "gzip"] * 2 if is_wireless(connection.serial) else [])
        self._has_queued_trials = bool(self._trial_queue)
        self._durations: dict[Encoding, deque[float]] = {}
        self._failure_counts: Counter[Encoding] = Counter()

    def capture_image(self, display_id: str | None) -> NDArray[np.uint8]:
        """Return a BGR screenshot of the display `display_id`, or of the default display if it is None."""
        display_option = f" -d {display_id}" if display_id else ""
        return self._connection.retry_on_disconnect(lambda: self._capture_with_fallback(display_option), "screencap")

    def _select_fastest_encoding(self) -> Encoding:
        """Compare the minimum of each encoding's recent durations, so that one outlier has no effect."""
        min_durations = {encoding: min(times.copy()) for encoding, times in self._durations.copy().items() if times}
        candidates: list[Encoding] = [name for name in min_durations if self._failure_counts[name] < _MAX_FAILURES]
        is_raw_usable = self._failure_counts["raw"] < _MAX_FAILURES and not is_wireless(self._connection.serial)
        default_encoding: Encoding = "raw" if is_raw_usable else "png"
        return min(candidates, key=min_durations.__getitem__, default=default_encoding)

    def _capture_with_fallback(self, display_option: str) -> NDArray[np.uint8]:
        try:
            encoding = self._trial_queue.popleft()
        except IndexError:
            encoding = self._select_fastest_encoding()
        try:
            return self._download_image(encoding, display_option)
        except (ScreencapError, ValueError) as error:
            if encoding == "png" and isinstance(error, ScreencapError):
                raise
            _logger.debug("screencap with the encoding %s failed (%s)", encoding, type(error).__name__)
        # A disconnect and an unsupported encoding give the same error. Every phone supports PNG, so it separates them.
        image = self._download_png(display_option)
        self._failure_counts[encoding] += encoding != "png"
        return image

    def _download_png(self, display_option: str) -> NDArray[np.uint8]:
        try:
            return self._download_image("png", display_option)
        except ValueError as error:
            raise ConnectionError(error) from error

    def _download_image(self, encoding: Encoding, display_option: str) -> NDArray[np.uint8]:
        start_time = time.monotonic()
        data, transfer_seconds = self._connection.download_output(_COMMANDS[encoding].format(display_option))
        image = decode_screenshot(data)
        self._failure_counts[encoding] = 0
        self._durations.setdefault(encoding, deque(maxlen=5)).append(time.monotonic() - start_time)
        if encoding == "raw" and not self._has_queued_trials and transfer_seconds > _COMPRESSION_SECONDS:
            self._has_queued_trials = True
            self._trial_queue.extend(["gzip", "png"])
        return image


def decode_screenshot(output: memoryview) -> NDArray[np.uint8]:
    """Return the BGR image in the raw, gzip or PNG `output` of `screencap`.

    Raise ScreencapError if `output` contains no image, and ValueError if the image is corrupt.
    """
    import cv2

    warnings = _LEADING_WARNINGS.match(output)
    data = output[warnings.end() if warnings else 0 :]
    if len(data) < 16:
        raise ScreencapError(bytes(output).decode(errors="replace").strip()[-300:])
    signature = bytes(data[:8])
    if signature.startswith(b"\x1f\x8b\x08"):
        try:
            return decode_screenshot(memoryview(zlib.decompress(data, wbits=31, bufsize=16 << 20)))
        except zlib.error as error:
            raise ValueError("the screenshot is truncated") from error
    if signature.startswith(b"\x89PNG"):
        if signature.startswith(b"\x89PNG\r\r\n"):
            data = memoryview(bytes(data).replace(b"\r\n", b"\n"))
        is_complete = b"IEND" in bytes(data[-512:])
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if is_complete else None
        if image is None:
            raise ValueError("the screenshot is truncated")
        return np.asarray(image, np.uint8)
    width, height, pixel_format = struct.unpack_from("<III", data)
    bytes_per_pixel, conversion = _PIXEL_FORMATS.get(pixel_format, (0, ""))
    header_size = len(data) - width * height * bytes_per_pixel
    # Android 8 and earlier omit the 4-byte color space field.
    if header_size not in (12, 16) or not width * height * bytes_per_pixel:
        raise ValueError("the screenshot is truncated, or has an unknown pixel format")
    pixels = np.frombuffer(data, np.uint8, offset=header_size).reshape(height, width, bytes_per_pixel)
    return np.asarray(cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}")), np.uint8)
