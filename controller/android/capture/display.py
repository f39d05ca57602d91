"""Capturing the active display, after checking that the phone is awake and unlocked and the window is not secure."""

import re
import time

import numpy as np
from numpy.typing import NDArray

from controller.android.adb.connection import AdbConnection
from controller.android.background_tasks import BackgroundTasks
from controller.android.capture.screencap import Screencap, ScreencapError
from controller.android.system_state import SystemState
from controller.device import Frame
from controller.errors import DeviceError, ScreenHidden
from controller.space import Space

# Longer than the black phase of any transition between apps.
_BLACK_FRAME_TIMEOUT = 1.5
_SIZE_REFRESH_INTERVAL = 5
_SECURE_CAPTURE_ERROR = re.compile(r"Capturing failed|Failed to take|Status: -1|PERMISSION_DENIED")
_SECURE_WINDOW_MESSAGE = (
    "The foreground app forbids screenshots, as banking, payment and password screens do. "
    "Complete this part on the phone yourself."
)
_SECURE_KEYBOARD_ADVICE = (
    'disable "Secure keyboard" or "Secure input" (安全键盘 or 安全输入) in the phone\'s keyboard settings.'
)
_SECURE_KEYBOARD_MESSAGE = (
    "The phone forbids screenshots while a password field has the focus. Complete this part on the phone yourself. "
    f"To let later runs capture such screens, {_SECURE_KEYBOARD_ADVICE}"
)

# An image and an empty string, or None and the error output of `screencap`.
type _CaptureResult = tuple[NDArray[np.uint8] | None, str]


class DisplayCapture:
    """Captures the display `display_id`, or the display that receives input if `display_id` is None."""

    def __init__(
        self,
        connection: AdbConnection,
        system_state: SystemState,
        background_tasks: BackgroundTasks,
        display_id: str | None = None,
    ) -> None:
        self.latest_image: NDArray[np.uint8] | None = None  # the last screenshot that had content
        self._screencap = Screencap(connection)
        self._connection = connection
        self._system_state = system_state
        self._background_tasks = background_tasks
        listing, self._wm_size_output = connection.run_queries("dumpsys SurfaceFlinger --display-id", "wm size")
        self._display_ids: list[str] = re.findall(r"^Display (\d+)", listing, re.MULTILINE)
        if display_id and display_id not in self._display_ids:
            advice = f"Use one of: {', '.join(self._display_ids)}." if self._display_ids else "Omit --display."
            raise DeviceError(f"--display is {display_id}, but the phone has no display with that ID. {advice}")
        if display_id or len(self._display_ids) < 2:
            self._display_ids = [display_id] if display_id else []
            self._display_id = display_id
        else:
            self._display_id = self._get_active_display() or self._display_ids[0]
        # The shape of the last image, and the time of the last `wm size` query.
        self._last_size_check: tuple[tuple[int, ...] | None, float] = (None, time.monotonic())

    def capture_frame(self) -> Frame:
        """Return a screenshot, retrying a black one. Raise ScreenHidden if the screen is locked or secure."""
        deadline = None
        while True:
            image, error_output = self._wake_and_capture()
            if image is not None and _has_content(image):
                self.latest_image = image
                return self.create_frame(image)
            secure_keyboard_future = self._background_tasks.submit(self._system_state.has_secure_keyboard)
            has_secure_window = self._system_state.has_secure_window()
            if secure_keyboard_future.result():
                raise ScreenHidden(_SECURE_KEYBOARD_MESSAGE)
            if has_secure_window:
                raise ScreenHidden(_SECURE_WINDOW_MESSAGE)
            if image is not None and not _is_black(image):
                return self.create_frame(image)
            if (fallback_image := self._search_displays()) is not None:
                return self.create_frame(fallback_image)
            if deadline is None:
                deadline = time.monotonic() + min(_BLACK_FRAME_TIMEOUT, self._connection.timeout)
            elif time.monotonic() > deadline:
                break
            time.sleep(0.1)
        if image is not None and has_secure_window is False:
            return self.create_frame(image)
        if error_output and not _SECURE_CAPTURE_ERROR.search(error_output):
            raise DeviceError(f"The phone returned no screenshot. `screencap` printed: {error_output}")
        raise ScreenHidden(f"{_SECURE_WINDOW_MESSAGE} If it happens only in password fields, {_SECURE_KEYBOARD_ADVICE}")

    def capture_visible_image(self) -> NDArray[np.uint8] | None:
        """Return a screenshot without waking the phone, or None if it is black or refused."""
        display_id = (len(self._display_ids) > 1 and self._get_active_display()) or self._display_id
        image, _ = self._capture_display(display_id)
        return self.create_frame(image).image if image is not None and _has_content(image) else None

    def release_image(self) -> None:
        self.latest_image = None

    def _wake_and_capture(self) -> _CaptureResult:
        """Capture while the power state and the active display are queried, and capture again if either was wrong."""
        display_id = self._display_id
        blocker_future = self._background_tasks.submit(self._system_state.get_input_blocker)
        display_future = self._background_tasks.submit(self._get_active_display) if len(self._display_ids) > 1 else None
        result = self._capture_display(display_id)
        if display_future and (active_display_id := display_future.result()):
            self._display_id = active_display_id
        if blocker_future.result():
            self._system_state.wake_screen()
        elif display_id == self._display_id:
            return result
        return self._capture_display(self._display_id)

    def _capture_display(self, display_id: str | None) -> _CaptureResult:
        try:
            return self._screencap.capture_image(display_id), ""
        except ScreencapError as error:
            return None, str(error)

    def _get_active_display(self) -> str | None:
        """Return the ID of the display that receives input, or None if unknown. Folding the phone changes it."""
        output = self._connection.run_query("dumpsys display")
        match = re.search(r"isActive=true, displayId=0, uniqueId='local:(\d+)'", output) or re.search(
            r'DisplayDeviceInfo\{.*uniqueId="local:(\d+)".*\bstate ON\b', output
        )
        return match[1] if match and match[1] in self._display_ids else None

    def _search_displays(self) -> NDArray[np.uint8] | None:
        """If the phone reports no active display, select the first that is not black, and return its image."""
        if len(self._display_ids) < 2 or self._get_active_display():
            return None
        for display_id in self._display_ids:
            image, _ = self._capture_display(display_id)
            if image is not None and not _is_black(image):
                self._display_id = display_id
                return image
        return None

    def create_frame(self, image: NDArray[np.uint8]) -> Frame:
        """Pair `image` with the input space from `wm size`, which ignores rotation and may differ from the image."""
        previous_shape, query_time = self._last_size_check
        if previous_shape not in (None, image.shape):
            self._refresh_size()
            query_time = time.monotonic()
        elif time.monotonic() - query_time > _SIZE_REFRESH_INTERVAL:
            self._background_tasks.submit(self._refresh_size)
            query_time = time.monotonic()
        self._last_size_check = (image.shape, query_time)
        height, width = image.shape[:2]
        # `wm size` prints the override size, if there is one, after the physical size.
        sizes = re.findall(r"size: (\d+)x(\d+)", self._wm_size_output) or [(width, height)]
        short_side, long_side = sorted(map(int, sizes[-1]))
        return Frame(image, Space(long_side, short_side) if width > height else Space(short_side, long_side))

    def _refresh_size(self) -> None:
        self._wm_size_output = self._connection.run_query("wm size")


def _has_content(image: NDArray[np.uint8]) -> bool:
    # Some phones still draw the system bars over a secure window, so the top and bottom are excluded.
    return not _is_black(image[len(image) // 12 : -len(image) // 12])


def _is_black(image: NDArray[np.uint8]) -> bool:
    return not image[::32, ::32].any() and not image.any()
