"""Decides when the screen has stopped changing and has finished loading."""

import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import Future

from controller.concurrency import wait_for_result
from controller.device import Frame
from mobile_agent.observation.frame_reader import FrameReader
from mobile_agent.observation.models import Observation, TimestampedFrame
from mobile_agent.observation.motion import MotionTracker
from perception.diff import find_changed_regions, is_blank

# Timeouts in seconds. Each wait ends as soon as the screen allows.
CHANGE_TIMEOUT = 1.0  # for an app to start responding to an input
MOTION_TIMEOUT = 2.0  # for a transition to end; longer motion is a video or a timer
LOAD_TIMEOUT = 4.0  # for a blank or loading page to show content
PARTIAL_LOAD_TIMEOUT = 2.5  # for a half-empty page to complete, in an app that has rendered one late before
# Two frames that are closer together than this could match in the middle of a slow animation.
MIN_STABLE_DURATION = 0.09
_LOADING_TEXT = re.compile(r"(loading|please wait|正在加载|加载中|请稍[候后等])\W*", re.IGNORECASE)

_logger = logging.getLogger(__name__)


class StabilityDetector:
    def __init__(self, frame_reader: FrameReader, motion: MotionTracker, check_cancelled: Callable[[], None]) -> None:
        self._frame_reader = frame_reader
        self._motion = motion
        self._check_cancelled = check_cancelled
        self._late_rendering_apps: set[str] = set()

    def wait_for_stable_screen(
        self,
        start_parsing: Callable[[Frame], Future[Observation]],
        baseline: Observation | None,
        change_timeout: float,
    ) -> Observation:
        """Capture until two consecutive frames match, ignoring animated regions, and return the parsed frame.

        If the frame equals `baseline`, keep capturing for up to `change_timeout` seconds.
        """
        self._frame_reader.restart(after_action=baseline is not None)
        start_time = last_stable_time = time.monotonic()
        candidate = self._frame_reader.read_frame()
        # Parsing overlaps the frame that may confirm the candidate. Parsing one in motion would delay the next, and
        # the first screenshot after an action usually is.
        is_moving = baseline is not None if candidate.is_moving is None else candidate.is_moving
        parsing = None if is_moving else start_parsing(candidate.frame)
        while True:
            equals_baseline = baseline is not None and not self._motion.find_changes(baseline.frame, candidate.frame)
            current = self._frame_reader.read_frame()
            regions = find_changed_regions(candidate.frame.image, current.frame.image)
            elapsed = current.timestamp - start_time
            is_match = not self._motion.exclude_animations(regions)
            is_confirmed = is_match and current.timestamp - candidate.timestamp >= MIN_STABLE_DURATION
            if is_confirmed or current.timestamp - last_stable_time > MOTION_TIMEOUT:
                last_stable_time = current.timestamp
                if elapsed >= change_timeout or not equals_baseline:
                    parsing = parsing or start_parsing(candidate.frame)
                    observation = wait_for_result(parsing, self._check_cancelled)
                    is_ready = equals_baseline or elapsed > LOAD_TIMEOUT or not self._is_loading(observation, elapsed)
                    if is_ready and not (elapsed < MOTION_TIMEOUT and self._has_changed_since(current)):
                        _logger.debug("Screen stable after %.2f s (equals_baseline=%s)", elapsed, equals_baseline)
                        return observation
            if regions:
                if parsing:
                    parsing.cancel()
                candidate, parsing = current, None
            if parsing is None and not current.is_moving:
                parsing = start_parsing(candidate.frame)

    def record_late_change(self, observation: Observation, later_frame: Frame) -> None:
        """If `observation` was accepted while half rendered, wait longer for that app's pages from now on."""
        if is_half_empty(observation.frame) and not is_half_empty(later_frame):
            self._late_rendering_apps.add(observation.state.app)

    def _has_changed_since(self, frame: TimestampedFrame) -> bool:
        """A stream shows at no cost whether the screen changed again while it was being parsed."""
        if frame.is_moving is None:
            return False
        current = self._frame_reader.read_current_frame(frame, fresh=False)
        return bool(self._motion.find_changes(frame.frame, current.frame))

    def _is_loading(self, observation: Observation, elapsed: float) -> bool:
        if observation.state.keyboard:
            return False
        may_render_late = observation.state.app in self._late_rendering_apps and elapsed < PARTIAL_LOAD_TIMEOUT
        if (may_render_late and is_half_empty(observation.frame)) or is_blank(observation.frame.image):
            return True
        return any(_LOADING_TEXT.fullmatch(element.text) for element in observation.screen.elements)


def is_half_empty(frame: Frame) -> bool:
    """Return whether the lower half of `frame` is blank, apart from the navigation bar."""
    height = len(frame.image)
    return is_blank(frame.image[height // 2 : height - height // 24])
