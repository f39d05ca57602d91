"""Builds the `Step` record of an action."""

import math
import time
from typing import Any

from controller.actions import Action, Scroll, Target
from mobile_agent.execution.grounding import resolve_target
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.records.models import Step, StepContext
from mobile_agent.records.recorder import RunRecorder
from mobile_agent.safety.gate import GroundedAction
from perception.geometry import is_on_same_line
from perception.query.elements import get_element_label
from perception.screen import SYSTEM_REGIONS, Element, Point, Screen


class StepRecorder:
    def __init__(self, recorder: RunRecorder, observer: ScreenObserver) -> None:
        self._recorder = recorder
        self._observer = observer
        self._idle_since = time.monotonic()

    @property
    def idle_duration(self) -> float:
        """The seconds since the previous step ended, which a step records as its `think` time."""
        return time.monotonic() - self._idle_since

    def reset_idle_timer(self) -> None:
        self._idle_since = time.monotonic()

    def record_step(
        self,
        action: Action,
        observation: Observation,
        context: StepContext,
        grounded_action: GroundedAction | None = None,
        **fields: Any,
    ) -> int:
        """Record the start of a step, and return its number. `fields` override those of the `Step`."""
        target = grounded_action and grounded_action.target
        defaults = {
            "summary": format_summary(action, grounded_action),
            "target": grounded_action.observation.get_masked_element(target) if grounded_action and target else None,
            "points": grounded_action.points if grounded_action else (),
            "timings": {"think": self.idle_duration},
        }
        step = Step(
            **dict(context),
            number=len(self._recorder.steps) + 1,
            action=action.to_dict(),
            before=self._recorder.record_screen(self._observer.merge_ui_tree(observation)),
            started=time.time(),
            **defaults | fields,
        )
        self.reset_idle_timer()
        self._recorder.start_step(step)
        return step.number


def format_summary(action: Action, grounded_action: GroundedAction | None) -> str:
    """Describe `action` with its targets' labels, because an element number or a point is valid on one screen only."""
    targets = action.get_targets()
    if not targets:
        return f"scroll {action.direction}" if isinstance(action, Scroll) else str(action)
    if grounded_action is None:
        descriptions = [_describe_unresolved_target(target) for target in targets]
    else:
        observation, later_targets = grounded_action.observation, grounded_action.action.get_targets()[1:]
        elements = [grounded_action.target, *(resolve_target(observation.screen, t)[1] for t in later_targets)]
        descriptions = [
            _describe_element(element and observation.get_masked_element(element), observation.masked_screen)
            for element in elements
        ]
        for index, target in enumerate(later_targets, 1):
            if elements[index] is None and target.point:
                descriptions[index] += _describe_position(target.point, observation.masked_screen)
    target_fields = {*Target.model_fields, *(name for name, value in action if isinstance(value, Target))}
    return " ".join([action.name, " to ".join(descriptions), *action.format_arguments(exclude=target_fields)])


def _describe_unresolved_target(target: Target) -> str:
    if target.element is not None:
        return f"element {target.element}"
    return f'"{target.label[:60]}"' if target.label else "a point"


def _describe_position(point: Point, screen: Screen) -> str:
    """Locate a destination in empty space by the nearest text, so that a later check can tell where a drag ended."""
    x, y = point
    texts = (e for e in screen.foreground_elements if e.kind == "text" and e.text and e.region not in SYSTEM_REGIONS)
    nearest = min(
        texts, key=lambda e: math.dist(point, (min(max(x, e.box.left), e.box.right), e.box.center[1])), default=None
    )
    if nearest is None:
        return ""
    relation = "above" if y < nearest.box.top else "below" if y >= nearest.box.bottom else "beside"
    return f' {relation} "{nearest.text[:40]}"'


def _describe_element(element: Element | None, screen: Screen) -> str:
    if element is None:
        return "a point"
    label = get_element_label(element) or (element.control_label if "editable" in element.states else "")
    description = f'"{label[:60]}"' if label else "an unnamed element"
    if element.kind == "icon":
        # A list has the same switch or icon in every row, so the row's text identifies it.
        texts = (text for text in screen.elements if text.kind == "text" and not screen.is_obscured(text))
        if row_text := next((text.text for text in texts if is_on_same_line(text.box, element.box)), ""):
            description += f' beside "{row_text[:40]}"'
    return description
