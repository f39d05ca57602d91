"""The interface through which the rest of a run observes the screen."""

import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace

from controller.device import Frame
from mobile_agent.observation.frame_parser import FrameParser
from mobile_agent.observation.frame_reader import FrameReader
from mobile_agent.observation.models import Observation
from mobile_agent.observation.motion import MAX_CHANGED_FRAME_COUNT, MotionTracker
from mobile_agent.observation.stability import CHANGE_TIMEOUT, StabilityDetector
from mobile_agent.observation.tree_fetcher import TreeFetcher
from perception.diff import find_changed_regions
from perception.geometry import intersects_any
from perception.screen import Box, MaskedScreen

_MAX_TRANSIENT_AREA = 1 / 8  # of the screen
# Loading the models is mostly imports, which hold the interpreter lock and would delay the first request.
_REQUEST_PREPARATION_SECONDS = 0.15
_DIGITS = re.compile(r"[\d\s]")


class ScreenObserver:
    """Keeps the current observation, so that an unchanged screen is parsed only once."""

    def __init__(
        self,
        frame_reader: FrameReader,
        motion: MotionTracker,
        stability: StabilityDetector,
        parser: FrameParser,
        tree_fetcher: TreeFetcher,
        *,
        has_secrets: bool,
    ) -> None:
        self._frame_reader = frame_reader
        self._motion = motion
        self._stability = stability
        self._parser = parser
        self._tree_fetcher = tree_fetcher
        self._has_secrets = has_secrets
        self._current: Observation | None = None

    @property
    def current_observation(self) -> Observation | None:
        return self._current

    def wait_for_stable_screen(
        self, baseline: Observation | None = None, change_timeout: float = CHANGE_TIMEOUT
    ) -> Observation:
        """Return the screen once it is stable. If it equals `baseline`, allow `change_timeout` seconds for a change."""
        self._parser.start_model_loading()
        self._tree_fetcher.discard_pending_request()
        self._current = self._stability.wait_for_stable_screen(
            lambda frame: self._parser.start_parsing(frame, self._current), baseline, change_timeout
        )
        return self._current

    def get_latest_observation(self, *, fresh: bool = False) -> Observation:
        """Return the newest frame, stable or not. With `fresh`, return one whose capture starts now."""
        latest = self._motion.latest_frame
        if self._current is None or latest is None:
            return self.wait_for_stable_screen()
        latest = self._frame_reader.read_current_frame(latest, fresh=fresh)
        if find_changed_regions(self._current.frame.image, latest.frame.image):
            self._stability.record_late_change(self._current, latest.frame)
            self._current = self._parser.parse_frame(latest.frame)
        return self._current

    def capture_without_ocr(self) -> Observation:
        """Return a frame with no elements, which is enough to open an app while the OCR models load."""
        if self._has_secrets:  # a secret cannot be masked in a frame that was not parsed
            return self.wait_for_stable_screen()
        self._parser.start_model_loading()
        return self._capture_unparsed()

    def capture_while_ocr_loads(self, is_eligible_app: Callable[[str], bool]) -> Observation | None:
        """Return a frame with no elements if the OCR models are not loaded yet and the app in front is eligible."""
        is_useful = self._parser.is_loading_ocr and not self._has_secrets
        if is_useful and is_eligible_app(self._parser.get_device_state().app):
            observation = self._capture_unparsed()
            self._parser.warm_up_models(observation.frame, _REQUEST_PREPARATION_SECONDS)
            return observation
        return None

    def capture_with_fresh_tree(self) -> Observation:
        """Capture a frame and wait for a new UI tree, because the focus can move while no pixel changes."""
        observation = self._parser.request_fresh_tree(self.get_latest_observation(fresh=True))
        return self.merge_ui_tree(observation, timeout=None)

    def capture_until_done[T](self, future: Future[T]) -> T:
        """Keep capturing frames until `future` is done, and return its result."""
        self._frame_reader.read_until_done(future)
        return future.result()

    def merge_ui_tree(self, observation: Observation, timeout: float | None = 0) -> Observation:
        """Return `observation` with its UI tree merged in, if the tree arrives within `timeout` seconds.

        None waits until the dump ends. Any other timeout is skipped after a failed dump, because dumps keep failing
        while a video plays.
        """
        merged = self._parser.merge_ui_tree(observation, timeout)
        if observation is self._current and merged.tree and merged.tree.done():
            self._current = merged
        return merged

    def prefetch_ui_tree(self) -> Future[str | None] | None:
        """Start a slow dump before an action. The caller must verify which screen it shows, which requires OCR."""
        return self._parser.prefetch_ui_tree()

    def is_unreadable(self, observation: Observation) -> bool:
        return not (observation.screen.text or self._parser.has_ocr)

    def find_changes(self, observation: Observation, frame: Frame) -> list[Box]:
        """Return the regions in which `frame` differs from `observation`, excluding animations."""
        return self._motion.find_changes(observation.frame, frame)

    def find_moving_regions(self, observation: Observation) -> list[Box]:
        """Return the regions in which the newest frame differs from `observation`, including animations."""
        latest = self._motion.latest_frame
        return find_changed_regions(observation.frame.image, latest.frame.image) if latest else []

    def find_transient_screen(self, before: Observation, after: Observation) -> MaskedScreen | None:
        """Return a screen since the last input that showed something small, such as a toast, that `after` lacks."""
        for frame, _, _ in tuple(self._motion.changed_frames):
            is_small_change = _is_small_change(find_changed_regions(frame.image, after.frame.image), frame)
            if is_small_change and find_changed_regions(frame.image, before.frame.image):
                return self._parse_masked_screen(frame, after)
        return None

    def find_later_message(self, observation: Observation, since: float) -> list[str]:
        """Return the lines of a toast or a similar message that appeared over `observation` after the time `since`."""
        frames = [entry.frame for entry in self._motion.changed_frames if entry.timestamp > since]
        if len(frames) == MAX_CHANGED_FRAME_COUNT:
            return []  # a message appears and disappears once, so this is an animation
        for frame in reversed(frames):
            if _is_small_change(regions := find_changed_regions(observation.frame.image, frame.image), frame):
                # A line that differs only in its digits is a clock or a counter.
                known_texts = {"", *(_DIGITS.sub("", element.text) for element in observation.masked_screen.elements)}
                return [
                    element.text
                    for element in self._parse_masked_screen(frame, observation).elements
                    if element.kind == "text"
                    and intersects_any(element.box, regions)
                    and _DIGITS.sub("", element.text) not in known_texts
                ]
        return []

    def reset_motion_history(self) -> None:
        self._motion.reset_history()

    def set_tree_policy(self, *, skip_slow_tree: bool) -> None:
        self._parser.set_tree_policy(skip_slow_tree=skip_slow_tree)

    def release_frames(self) -> None:
        """Drop all frames now: each takes megabytes, and a finished run may not be garbage-collected for long."""
        self._frame_reader.restart()
        self._motion.release_frames()
        self._current = None

    def _capture_unparsed(self) -> Observation:
        return self._parser.create_unparsed_observation(self._frame_reader.read_frame(is_urgent=False).frame)

    def _parse_masked_screen(self, frame: Frame, observation: Observation) -> MaskedScreen:
        """Parse `frame`, which shows the same app as `observation`, without a UI tree."""
        screen = self._parser.parse_screen(frame, observation.state, None)
        return replace(observation, frame=frame, screen=screen).masked_screen


def _is_small_change(regions: list[Box], frame: Frame) -> bool:
    return 0 < sum(box.area for box in regions) < _MAX_TRANSIENT_AREA * frame.image[..., 0].size
