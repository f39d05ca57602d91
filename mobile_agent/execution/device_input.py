"""Sends inputs to the device, each after the gate has classified it. No other module calls `Device.perform`."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from controller.actions import Action, Scroll
from controller.device import Device
from mobile_agent.execution.scroll_search import ScrollSearchResult, search_by_scrolling
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.observation.stability import CHANGE_TIMEOUT
from perception.screen import Screen


class InputSender:
    def __init__(
        self,
        device: Device,
        observer: ScreenObserver,
        authorize_input: Callable[[Action, Observation], None],
        check_cancelled: Callable[[], None],
        track_input: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._device = device
        self._observer = observer
        self._authorize_input = authorize_input
        self._check_cancelled = check_cancelled
        self._track_input = track_input
        self.last_input_time = 0.0  # time.monotonic() at the end of the last input

    def send_input(self, action: Action, observation: Observation) -> None:
        self._authorize_input(action, observation)
        self._check_cancelled()
        self._observer.reset_motion_history()
        with self._track_input():
            self._device.perform(action, observation.frame)
        self.last_input_time = time.monotonic()

    def send_input_and_observe(self, action: Action, observation: Observation) -> Observation:
        self.send_input(action, observation)
        # A list has already moved when the scroll gesture ends, so there is no delayed response to wait for.
        return self._observer.wait_for_stable_screen(observation, 0 if isinstance(action, Scroll) else CHANGE_TIMEOUT)

    def scroll_until(
        self, predicate: Callable[[Screen], bool], action: Scroll, observation: Observation, max_scrolls: int
    ) -> tuple[ScrollSearchResult, Observation]:
        """Repeat `action` until the screen satisfies `predicate`. Return the outcome and the last observation."""

        def scroll_once() -> bool:
            nonlocal observation
            before, observation = observation, self.send_input_and_observe(action, observation)
            return bool(self._observer.find_changes(before, observation.frame))

        if predicate(observation.screen):
            return ScrollSearchResult(True, 0), observation
        result = search_by_scrolling(scroll_once, lambda _: predicate(observation.screen), max_scrolls)
        return result, observation
