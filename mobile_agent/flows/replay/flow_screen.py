"""The current screen of a flow. Every action and record of a flow goes through it, which keeps it up to date."""

import time
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

from controller.actions import Action, Direction, OpenApp, Scroll
from mobile_agent.errors import StaleScreenError
from mobile_agent.execution.effect import NO_CHANGE_MESSAGE, ActionResult, has_no_effect
from mobile_agent.execution.step_recorder import StepRecorder
from mobile_agent.flows.replay.record_actions import get_last_action_name
from mobile_agent.flows.replay.tree_prefetch import is_tree_current
from mobile_agent.flows.syntax.hints import Hints
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.observation.stability import LOAD_TIMEOUT, is_half_empty
from mobile_agent.records.models import StepContext
from mobile_agent.records.recorder import RunRecorder
from mobile_agent.runtime.session import Session
from mobile_agent.safety.duplicate_actions import SEND_EFFECT_TIMEOUT
from mobile_agent.safety.typed_texts import TypedTextTracker
from perception.screen import Element, Point, Screen


class _PrefetchedTree(NamedTuple):
    request: Future[str | None]
    result: ActionResult
    has_ended_early: bool  # the dump ended before `result.after` was known to be stable


class FlowScreen:
    def __init__(
        self,
        observation: Observation,
        session: Session,
        observer: ScreenObserver,
        recorder: RunRecorder,
        step_recorder: StepRecorder,
        typed_texts: TypedTextTracker,
    ) -> None:
        self._observation = observation
        self._session = session
        self._observer = observer
        self._recorder = recorder
        self._step_recorder = step_recorder
        self._typed_texts = typed_texts
        self._prefetched_tree: _PrefetchedTree | None = None
        self.is_tree_needed_next = False  # the step after the current one will wait for the UI tree

    @property
    def observation(self) -> Observation:
        return self._observation

    @property
    def screen(self) -> Screen:
        return self._observation.screen

    def find_typed_elements(self) -> list[Element]:
        return self._typed_texts.find_typed_elements(self._observation)

    def observe_screen(self) -> None:
        self._observation = self._session.observe_screen()

    def use_latest_observation(self) -> None:
        self._observation = self._observer.get_latest_observation()

    def refresh_screen(self) -> None:
        """Observe the screen again if it has changed since the last step."""
        if self._observer.find_changes(self._observation, self._observer.get_latest_observation().frame):
            self.observe_screen()

    def refresh_ui_tree(self) -> None:
        """Request a new UI tree, because a narrow character changes too few pixels to outdate the current one."""
        self._observation = self._observer.capture_with_fresh_tree()

    def merge_ui_tree(self, timeout: float | None) -> Observation:
        if timeout is None and not self.screen.tree:
            self._merge_prefetched_tree()
        self._observation = self._observer.merge_ui_tree(self._observation, timeout)
        return self._observation

    def _merge_prefetched_tree(self) -> None:
        prefetched, self._prefetched_tree = self._prefetched_tree, None
        if prefetched and prefetched.result.after.frame is self._observation.frame:
            merged = self._observer.merge_ui_tree(replace(self._observation, tree=prefetched.request), timeout=None)
            before = prefetched.result.before.screen
            if is_tree_current(before, self.screen, merged.screen, has_ended_early=prefetched.has_ended_early):
                self._observation = merged

    def wait_for_change(self, timeout: float) -> None:
        self._observation = self._observer.wait_for_stable_screen(self._observation, timeout)

    def has_changed_since(self, earlier: Observation) -> bool:
        return bool(self._observer.find_changes(earlier, self._observation.frame))

    def wait_for_content(self) -> bool:
        """Wait for a half-empty page that was just opened, or shows a spinner, to load. Return whether it waited."""
        initial = self._observation
        if is_half_empty(initial.frame) and (
            self._observer.find_moving_regions(initial) or get_last_action_name(self._recorder.steps) == "open_app"
        ):
            deadline = time.monotonic() + LOAD_TIMEOUT
            while is_half_empty(self._observation.frame) and self.screen.text in initial.screen.text:
                if (remaining := deadline - time.monotonic()) < 0:
                    break
                self.wait_for_change(remaining)
        return self._observation is not initial

    def record_step(self, action: Action, context: StepContext, **fields: Any) -> None:
        """Record a step that sends no input."""
        self._step_recorder.record_step(action, self._observation, context, **fields)

    def record_failure(self, action: Action, context: StepContext, **fields: Any) -> None:
        """Record a failed step on the newest observed screen, without a call to the device, which may be lost."""
        observation = replace(self._observer.current_observation or self._observation, tree=None)
        self._step_recorder.record_step(action, observation, context, executed=False, **fields)

    def execute_action(
        self, action: Action, context: StepContext, effect_timeout: float, *, accepts_focus_change: bool = False
    ) -> tuple[ActionResult, bool]:
        """Return the result of `action`, and whether it had an effect within `effect_timeout` further seconds."""
        moving_regions = self._observer.find_moving_regions(self._observation)
        # A prefetch needs the OCR models, which may still be loading when the first step launches an app.
        prefetches_tree = self.is_tree_needed_next and not isinstance(action, OpenApp)
        tree_request = self._observer.prefetch_ui_tree() if prefetches_tree else None
        result = self._session.execute_action(action, self._observation, context)
        self._prefetched_tree = _PrefetchedTree(tree_request, result, tree_request.done()) if tree_request else None
        self._observation = result.after
        timeout = SEND_EFFECT_TIMEOUT if result.grounded_action.is_irreversible else effect_timeout

        def is_ineffective() -> bool:
            return has_no_effect(
                result, self._observation, self._observer, moving_regions, accepts_focus_change=accepts_focus_change
            )

        if timeout and is_ineffective():
            # If the keyboard has closed, the screen already differs from `result.before`.
            baseline = self._observation if self.has_changed_since(result.before) else result.before
            self._observation = self._observer.wait_for_stable_screen(baseline, timeout)
        if is_ineffective():
            self._recorder.update_step(result.step_number, changed=False, outcome="no_op", reason=NO_CHANGE_MESSAGE)
            return result, False
        if self._observation is not result.after or (accepts_focus_change and result.before.state.keyboard):
            after = self._recorder.record_screen(self._observation)
            self._recorder.update_step(result.step_number, changed=True, after=after)
        return result, True

    def execute_unverified_action(self, action: Action, context: StepContext) -> ActionResult:
        """Execute an action that may succeed without a visible effect."""
        result = self._session.execute_action(action, self._observation, context)
        self._observation = result.after
        return result

    def get_saved_scroll_area(self, hints: Hints | None) -> Point | None:
        (width, height), area = self.screen.size, hints and hints.area
        return (width * min(max(area[0], 0), 99) // 100, height * min(max(area[1], 0), 99) // 100) if area else None

    def scroll_content(self, direction: Direction, intent: str, count: int = 1, area: Point | None = None) -> bool:
        """Scroll up to `count` times at the point `area` or in the main list, and return whether the content moved."""
        for index in range(count):
            (width, height), overlay = self.screen.size, self.screen.overlay
            # A swipe that starts on the keyboard would type.
            point = (width // 2, height * 3 // 10) if self._observation.state.keyboard else None
            if area and (overlay is None or overlay.contains(area)):
                point = area
            elif overlay:
                point = overlay.center
            action = Scroll(direction=direction, point=point)
            try:
                _, has_moved = self.execute_action(action, StepContext(by="flow", intent=intent), effect_timeout=0)
            except StaleScreenError:
                self.observe_screen()
                continue
            if not has_moved:
                return index > 0
        return True
