"""Finds what a flow step needs: on the current screen, by waiting, or by scrolling."""

import time
from collections.abc import Callable
from contextlib import suppress

from controller.actions import Direction
from mobile_agent.execution.scroll_search import search_by_scrolling
from mobile_agent.flows.replay import timeouts
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.flow_screen import FlowScreen
from mobile_agent.flows.syntax.commands import OPPOSITE_DIRECTIONS
from mobile_agent.flows.syntax.hints import Hints
from mobile_agent.observation.models import Observation
from perception.screen import Point

# Returns what the step needs from an observation, or raises StepMismatchError.
type Probe[T] = Callable[[Observation], T]

MAX_SCROLLS = 30


class ElementSearch:
    def __init__(self, flow_screen: FlowScreen, dismiss_popup: Callable[[], bool], *, supports_scroll: bool) -> None:
        """`dismiss_popup` retries skipped optional steps, and returns whether one of them ran."""
        self._flow_screen = flow_screen
        self._dismiss_popup = dismiss_popup
        self._supports_scroll = supports_scroll

    def probe_current_screen[T](self, probe: Probe[T], *, may_wait_for_tree: bool = True) -> T:
        """Apply `probe` to the current screen. The UI tree is awaited only if the probe fails without it."""
        observation = self._flow_screen.merge_ui_tree(timeout=0)
        try:
            return probe(observation)
        except StepMismatchError:
            if observation.screen.tree or not may_wait_for_tree:
                raise
        return probe(self._flow_screen.merge_ui_tree(timeout=None))

    def wait_for_match[T](self, probe: Probe[T], timeout: float) -> T:
        deadline = time.monotonic() + timeout
        while True:
            is_last_attempt = time.monotonic() >= deadline
            try:
                return self.probe_current_screen(probe)
            except StepMismatchError:
                if self._dismiss_popup():
                    continue
                if is_last_attempt:
                    raise
            self._flow_screen.wait_for_change(min(deadline - time.monotonic(), 1))

    def find_on_page[T](self, probe: Probe[T], hints: Hints, *, after_launch: bool = False) -> T:
        """Apply `probe` here and then along the whole list, first in the direction and the area that `hints` name."""
        deadline = time.monotonic() + (timeouts.LAUNCH_TIMEOUT if after_launch else timeouts.TARGET_TIMEOUT)
        with suppress(StepMismatchError):
            return self._search_list(probe, hints)
        searched_observation = self._flow_screen.observation
        try:
            return self.wait_for_match(probe, deadline - time.monotonic())
        except StepMismatchError:
            if not self._flow_screen.has_changed_since(searched_observation):
                raise
        # The page loaded after the first search, so its list has not been searched.
        return self._search_list(probe, hints)

    def _search_list[T](self, probe: Probe[T], hints: Hints) -> T:
        # A label may be visible behind a pop-up, which would receive the tap.
        if self._flow_screen.screen.overlay:
            self._dismiss_popup()
        try:
            return self.probe_current_screen(probe, may_wait_for_tree=hints.scroll is None)
        except StepMismatchError as error:
            if self._dismiss_popup():
                return self._search_list(probe, hints)
            if not (error.is_absent and self._can_scroll()):
                raise
        direction, area = hints.scroll or "down", self._flow_screen.get_saved_scroll_area(hints)
        matches, forward_count = self._search_in_direction(probe, direction, area, MAX_SCROLLS)
        if matches:
            return matches[0]
        opposite = OPPOSITE_DIRECTIONS[direction]
        matches, backward_count = self._search_in_direction(probe, opposite, area, MAX_SCROLLS + forward_count)
        if matches:
            return matches[0]
        # Restore the approximate scroll position for the agents or the next step.
        self._flow_screen.scroll_content(direction, "Scroll back", backward_count - forward_count, area)
        return self.probe_current_screen(probe)

    def _search_in_direction[T](
        self, probe: Probe[T], direction: Direction, area: Point | None, max_scrolls: int
    ) -> tuple[list[T], int]:
        """Return the probe's result in a list that is empty if it never matched, and the number of scrolls."""
        matches: list[T] = []

        def is_target_visible(is_at_end: bool) -> bool:
            with suppress(StepMismatchError):
                matches.append(self.probe_current_screen(probe, may_wait_for_tree=is_at_end))
            return bool(matches)

        def scroll_once() -> bool:
            return self._flow_screen.scroll_content(direction, "Look for the next step's target", area=area)

        return matches, search_by_scrolling(scroll_once, is_target_visible, max_scrolls).scroll_count

    def _can_scroll(self) -> bool:
        screen = self._flow_screen.screen
        # A swipe over a small dialog would end outside it, and could dismiss it.
        return self._supports_scroll and (screen.overlay is None or screen.overlay.height > screen.size[1] / 2)
