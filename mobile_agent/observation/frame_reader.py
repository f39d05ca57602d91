"""Reads frames from the source, reports each to the motion tracker, and handles a locked or secure screen."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from controller.errors import ScreenHidden
from mobile_agent.observation.frame_source import FrameSource
from mobile_agent.observation.models import TimestampedFrame
from mobile_agent.observation.motion import MotionTracker


class FrameReader:
    def __init__(self, source: FrameSource, motion: MotionTracker, on_hidden: Callable[[str], None]) -> None:
        """`on_hidden` receives the reason why the screen is hidden, and returns when the user has resolved it."""
        self._source = source
        self._motion = motion
        self._on_hidden = on_hidden

    def restart(self, *, after_action: bool = False) -> None:
        self._source.restart(after_action=after_action)

    def read_frame(self, *, is_urgent: bool = True) -> TimestampedFrame:
        frame = self._read(lambda: self._source.get_next_frame(is_urgent=is_urgent))
        assert frame is not None
        return frame

    def read_until_done(self, future: Future[Any]) -> None:
        while self._read(lambda: self._source.get_next_frame(is_urgent=False, until=future)):
            pass

    def read_current_frame(self, latest: TimestampedFrame, *, fresh: bool) -> TimestampedFrame:
        """Return `latest` if it is recent, or else a newer frame. With `fresh`, the device must answer now."""
        return self._read(lambda: self._source.get_newer_frame(latest, fresh=fresh)) or latest

    def _read(self, get_frame: Callable[[], TimestampedFrame | None]) -> TimestampedFrame | None:
        while True:
            try:
                frame = get_frame()
            except ScreenHidden as error:
                self._on_hidden(str(error))
                self._source.restart()
                continue
            if frame:
                self._motion.add_frame(frame)
            return frame
