"""The result of an executed action, and the one test of whether it had an effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from controller.actions import TESTING_ACTIONS, Tap
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.gate import GroundedAction
from perception.diff import find_changed_regions
from perception.geometry import get_bounding_box, get_containment_ratio, intersects_any
from perception.screen import SYSTEM_REGIONS, Box, Element, Screen, normalize_text

NO_CHANGE_MESSAGE = "The screen did not change."
# A button with one of these labels may do nothing but close the keyboard.
_DISMISS_LABELS = frozenset({"done", "cancel", "close", "back", "hidekeyboard", "完成", "取消", "关闭", "返回", "收起"})


class HandlerResult(NamedTuple):
    output: str = ""
    after: Observation | None = None  # the stable screen, if the handler has already observed it
    note: str = ""  # recorded like `output`, but is no evidence that the action had an effect


@dataclass(frozen=True)
class ActionResult:
    step_number: int
    grounded_action: GroundedAction
    after: Observation
    output: str  # what the action returned, such as an app list or the user's answer

    @property
    def before(self) -> Observation:
        return self.grounded_action.observation

    @property
    def expects_change(self) -> bool:
        action = self.grounded_action.action
        return action.changes_screen and not isinstance(action, TESTING_ACTIONS)


def has_no_effect(
    result: ActionResult,
    current: Observation,
    observer: ScreenObserver,
    moving_regions: Sequence[Box] = (),
    *,
    accepts_focus_change: bool = False,
) -> bool:
    """Return whether the action should have changed the screen, and `current` shows no change.

    `moving_regions` were changing before the action. If they still are, as in a video, changes there do not count.
    A tap on a button that only closes the keyboard or moves the focus has no effect, unless `accepts_focus_change`.
    """
    if result.output:
        return False
    before = result.before
    if moving_regions and before.screen.text == current.screen.text and observer.find_moving_regions(current):
        video_bounds = get_bounding_box(moving_regions).expand(min(current.screen.size) // 10)
        return all(video_bounds.contains(box.center) for box in observer.find_changes(before, current.frame))
    if not result.expects_change:
        return False
    if not (changes := find_changed_regions(before.frame.image, current.frame.image)):
        return True
    action, target = result.grounded_action.action, result.grounded_action.target
    if accepts_focus_change or not (isinstance(action, Tap) and before.state.keyboard and target and current.is_parsed):
        return False
    is_same_window = (before.state.app, before.state.window) == (current.state.app, current.state.window)
    return (
        is_same_window
        and _is_command_button(before.screen, target)
        and is_focus_change(before.screen, current.screen, changes)
    )


def _is_command_button(screen: Screen, target: Element) -> bool:
    """Return whether `target` is a button whose purpose is neither to move the focus nor to close the keyboard."""
    is_button = target.role == "button" and target.region not in SYSTEM_REGIONS
    is_at_field = intersects_any(target.box, [e.box for e in screen.elements if "editable" in e.states])
    return is_button and not is_at_field and normalize_text(target.text or target.description) not in _DISMISS_LABELS


def is_focus_change(before: Screen, after: Screen, changes: Sequence[Box]) -> bool:
    """Return whether `changes` are only the keyboard of `before` and the outlines of fields, and no text is new."""
    width, height = before.size
    keys = [element.box for element in before.elements if element.region == "keyboard"]
    # The keyboard's panel begins above its first key, by up to the height of a suggestion strip.
    keyboard_top = get_bounding_box(keys).top - min(width, height) // 5 if keys else height
    content = [element for element in before.elements if element.region not in SYSTEM_REGIONS]
    fields = [element.box for element in content if "editable" in element.states]

    def is_keyboard_or_outline(change: Box) -> bool:
        if change.top >= keyboard_top and not intersects_any(change, [element.box for element in content]):
            return True
        return any(
            change.width > 0.9 * field.width and get_containment_ratio(change, field.expand(field.height // 2)) > 0.9
            for field in fields
        )

    # A text that the keyboard covered cannot be distinguished from a new one, such as a toast, so it is an effect.
    known_text = normalize_text(before.text + (before.tree or ""))
    has_new_text = any(
        element.kind == "text"
        and element.region not in SYSTEM_REGIONS
        and normalize_text(element.text) not in known_text
        for element in after.elements
        if element.box.bottom > keyboard_top
    )
    return not has_new_text and all(map(is_keyboard_or_outline, changes))
