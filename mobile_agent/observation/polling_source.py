"""Polls the device for frames. Captures overlap, so frames arrive faster than one capture takes."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from controller.concurrency import TaskScope
from controller.device import Frame
from mobile_agent.observation.models import TimestampedFrame

MAX_CONCURRENT_CAPTURES = 3
MIN_CAPTURE_INTERVAL = 0.1
IDLE_CAPTURE_INTERVAL = 0.3
_CANCELLATION_CHECK_INTERVAL = 0.1
_MAX_PREFETCH_AGE = 1.0


class PollingFrameSource:
    def __init__(
        self,
        capture: Callable[[], Frame],
        transition_duration: float,
        scope: TaskScope,
        check_cancelled: Callable[[], None],
    ) -> None:
        self._capture = capture
        self._transition_duration = transition_duration
        self._scope = scope
        self._check_cancelled = check_cancelled
        self._pending_captures: deque[tuple[float, Future[Frame]]] = deque()
        self._last_start_time = 0.0
        self._is_prefetching = False
        self._durations: deque[float] = deque(maxlen=8)
        self._overlapped_durations: deque[float] = deque(maxlen=5)  # of captures that started during another

    @property
    def _capture_duration(self) -> float:
        return min(self._durations, default=0.0)

    def prefetch_frame(self) -> None:
        """Start the first capture of a run, so that it overlaps the rest of the start-up."""
        self._start_capture()
        self._is_prefetching = True

    def restart(self, *, after_action: bool = False) -> None:
        """Discard pending captures. With `after_action`, delay the next one until the app can have responded."""
        is_prefetching, self._is_prefetching = self._is_prefetching, False
        if is_prefetching and not after_action and time.monotonic() - self._last_start_time < _MAX_PREFETCH_AGE:
            return
        self._pending_captures.clear()
        interval = self._get_capture_interval(is_urgent=True)
        # If captures are serialized, one that starts before the transition ends delays the next two.
        delay = self._transition_duration if self._are_captures_serialized() else interval / 2
        self._last_start_time = time.monotonic() - interval + delay if after_action else 0

    def get_next_frame(self, *, is_urgent: bool, until: Future[Any] | None = None) -> TimestampedFrame | None:
        """Return the next frame in capture order, or None once `until` is done. `is_urgent` overlaps captures."""
        pending, self._is_prefetching = self._pending_captures, False
        while not (pending and pending[0][1].done()):
            self._check_cancelled()
            if until and until.done():
                return None
            delay = _CANCELLATION_CHECK_INTERVAL
            max_pending = MAX_CONCURRENT_CAPTURES if is_urgent and not self._are_captures_serialized() else 1
            if len(pending) < max_pending:
                delay = min(delay, self._last_start_time + self._get_capture_interval(is_urgent) - time.monotonic())
            if delay <= 0:
                self._start_capture()
            elif futures := [future for future in (pending and pending[0][1], until) if future]:
                wait(futures, delay, FIRST_COMPLETED)
            else:
                time.sleep(delay)
        timestamp, capture = pending.popleft()
        return TimestampedFrame(capture.result(), timestamp)

    def get_newer_frame(self, latest: TimestampedFrame, *, fresh: bool) -> TimestampedFrame | None:
        """Capture again if `fresh` is set, or if `latest` is older than continuous capturing would explain."""
        if not fresh and time.monotonic() - latest.timestamp <= 2 * self._capture_duration + 0.5:
            return None
        self.restart()
        return self.get_next_frame(is_urgent=False)

    def _start_capture(self) -> None:
        self._last_start_time = time.monotonic()
        capture = self._scope.submit(self._capture_and_measure, is_overlapped=bool(self._pending_captures))
        self._pending_captures.append((self._last_start_time, capture))

    def _are_captures_serialized(self) -> bool:
        """Return whether the device or its connection makes overlapping captures wait for one another."""
        threshold = max(1.5 * self._capture_duration, self._capture_duration + 0.2)
        durations = self._overlapped_durations.copy()
        return len(durations) >= 3 and statistics.median(durations) > threshold

    def _get_capture_interval(self, is_urgent: bool) -> float:
        if not is_urgent:
            return IDLE_CAPTURE_INTERVAL
        return max(self._capture_duration / MAX_CONCURRENT_CAPTURES, MIN_CAPTURE_INTERVAL)

    def _capture_and_measure(self, *, is_overlapped: bool) -> Frame:
        start_time = time.monotonic()
        frame = self._capture()
        duration = time.monotonic() - start_time
        self._durations.append(duration)
        if is_overlapped:
            self._overlapped_durations.append(duration)
        return frame
