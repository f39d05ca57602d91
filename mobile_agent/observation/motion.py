"""Tracks what changed since the last action, so that a video or a timer is not mistaken for a page change."""

from collections import deque
from itertools import takewhile

from controller.device import Frame
from mobile_agent.observation.models import TimestampedFrame
from perception.diff import find_changed_regions
from perception.geometry import intersect_boxes
from perception.screen import Box

MAX_CHANGED_FRAME_COUNT = 5
_MIN_ANIMATION_DURATION = 1.2  # seconds; longer than any page transition
_MAX_TICK_INTERVAL = 2.5


class MotionTracker:
    def __init__(self) -> None:
        self.latest_frame: TimestampedFrame | None = None
        self.changed_frames: deque[TimestampedFrame] = deque(maxlen=MAX_CHANGED_FRAME_COUNT)
        self._history: deque[tuple[float, list[Box]]] = deque(maxlen=40)  # each frame's timestamp and changed regions

    def add_frame(self, current: TimestampedFrame) -> None:
        previous = self.latest_frame
        regions = find_changed_regions(previous.frame.image, current.frame.image) if previous else []
        self._history.append((current.timestamp, regions))
        # A message is legible only after it has faded in, and the end of a transition resembles a small change.
        if not current.is_moving and (regions or (previous and previous.is_moving)):
            self.changed_frames.append(current)
        self.latest_frame = current

    def reset_history(self) -> None:
        """Call this before each input: motion that an input starts is its effect, even if it resembles the last."""
        self._history.clear()
        self.changed_frames.clear()

    def release_frames(self) -> None:
        self.reset_history()
        self.latest_frame = None

    def find_changes(self, before: Frame, after: Frame) -> list[Box]:
        """Return the regions in which the frames differ, excluding animations."""
        return self.exclude_animations(find_changed_regions(before.image, after.image))

    def exclude_animations(self, regions: list[Box]) -> list[Box]:
        return [region for region in regions if not self._is_animated(region)]

    def _is_animated(self, region: Box) -> bool:
        if self.latest_frame is None:
            return False
        newest_first = [
            (timestamp, any(4 * box.area > region.area and intersect_boxes(region, box).area > 0 for box in boxes))
            for timestamp, boxes in reversed(self._history)
        ]
        # A timer is small and changes periodically. A video is large and changes in every frame.
        if region.area < self.latest_frame.frame.image[..., 0].size / 50:
            timestamps = [timestamp for timestamp, has_changed in newest_first if has_changed]
        else:
            timestamps = [timestamp for timestamp, _ in takewhile(lambda entry: entry[1], newest_first)]
        is_ongoing = len(timestamps) >= 3 and self.latest_frame.timestamp - timestamps[1] < _MAX_TICK_INTERVAL
        return is_ongoing and timestamps[0] - timestamps[-1] > _MIN_ANIMATION_DURATION
