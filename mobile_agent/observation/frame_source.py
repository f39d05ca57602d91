"""The interface of a source of frames: screenshots that are polled, or a video stream."""

from concurrent.futures import Future
from typing import Any, Protocol

from mobile_agent.observation.models import TimestampedFrame


class FrameSource(Protocol):
    def restart(self, *, after_action: bool = False) -> None:
        """Make later frames show the screen from now on. `after_action` means that an input has just been sent."""

    def get_next_frame(self, *, is_urgent: bool, until: Future[Any] | None = None) -> TimestampedFrame | None:
        """Return the next frame in time order, or None once `until` is done. `is_urgent` raises the frame rate."""

    def get_newer_frame(self, latest: TimestampedFrame, *, fresh: bool) -> TimestampedFrame | None:
        """Return the current frame, or None if `latest` is recent enough. With `fresh`, the device must answer now."""
