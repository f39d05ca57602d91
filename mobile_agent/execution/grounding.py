"""Resolves the targets of an action to points on a screen."""

from controller.actions import Action, Copy, Paste, SelectAll, Target, Type
from mobile_agent.errors import ActionRejectedError
from mobile_agent.observation.models import Observation
from mobile_agent.records.models import StepContext
from mobile_agent.safety.gate import Gate, GroundedAction
from perception.query.elements import find_elements_at, find_preferred_elements, get_touch_bounds
from perception.query.text_matching import matches_label
from perception.screen import Element, Point, Screen


class ActionGrounder:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    def ground_action(
        self, action: Action, observation: Observation, context: StepContext, *, is_flagged: bool = False
    ) -> GroundedAction:
        """Resolve the targets of `action` and classify its risk. `is_flagged` is the model's own risk flag."""
        action = action.map_targets(lambda target: _resolve_masked_label(target, observation))
        screen, targets = observation.screen, action.get_targets()
        element = resolve_target(screen, targets[0])[1] if targets else None
        point_action = action.map_targets(lambda target: Target(point=resolve_target(screen, target)[0]))
        return self._gate.classify_action(point_action, element, observation, context, is_flagged=is_flagged)


def resolve_target(screen: Screen, target: Target) -> tuple[Point, Element | None]:
    """Return the point that `target` refers to and the element there, or raise `ActionRejectedError`."""
    if target.element is not None:
        matches = [element for element in screen.elements if element.number == target.element]
        if not matches:
            raise ActionRejectedError(f"There is no element {target.element} on this screen.")
    elif target.label:
        matches = find_target_elements(screen, target)
        if len(matches) != 1:
            raise ActionRejectedError(
                f'"{target.label}" is on the screen {len(matches)} times; it must name exactly one element.'
            )
    else:
        assert target.point is not None
        return target.point, _find_touched_element(screen, target.point)
    return matches[0].point, matches[0]


def _resolve_masked_label(target: Target, observation: Observation) -> Target:
    """Return the element that `target` names by a label which only the masked screen shows, or else `target`."""
    if not target.label or target.element is not None or find_preferred_elements(observation.screen, target.label):
        return target
    matches = find_preferred_elements(observation.masked_screen, target.label)
    return Target(element=matches[0].number) if len(matches) == 1 else target


def find_target_elements(screen: Screen, target: Target) -> list[Element]:
    """Return the elements that the label of `target` refers to. The caption of a control also names the control."""
    label = target.label or ""
    controls = [e for e in screen.elements if matches_label(e.control_label, label) and not screen.is_obscured(e)]
    fields = [control for control in controls if "editable" in control.states]
    if fields and isinstance(target, Type | SelectAll | Copy | Paste):
        return fields
    return find_preferred_elements(screen, label) or controls


def _find_touched_element(screen: Screen, point: Point) -> Element | None:
    (x, y), (width, height) = point, screen.size
    if not (0 <= x < width and 0 <= y < height):
        raise ActionRejectedError(f"The point ({x}, {y}) is outside the {width}x{height} screen.")
    margin = min(screen.size) // 40
    candidates = find_elements_at(screen, point)
    return next((element for element in candidates if get_touch_bounds(element).expand(margin).contains(point)), None)
