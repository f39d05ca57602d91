"""Prepares the further actions of a Decision response for the screens on which they run."""

import time

from agents.types import Decision
from controller.actions import Action, Paste, Scroll, ScrollTo, Tap, Target, Type
from mobile_agent.execution.effect import ActionResult
from mobile_agent.execution.grounding import find_target_elements, resolve_target
from mobile_agent.execution.target_tracking import track_target
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.observation.stability import CHANGE_TIMEOUT, is_half_empty
from perception.geometry import get_horizontal_gap
from perception.query.elements import find_elements_by_label, get_element_label
from perception.screen import Screen

MAX_CHAIN_LENGTH = 20
TARGET_GONE_REASON = "The target that you chose is no longer visible."
# A server may take longer to answer a tap than an app, and stopping the chain would cost a model call.
_CHAIN_CHANGE_TIMEOUT = 2.5
# Timeouts in seconds for a missing target. A wrong guess costs one of the first two, so they are short.
_IDLE_TIMEOUT = 0.5  # on a page that looks complete
_PARTIAL_PAGE_TIMEOUT = 1.5
_TOTAL_TIMEOUT = 6.0  # on a page that keeps changing
_MAX_LISTED_ACTIONS = 5
# A new dialog may repeat some labels of the page, such as an item's name and its Delete button.
_MIN_OVERLAY_LABEL_COUNT = 3
_MIN_OVERLAY_LABEL_FRACTION = 0.85


class ChainStoppedError(Exception):
    """The next action of a chain must not run. The message is sent to the model."""


def check_chain_continuation(decision: Decision, index: int, *, is_previous_ineffective: bool) -> None:
    """Raise `ChainStoppedError` if the action at `index` of `decision` must not run on any screen."""
    if is_previous_ineffective:
        raise ChainStoppedError("The last executed action had no visible effect.")
    # The model's risk flag does not identify an action within a chain, so a flagged decision gets one action.
    if decision.risky and any(action.changes_screen for action in decision.chain):
        raise ChainStoppedError('Only the first action of a "risky" reply is executed.')
    if index > MAX_CHAIN_LENGTH:
        raise ChainStoppedError(f"A chain is limited to {MAX_CHAIN_LENGTH} actions.")


def get_change_timeout(later_actions: tuple[Action, ...]) -> float:
    """Return how long the screen may take to respond to the action that precedes `later_actions`."""
    may_only_focus = bool(later_actions) and isinstance(later_actions[0], Type | Paste)
    return _CHAIN_CHANGE_TIMEOUT if later_actions and not may_only_focus else CHANGE_TIMEOUT


def is_focus_tap(result: ActionResult) -> bool:
    """Return whether the action put the cursor in a field, which need not change any other pixel."""
    target = result.grounded_action.target
    is_field = target is not None and "editable" in target.states
    has_gained_focus = bool(result.after.state.keyboard) and not result.before.state.keyboard
    return isinstance(result.grounded_action.action, Tap) and (is_field or has_gained_focus)


def carry_action(action: Action, original: Screen, current: Screen) -> Action | None:
    """Return `action`, which was chosen on `original`, with targets on `current`, or None if a target is gone."""
    if isinstance(action, Scroll | ScrollTo) and original.size == current.size:
        # The target selects a scroll area, which stays in position while the element in it scrolls out of view.
        return action.map_targets(lambda target: _convert_to_point(target, original))
    targets = [track_target(target, original, current) for target in action.get_targets()]
    tracked_by_id = {id(old): new for old, new in zip(action.get_targets(), targets, strict=True) if new}
    return action.map_targets(lambda target: tracked_by_id[id(target)]) if all(targets) else None


def carry_chain(actions: tuple[Action, ...], original: Observation, current: Screen) -> tuple[tuple[Action, ...], str]:
    """Return `actions` for `current` up to the first whose target is gone, and the message about the rest, or "".

    Element numbers become points, which remain valid when a UI tree renumbers `current`.
    """
    carried_actions: list[Action] = []
    for index, action in enumerate(actions):
        if (carried_action := carry_action(action, original.screen, current)) is None:
            return tuple(carried_actions), format_chain_stop(actions[index:], original, TARGET_GONE_REASON)
        carried_actions.append(carried_action.map_targets(lambda target: _convert_to_point(target, current)))
    return tuple(carried_actions), ""


def _convert_to_point(target: Target, screen: Screen) -> Target:
    """Replace an element number by its point on `screen`. A label or a point is kept."""
    if target.label:
        return Target(label=target.label)
    points = (element.point for element in screen.elements if element.number == target.element)
    return Target(point=point) if (point := next(points, target.point)) else Target(element=target.element)


def was_overlay_visible(original: Screen, current: Screen) -> bool:
    """Return whether `original` already showed the overlay of `current`, although it was not detected as one."""
    if original.overlay is not None:
        return False
    texts = [e for e in current.elements if e.kind == "text" and current.is_in_overlay(e.point)]
    labels = [e for e in texts if "editable" not in e.states and any(map(str.isalnum, e.text))]
    # A keyboard moves a dialog vertically, so only the columns are compared.
    visible_count = sum(
        any(get_horizontal_gap(label.box, match.box) < 0 for match in find_elements_by_label(original, label.text))
        for label in labels
    )
    return visible_count >= max(_MIN_OVERLAY_LABEL_COUNT, _MIN_OVERLAY_LABEL_FRACTION * len(labels))


def wait_for_targets(
    action: Action, original: Screen, observation: Observation, observer: ScreenObserver
) -> tuple[Action | None, Observation]:
    """Wait while a target of `action` is missing and the page may be loading. See `carry_action` for the result."""
    deadline = time.monotonic() + _TOTAL_TIMEOUT
    while True:
        observation = observer.merge_ui_tree(observation)
        screen = observation.screen
        carried_action = carry_action(action, original, screen)
        labeled_targets = (target for target in action.get_targets() if target.label)
        if carried_action and all(
            find_target_elements(screen, target) or find_target_elements(observation.masked_screen, target)
            for target in labeled_targets
        ):
            return carried_action, observation
        is_partial = is_half_empty(observation.frame) and not observation.state.keyboard
        timeout = min(_PARTIAL_PAGE_TIMEOUT if is_partial else _IDLE_TIMEOUT, deadline - time.monotonic())
        if timeout <= 0:
            return carried_action, observation
        previous, observation = observation, observer.wait_for_stable_screen(observation, timeout)
        if not observer.find_changes(previous, observation.frame):
            deadline = 0  # one more attempt, with a UI tree that may have arrived


def format_chain_stop(actions: tuple[Action, ...], original: Observation, reason: str) -> str:
    """Tell the model that `actions`, which it chose on `original`, were not executed."""
    names = [_describe_action(action, original.masked_screen) for action in actions[:_MAX_LISTED_ACTIONS]]
    if omitted_count := len(actions) - len(names):
        names.append(f"{omitted_count} more")
    return f"Your chain stopped. {reason} Not executed: {', '.join(names)}."


def _describe_action(action: Action, screen: Screen) -> str:
    """Name the target by its label: the next prompt has other element numbers."""
    target = next(iter(action.get_targets()), None)
    label = target.label if target else ""
    if target and not label and (element := resolve_target(screen, target)[1]):
        label = element.control_label or get_element_label(element)
    return f'{action.name} "{label[:30]}"' if label else action.name
