"""The `FrameStream` of an Android phone: scrcpy-server's video, once it has matched a screenshot."""

import importlib.util
import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from controller.android.background_tasks import BackgroundTasks
from controller.android.capture.display import DisplayCapture
from controller.android.scrcpy.errors import ScrcpyError
from controller.android.scrcpy.server import ScrcpyServer, Session
from controller.android.system_state import SystemState
from controller.device import Frame
from controller.errors import DeviceError, RequestCancelledError

if TYPE_CHECKING:
    from av import VideoFrame

# Durations are in seconds.
FIRST_FRAME_TIMEOUT = 5.0
LIVENESS_TIMEOUT = 1.5
MAX_LATENCY = 0.2  # from a change of the screen to its picture; upstream reports 35 to 70 ms
_HIDDEN_SCREEN_RETRY_INTERVAL = 0.5
_MAX_MISMATCH_COUNT = 3
# A cell of the thumbnails matches up to this difference, which allows for another color matrix in the encoder.
_MAX_CELL_DIFFERENCE = 32
_MIN_MATCHING_CELL_FRACTION = 0.98
# An encoder that fails at the full size makes the server downscale. OCR needs about this width for small text.
_MIN_SHORT_SIDE = 1000
_MIN_SDK_HIDING_SECURE_WINDOWS = 31
_MIN_SECURE_WINDOW_FRACTION = 0.1  # of the screen
_MAX_BLACK_LEVEL = 8

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class DecodedFrame:
    """Implements `StreamedFrame`."""

    sequence: int
    timestamp: float
    _create_frame: Callable[[], Frame] = field(repr=False)

    @cached_property
    def frame(self) -> Frame:
        return self._create_frame()


class VideoStream:
    """Runs from `start_stream` until `stop_stream` or its first failure.

    `capture` is `Device.capture`. If `is_required`, a failure is raised to the reader instead of being logged.
    """

    def __init__(
        self,
        server: ScrcpyServer,
        display_capture: DisplayCapture,
        system_state: SystemState,
        background_tasks: BackgroundTasks,
        capture: Callable[[], Frame],
        sequence_numbers: itertools.count[int],
        is_required: bool,
    ) -> None:
        self.failure = ""  # the cause, once the stream has failed
        self._server = server
        self._display_capture = display_capture
        self._system_state = system_state
        self._background_tasks = background_tasks
        self._capture = capture
        self._sequence_numbers = sequence_numbers
        self._is_required = is_required
        self._condition = threading.Condition()
        self._session: Session | None = None
        self._has_ended = False
        self._picture: VideoFrame | None = None
        self._sequence = self._encoder_start_count = 0
        self._timestamp = 0.0
        self._delivered_frame: DecodedFrame | None = None
        self._screenshot_size: tuple[int, int] | None = None  # None until pictures of the current size are verified
        self._thumbnails: deque[NDArray[np.uint8]] = deque(maxlen=240)  # of the unverified pictures

    @property
    def is_active(self) -> bool:
        return self._screenshot_size is not None and not self._has_ended

    def start_stream(self) -> None:
        self._background_tasks.submit(lambda: self._run_task(self._receive_pictures))

    def stop_stream(self, failure: str = "") -> None:
        with self._condition:
            if self._has_ended:
                return
            self._has_ended, self.failure = True, failure
            self._picture = self._delivered_frame = None
            self._condition.notify_all()
        if self._session:
            self._session.process.stop_process()
        if failure and not self._is_required:
            _logger.info("Capturing with screencap, because there is no video stream: %s", failure)

    def wait_until_active(self, timeout: float) -> bool:
        """Return whether the stream is active, after waiting for its verification or its failure."""
        with self._condition:
            self._condition.wait_for(lambda: self.is_active or self._has_ended, timeout)
        self.raise_if_failed()
        return self.is_active

    def raise_if_failed(self) -> None:
        if self.failure and self._is_required:
            raise DeviceError(
                f"--capture is stream, but there is no video stream: {self.failure} "
                "To continue with screenshots, use --capture auto."
            )

    def wait_for_frame(self, after_sequence: int, timeout: float) -> DecodedFrame | None:
        with self._condition:
            self._condition.wait_for(lambda: self._sequence > after_sequence or not self.is_active, timeout)
        self.raise_if_failed()
        if self._sequence <= after_sequence or not self.is_active:
            return None
        if (frame := self._delivered_frame) and frame.sequence == self._sequence:
            return frame
        # An unknown SDK level is 0.
        shows_secure_windows = self._system_state.sdk_level < _MIN_SDK_HIDING_SECURE_WINDOWS
        frame = self._delivered_frame = self._get_checked_frame() if shows_secure_windows else self._get_newest_frame()
        return frame

    def check_liveness(self) -> bool:
        if self.is_active and (session := self._session):
            start_count = self._encoder_start_count

            def request_key_frame() -> None:
                session.control.reset_video()
                if not self._wait_until(lambda: self._encoder_start_count > start_count, LIVENESS_TIMEOUT):
                    raise ScrcpyError(f"scrcpy-server sent no picture within {LIVENESS_TIMEOUT:g} s of a request.")

            self._run_task(request_key_frame)
        self.raise_if_failed()
        return self.is_active

    def _wait_until(self, predicate: Callable[[], object], timeout: float | None) -> bool:
        """Return whether `predicate` became true. Raise RequestCancelledError if the stream ends first."""
        with self._condition:
            result = self._condition.wait_for(lambda: self._has_ended or predicate(), timeout)
        if self._has_ended:
            raise RequestCancelledError("The video stream has ended.")
        return bool(result)

    def _run_task(self, task: Callable[[], None]) -> None:
        try:
            task()
        except RequestCancelledError:
            self.stop_stream()
        except Exception as error:  # noqa: BLE001 - a stream that stayed active would look like a still screen
            self.stop_stream(str(error) if isinstance(error, DeviceError) else f"{error!r}.")

    def _receive_pictures(self) -> None:
        if not importlib.util.find_spec("av"):
            raise ScrcpyError('PyAV is not installed. Install the extra "stream".')
        session = self._session = self._server.open_video_session()
        from controller.android.scrcpy import video

        assert session.video_socket
        self._background_tasks.submit(lambda: self._run_task(self._verify_each_size))
        try:
            session.video_socket.settimeout(None)
            for picture, is_first in video.iter_pictures(session.video_socket, int(self._server.version.split(".")[0])):
                with self._condition:
                    if self._has_ended:
                        return
                    previous = self._picture
                    if previous and (previous.width, previous.height) != (picture.width, picture.height):
                        self._screenshot_size = None
                        self._thumbnails.clear()
                    if self._screenshot_size is None:
                        self._thumbnails.append(video.create_thumbnail(picture))
                    self._picture, self._timestamp = picture, time.monotonic()
                    self._sequence = next(self._sequence_numbers)
                    self._encoder_start_count += is_first
                    self._condition.notify_all()
        except OSError as error:
            raise session.process.describe_failure(error) from error

    def _verify_each_size(self) -> None:
        """Verify the first pictures, and those after each rotation or folding."""
        # A display that is off produces no picture.
        while not self._wait_until(lambda: self._picture, FIRST_FRAME_TIMEOUT):
            if not self._system_state.get_input_blocker():
                raise ScrcpyError(f"scrcpy-server sent no picture within {FIRST_FRAME_TIMEOUT:g} s.")
        _logger.debug("Streaming from scrcpy-server %s on SDK %d", self._server.version, self._system_state.sdk_level)
        # The run has usually taken a screenshot by now, which saves taking another.
        if (screenshot := self._display_capture.latest_image) is not None:
            self._accept_if_matching(screenshot)
        while self._wait_until(lambda: self._screenshot_size is None, None):
            self._verify_pictures()

    def _verify_pictures(self) -> None:
        mismatch_count = 0
        while mismatch_count < _MAX_MISMATCH_COUNT:
            screenshot = self._display_capture.capture_visible_image()
            if screenshot is None:
                self._wait_until(lambda: False, _HIDDEN_SCREEN_RETRY_INTERVAL)
                continue
            if self._accept_if_matching(screenshot):
                return
            self._wait_until(lambda: False, MAX_LATENCY)
            if self._accept_if_matching(screenshot):
                return
            mismatch_count += 1
        raise ScrcpyError(f"The video differed from {_MAX_MISMATCH_COUNT} screenshots.")

    def _accept_if_matching(self, screenshot: NDArray[np.uint8]) -> bool:
        """Activate the stream if any unverified picture shows `screenshot`, and return whether one does."""
        from controller.android.scrcpy import video

        height, width = screenshot.shape[:2]
        expected = video.create_thumbnail(screenshot).astype(np.int16)
        with self._condition:
            if not (picture := self._picture) or abs(picture.width * height / (picture.height * width) - 1) > 0.03:
                return False
            matching_cells = np.abs(np.stack(self._thumbnails) - expected).max(axis=3) <= _MAX_CELL_DIFFERENCE
            if matching_cells.mean(axis=(1, 2)).max() < _MIN_MATCHING_CELL_FRACTION:
                return False
            if min(picture.width, picture.height) < min(0.9 * min(width, height), _MIN_SHORT_SIDE):
                raise ScrcpyError(f"The phone encodes its {width}x{height} screen at {picture.width}x{picture.height}.")
            self._screenshot_size = width, height
            self._condition.notify_all()
        return True

    def _get_newest_frame(self) -> DecodedFrame | None:
        with self._condition:
            picture, size = self._picture, self._screenshot_size
            if not (picture and size):
                return None
            return DecodedFrame(self._sequence, self._timestamp, lambda: self._create_frame(picture, size))

    def _get_checked_frame(self) -> DecodedFrame | None:
        """Return the newest frame, with a screenshot in place of its picture if that may show a secure window.

        The window manager is queried before and after the picture's time, because a window that has just closed
        can still be in the newest picture.
        """
        if not (may_be_secure := self._may_show_secure_window()):
            time.sleep(MAX_LATENCY)
        frame = self._get_newest_frame()
        if frame and (may_be_secure or self._may_show_secure_window()):
            return DecodedFrame(frame.sequence, frame.timestamp, self._capture)
        return frame

    def _may_show_secure_window(self) -> bool:
        keyboard_future = self._background_tasks.submit(self._system_state.has_secure_keyboard)
        return self._system_state.has_secure_window() is not False or keyboard_future.result()

    def _create_frame(self, picture: VideoFrame, size: tuple[int, int]) -> Frame:
        from controller.android.scrcpy import video

        blocker_future = self._background_tasks.submit(self._system_state.get_input_blocker)
        image = video.convert_picture(picture, size)
        # Only the secure window is black in the video. A keyboard or a dialog beside it remains visible.
        black_fraction = _measure_black_fraction(image)
        is_secure = black_fraction > _MIN_SECURE_WINDOW_FRACTION and self._system_state.has_secure_window()
        if blocker_future.result() or is_secure or black_fraction == 1:
            return self._capture()
        return self._display_capture.create_frame(image)


def _measure_black_fraction(image: NDArray[np.uint8]) -> float:
    """Return the fraction of `image` between the system bars that is black, apart from compression noise."""
    samples = image[len(image) // 11 : -len(image) // 11 : 16, ::16]
    return float(np.mean(samples.max(axis=2) <= _MAX_BLACK_LEVEL))
