"""Removal of the recorded steps that a flow does not need: steps without an effect, and navigation cycles."""

from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import Any

from controller.actions import Target
from mobile_agent.flows.generation.recorded_steps import (
    ScreenLoader,
    get_action_name,
    is_back_navigation,
    is_send,
    is_silent_button_tap,
)
from mobile_agent.flows.syntax.commands import TESTING_VERBS
from mobile_agent.records.models import Step
from mobile_agent.safety.lexicon import parse_text
from mobile_agent.safety.wording import is_generic_submit
from perception.geometry import is_on_same_line
from perception.page_identity import PageMatch, compare_screens
from perception.query.elements import get_element_label

_SAME_PAGE_ACTIONS = ("scroll", "scroll_to", "wait")


def remove_redundant_steps(steps: Sequence[Step], load_screen: ScreenLoader, required_screens: set[str]) -> list[Step]:
    """Return the `steps` that a flow needs. `required_screens` names the screens from which a value is read."""
    steps = [*starmap(_convert_failed_typing, pairwise(steps)), *steps[-1:]]
    executed_steps = [step for step in steps if step.executed and get_action_name(step) != "list_apps"]
    retained_steps: list[Step] = []
    for step, next_step in zip(executed_steps, [*executed_steps[1:], None], strict=False):
        if _had_no_effect(step, next_step):
            continue
        retained_steps.append(step)
        if is_back_navigation(step) or step.action.get("key") == "home" or get_action_name(step) == "open_app":
            del retained_steps[_find_cycle_start(retained_steps, load_screen, required_screens) :]
    return retained_steps


def _convert_failed_typing(step: Step, next_step: Step) -> Step:
    """Return a tap for a `type` whose target opened a picker instead of taking the focus, or else `step`."""
    is_only_tap = step.partial and get_action_name(step) == "type" and step.points and not step.after
    if not is_only_tap or next_step.before == step.before:
        return step
    target = {name: value for name, value in step.action.items() if name in Target.model_fields}
    update = {"action": {"action": "tap", **target}, "executed": True, "changed": True, "after": next_step.before}
    return step.model_copy(update=update)


def _had_no_effect(step: Step, next_step: Step | None) -> bool:
    action_name = get_action_name(step)
    if step.changed is not False or action_name in ("open_app", "close_app", "hotkey", *TESTING_VERBS):
        return False
    if next_step and _is_retry(step, next_step):
        return True
    # An effect can appear after the step's record is final.
    has_late_effect = next_step is not None and next_step.before != step.after
    return not (action_name == "type" or is_send(step) or has_late_effect or is_silent_button_tap(step))


def _is_retry(step: Step, next_step: Step) -> bool:
    """Return whether `next_step` repeats the action of `step` on the same target."""
    if _get_action_arguments(step) != _get_action_arguments(next_step):
        return False
    target, next_target = step.target, next_step.target
    if target is None or next_target is None:
        return target is next_target and len(step.points) == len(next_step.points)
    # A list has the same icon in every row.
    is_same_row = target.kind != "icon" or is_on_same_line(target.box, next_target.box)
    return is_same_row and get_element_label(target) == get_element_label(next_target)


def _get_action_arguments(step: Step) -> dict[str, Any]:
    """Return the action of `step` without its target fields, because element numbers differ between screens."""
    return {name: value for name, value in step.action.items() if name not in Target.model_fields}


def _find_cycle_start(steps: Sequence[Step], load_screen: ScreenLoader, required_screens: set[str]) -> int:
    """Return the index at which a navigation-only cycle that ends with the last step starts, or else `len(steps)`."""
    final_screen = steps[-1].after
    if not final_screen:
        return len(steps)
    for index in reversed(range(len(steps) - 1)):
        step = steps[index]
        if steps[index + 1].before in required_screens or not _is_navigation(step, load_screen):
            break
        if get_action_name(step) in _SAME_PAGE_ACTIONS:
            continue
        # In a cycle that is deeper than one page, a tap that opened a page may also have selected or saved something.
        is_shallow = all(get_action_name(inner_step) in _SAME_PAGE_ACTIONS for inner_step in steps[index + 1 : -1])
        is_removable = is_shallow or step.outcome == "wrong_page"
        if (
            is_removable
            and compare_screens(load_screen(step.before), load_screen(final_screen)) >= PageMatch.SAME_CONTENT
        ):
            return index
    return len(steps)


def _is_navigation(step: Step, load_screen: ScreenLoader) -> bool:
    """Return whether `step` only changed the visible page or scroll position."""
    action_name = get_action_name(step)
    if action_name in (*_SAME_PAGE_ACTIONS, "open_app") or is_back_navigation(step):
        return True
    if action_name != "tap" or is_send(step) or step.judgement or not step.after:
        return False
    is_confirmation = step.target is not None and is_generic_submit(parse_text(get_element_label(step.target)))
    return not is_confirmation and load_screen(step.before).title != load_screen(step.after).title
