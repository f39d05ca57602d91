"""Validates a RawDecision against the screen and the available actions, and converts it to a Decision.

Every dialect's parser returns a RawDecision: a dict in the format of the json dialect.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from agents.answer_schema import find_schema_error
from agents.dialects.response_parser import parse_literal
from agents.errors import InvalidResponseError
from agents.types import AgentContext, Decision
from controller.actions import Action, Finish, Target
from controller.space import Point, Space
from perception.screen import Element, Screen

type RawDecision = dict[str, Any]

NO_STATUS = object()  # the "status" of a finish that states none; no response can contain this value
METADATA_FIELDS = ("intent", "then", "notes", "ends_subgoal", "risky", "judgement")
# Free-text fields that do not affect the action. Any other unknown field is a validation error.
COMMENT_FIELDS = ("thought", "thoughts", "thinking", "reason", "reasoning", "observation", "summary", "description")


@dataclass(frozen=True)
class DecisionValidator:
    context: AgentContext
    screen: Screen
    space: Space  # the coordinate space of the model's points

    def validate_decision(self, raw_decision: RawDecision, accepts_chain: bool) -> Decision:
        """Return the Decision, or raise InvalidResponseError. Unless `accepts_chain` is set, "then" is ignored."""
        if raw_decision.get("status") is NO_STATUS:
            return self._validate_finish_without_status(raw_decision)
        action, raw_chain = self._validate_action(raw_decision), _coerce_to_list(raw_decision.get("then"))
        chain = self._validate_chain(action, raw_chain) if accepts_chain else []
        accepted_parts = [raw_decision, *raw_chain[: len(chain)]]
        notes = [_coerce_to_text(note) for part in accepted_parts for note in _coerce_to_list(part.get("notes"))]
        intent = next(filter(None, map(raw_decision.get, ("intent", *COMMENT_FIELDS))), "")
        return Decision(
            action,
            tuple(chain),
            intent=_coerce_to_text(intent),
            notes=tuple(filter(None, notes)) if self.context.notes is not None else (),
            ends_subgoal=_coerce_to_bool(raw_decision.get("ends_subgoal")) and len(chain) == len(raw_chain),
            risky=any(_coerce_to_bool(part.get("risky")) for part in accepted_parts),
            judgement=_coerce_to_text(raw_decision.get("judgement") or ""),
        )

    def _validate_finish_without_status(self, raw_decision: RawDecision) -> Decision:
        """Return the finish as a claim of success. It may report a failure, so the answer's schema is not enforced."""
        try:
            return replace(self.validate_decision(raw_decision | {"status": "success"}, False), has_status=False)
        except InvalidResponseError as error:
            decision = self.validate_decision(raw_decision | {"status": "failure"}, False)
            claim = decision.action.model_copy(update={"status": "success"})
            return replace(decision, action=claim, has_status=False, answer_error=str(error))

    def _validate_chain(self, first_action: Action, raw_chain: list[Any]) -> list[Action]:
        """Return the actions of `raw_chain`, up to a finish. Numbers and points refer to the current screen."""
        chain: list[Action] = []
        for raw_action in raw_chain:
            if isinstance([first_action, *chain][-1], Finish):
                break
            # With a label, a number or a point is the model's guess about a screen that it has not seen.
            has_label = isinstance(raw_action, dict) and raw_action.get("label")
            fields = raw_action | {"element": None, "point": None} if has_label else raw_action
            chain.append(self._validate_action(fields))
        return chain

    def _validate_action(self, raw_action: Any) -> Action:
        action_classes = {action_class.name: action_class for action_class in self.context.task.actions}
        name = raw_action.get("action") if isinstance(raw_action, dict) else None
        if not isinstance(name, str) or name not in action_classes:
            raise InvalidResponseError(
                f"There is no action {_coerce_to_text(name)} here. The actions are: {', '.join(action_classes)}."
            )
        action_class = action_classes[name]
        ignored_keys = {"action", *METADATA_FIELDS, *COMMENT_FIELDS} - action_class.model_fields.keys()
        fields = {key: value for key, value in raw_action.items() if value is not None and key not in ignored_keys}
        if re.search("[\ud800-\udfff]", json.dumps(fields, ensure_ascii=False)):
            raise InvalidResponseError("The reply holds half of an emoji's escape. Write the character itself.")
        if issubclass(action_class, Target):
            fields = self._normalize_target(fields)
        for key in fields.keys() & action_class.model_fields.keys():
            value, expected_type = fields[key], action_class.model_fields[key].annotation
            if expected_type is Target:
                fields[key] = self._normalize_target(value if isinstance(value, dict) else _coerce_to_target(value))
            elif type(value) is int and expected_type is str:
                fields[key] = str(value)
        if action_class is Finish:
            fields["answer"] = self._validate_answer(fields.get("answer", ""), fields.get("status") == "success")
        try:
            return action_class.model_validate(fields)
        except ValidationError as error:
            details = (f"{'.'.join(map(str, item['loc'])) or 'target'}: {item['msg']}" for item in error.errors()[:4])
            raise InvalidResponseError(f"The fields of {name} are wrong. {'; '.join(details)}.") from None

    def _normalize_target(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Return `fields` with at most one of element, point and label, validated against the screen."""
        number, label, point = (fields.get(key) for key in ("element", "label", "point"))
        non_target_fields = {key: value for key, value in fields.items() if key not in Target.model_fields}
        if number is not None:
            element = self._get_element(number)
            label_matches = [candidate for candidate in self.screen.elements if label and candidate.text == label]
            if label_matches and element.text and str(label) not in f"{element.text}\n{element.description}":
                raise InvalidResponseError(
                    f"Element {element.number} is not the one with that label; {label_matches[0].number} is. "
                    "Give one target."
                )
            return non_target_fields | {"element": element.number}
        if point is not None:
            return non_target_fields | {"point": self._parse_point(point)}
        if label is not None:
            return non_target_fields | {"label": str(label) if type(label) is int else label}
        return non_target_fields

    def _get_element(self, number: Any) -> Element:
        for element in self.screen.elements:
            if str(element.number) == str(number).strip("[] "):
                return element
        advice = f"The numbers go up to {len(self.screen.elements)}." if self.screen.elements else "Give a point."
        raise InvalidResponseError(f"There is no element {_coerce_to_text(number)} on this screen. {advice}")

    def _parse_point(self, value: Any) -> Point:
        """Convert a point, or the center of a box, from the model's coordinate space to screenshot pixels."""
        tokens = re.sub(r"<[^<>]*>|[\[\](),'\"]", " ", str(value)).split()
        if len(tokens) not in (2, 4) or not all(re.fullmatch(r"-?\d{1,9}(\.\d+)?", token) for token in tokens):
            raise InvalidResponseError("A point is two numbers: [x, y].")
        numbers = [float(token) for token in tokens]
        has_fraction = any(0 < number < 1 for number in numbers)
        # [0.5, 900] mixes two scales, and [1.0, 1.0] is a valid point on both.
        if (has_fraction and max(numbers) > 1) or (not has_fraction and max(numbers) == 1 and "." in "".join(tokens)):
            raise InvalidResponseError(
                f"The point {numbers} is ambiguous: it may be a fraction of the screen. "
                f"Give integers, with x up to {self.space.width} and y up to {self.space.height}."
            )
        space = Space(1, 1) if has_fraction else self.space
        center = (numbers[0] + numbers[-2]) / 2, (numbers[1] + numbers[-1]) / 2
        try:
            return space.convert_point(center, Space(*self.screen.size))
        except ValueError as error:
            raise InvalidResponseError(f"Aim again: {error}.") from None

    def _validate_answer(self, answer: Any, is_success: bool) -> Any:
        schema = self.context.task.answer_schema
        if schema is not None and is_success:
            answer = _coerce_to_schema(answer, schema)
        return answer if isinstance(answer, str | dict | list) else json.dumps(answer)


def _coerce_to_schema(answer: Any, schema: dict[str, Any]) -> Any:
    """Return `answer`, parsed from JSON text if `schema` requires that, or raise InvalidResponseError."""
    if isinstance(answer, str) and find_schema_error(answer, schema):
        with suppress(InvalidResponseError):
            answer = parse_literal(answer)
    if schema_error := find_schema_error(answer, schema):
        raise InvalidResponseError(f"The answer does not fit its schema at {schema_error}")
    return answer


def _coerce_to_target(value: Any) -> dict[str, Any]:
    return {"element" if isinstance(value, int) else "label" if isinstance(value, str) else "point": value}


def _coerce_to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _coerce_to_bool(value: Any) -> bool:
    return str(value or "").lower() not in ("", "false", "no", "none", "0")


def _coerce_to_text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.strip().encode(errors="replace").decode()
