"""Formats the heading and the verdict of a step from its record."""

import json
from typing import Any, Literal, NamedTuple

from controller.actions import Finish, Scroll, SetSwitch, Target
from mobile_agent.flows.replay.record_actions import Branch, Check, HandOver, Note, Skip, Stop
from mobile_agent.records.models import Step, format_line_location
from perception.query.elements import get_element_label

type Severity = Literal["success", "warning", "error", "neutral"]  # each is also a CSS class in page.css


class Heading(NamedTuple):
    label: str
    arguments: str
    separator: str = " "

    def __str__(self) -> str:
        return self.separator.join(filter(None, (self.label, self.arguments)))


class Verdict(NamedTuple):
    label: str  # empty if the step has no verdict
    severity: Severity


# These actions represent a whole flow line, whose text is the step's `intent`.
_FLOW_LINE_LABELS = {Check.name: "Check", HandOver.name: "Delegate", Skip.name: "Skip", Stop.name: "Failed"}
_NUMBERED_ACTION_NAMES = (Check.name, Branch.name, Note.name)
_OUTCOME_VERDICTS = {
    "correct": Verdict("Correct", "success"),
    "wrong_page": Verdict("Wrong page", "error"),
    "no_op": Verdict("No effect", "warning"),
}


def format_heading(step: Step) -> Heading:
    """Return the heading of `step`, such as `Tap` and `"Send"`. Text is quoted but not escaped."""
    fields = dict(step.action)
    action_name = str(fields.pop("action", ""))
    if step.by == "flow" and action_name in (*_FLOW_LINE_LABELS, *_NUMBERED_ACTION_NAMES):
        is_numbered = action_name in _NUMBERED_ACTION_NAMES and step.line
        label = (
            f"Line {format_line_location(step.line, step.file)}"
            if is_numbered
            else _FLOW_LINE_LABELS.get(action_name, "Line")
        )
        return Heading(label, step.intent, ": ")
    target = _format_target({name: fields.pop(name, None) for name in Target.model_fields})
    if step.target:
        label = get_element_label(step.target)
        target = f'"{label}"' if label else f"an unlabeled {step.target.kind}"
    match action_name:
        case Scroll.name:
            parts = [str(fields.get("direction", Scroll().direction)), target and f"in {target}"]
        case SetSwitch.name:
            parts = [target, "on" if fields.get("on") else "off"]
        case Finish.name:
            parts = [f"({fields.get('status')})", _quote_value(fields["answer"]) if fields.get("answer") else ""]
        case _ if "text" in fields:
            parts = [_quote_value(fields.pop("text")), target and f"in {target}", *_format_fields(fields)]
        case _ if len(fields) == 1 and not target and isinstance(value := next(iter(fields.values())), str):
            parts = [_quote_value(value)]
        case _:
            parts = [target, *_format_fields(fields)]
    return Heading(action_name.replace("_", " ").capitalize(), " ".join(filter(None, parts)))


def get_verdict(step: Step) -> Verdict:
    if step.partial:
        return Verdict("Partly executed", "error")
    if not step.executed:
        return Verdict("Failed" if step.by == "flow" else "Not executed", "error")
    if step.outcome:
        return _OUTCOME_VERDICTS[step.outcome]
    if step.changed is False:
        return Verdict("No change", "warning")
    return Verdict("Screen changed" if step.changed else "", "neutral")


def _format_target(target: dict[str, Any]) -> str:
    """Describe a serialized `Target`, or return "" if it is empty."""
    if target.get("label"):
        return _quote_value(target["label"])
    if target.get("element") is not None:
        return f"element {target['element']}"
    return f"point {_quote_value(target['point'])}" if target.get("point") else ""


def _format_fields(fields: dict[str, Any]) -> list[str]:
    """Describe the remaining `fields` of an action. `to` is the destination of a swipe or a drag."""
    return [
        f"to {_format_target(value)}"
        if name == "to" and isinstance(value, dict)
        else f"({name}: {_quote_value(value)})"
        for name, value in fields.items()
    ]


def _quote_value(value: Any) -> str:
    return f'"{value}"' if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
