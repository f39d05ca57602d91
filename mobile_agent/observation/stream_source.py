"""Samples frames from a device's video stream, and polls for screenshots whenever the stream is not active."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from controller.capabilities import FrameStream, StreamedFrame
from mobile_agent.observation.frame_source import FrameSource
from mobile_agent.observation.models import TimestampedFrame

# Seconds between two samples. Each sample of a new picture costs a conversion and a query to the device.
SAMPLE_INTERVAL, IDLE_SAMPLE_INTERVAL = 0.1, 0.25
# Most transitions are over by then, and sampling their frames would only take time from the last one.
TRANSITION_TIMEOUT = 0.5
# An animation has probably ended when this many of its frame intervals have passed in silence.
QUIET_FRAME_COUNT = 1.3
# The bounds of that interval. A longer gap precedes a repeat of the last picture, which phones send every 0.1 s.
MIN_FRAME_INTERVAL, MAX_FRAME_INTERVAL = 0.02, 0.075
# A still screen and a dead stream are both silent. After an input, silence is trusted only after a liveness check.
RESPONSE_TIMEOUT = 0.5
_WAIT_INTERVAL = 0.005  # bounds the delay in noticing silence, or that `until` is done


class StreamFrameSource:
    def __init__(self, stream: FrameStream, fallback: FrameSource, check_cancelled: Callable[[], None]) -> None:
        self._stream = stream
        self._fallback = fallback
        self._check_cancelled = check_cancelled
        self._sampled_sequence = 0
        self._sample_time = 0.0
        self._input_time = 0.0  # 0 if the last restart followed no input
        self._latest_arrival = (0, 0.0)  # the sequence number and the timestamp of a picture
        self._frame_intervals = deque([0.05], maxlen=9)

    def restart(self, *, after_action: bool = False) -> None:
        self._fallback.restart(after_action=after_action)
        self._sample_time = self._input_time = time.monotonic() if after_action else 0

    def get_next_frame(self, *, is_urgent: bool, until: Future[Any] | None = None) -> TimestampedFrame | None:
        """Return a sample when a change has come to rest, and otherwise once in each sample interval."""
        sample_interval = SAMPLE_INTERVAL if is_urgent else IDLE_SAMPLE_INTERVAL
        while picture := self._stream.wait_for_frame(0, 0):
            self._check_cancelled()
            if until and until.done():
                return None
            self._measure_frame_interval(picture)
            if self._has_answered_input(picture):
                now = time.monotonic()
                is_at_rest = now - picture.timestamp >= QUIET_FRAME_COUNT * statistics.median(self._frame_intervals)
                has_come_to_rest = is_urgent and is_at_rest and picture.sequence != self._sampled_sequence
                is_in_transition = not is_at_rest and now - self._input_time < TRANSITION_TIMEOUT
                if has_come_to_rest or (now - self._sample_time >= sample_interval and not is_in_transition):
                    return self._sample_picture(picture, is_moving=is_urgent and not is_at_rest)
            self._stream.wait_for_frame(picture.sequence, _WAIT_INTERVAL)
        return self._fallback.get_next_frame(is_urgent=is_urgent, until=until)

    def get_newer_frame(self, latest: TimestampedFrame, *, fresh: bool) -> TimestampedFrame | None:
        if fresh and self._stream.is_active:
            self._stream.check_liveness()
        if picture := self._stream.wait_for_frame(0, 0):
            return self._sample_picture(picture, is_moving=False)
        return self._fallback.get_newer_frame(latest, fresh=fresh)

    def _measure_frame_interval(self, picture: StreamedFrame) -> None:
        (sequence, timestamp), self._latest_arrival = self._latest_arrival, (picture.sequence, picture.timestamp)
        if picture.sequence == sequence + 1 and (interval := picture.timestamp - timestamp) < MAX_FRAME_INTERVAL:
            self._frame_intervals.append(max(interval, MIN_FRAME_INTERVAL))

    def _has_answered_input(self, picture: StreamedFrame) -> bool:
        """Return whether `picture` may be used. A liveness check delivers a new picture, or deactivates the stream."""
        if picture.timestamp <= self._input_time and time.monotonic() - self._input_time > RESPONSE_TIMEOUT:
            self._stream.check_liveness()
        return picture.timestamp > self._input_time

    def _sample_picture(self, picture: StreamedFrame, *, is_moving: bool) -> TimestampedFrame:
        # This discards screenshots that were requested before the stream became active, and are older than `picture`.
        self._fallback.restart(after_action=True)
        self._sample_time = time.monotonic()
        if not is_moving:
            self._sampled_sequence = picture.sequence
        return TimestampedFrame(picture.frame, self._sample_time, is_moving)
