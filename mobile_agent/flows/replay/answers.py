"""Selection and conversion of a flow's answer when the caller supplied an answer schema."""

from collections.abc import Mapping, Sequence
from typing import Any

from mobile_agent.errors import RunAbortedError
from mobile_agent.flows.syntax.commands import is_question
from mobile_agent.flows.syntax.parser import FlowLine
from mobile_agent.variables import find_variable_names
from perception.query.numbers import NumberError, parse_number


def find_answer_line(lines: Sequence[FlowLine], schema: Mapping[str, Any] | None) -> FlowLine | None:
    """Return the line whose value must match `schema`: the last one that gives a value, or else the last goal."""
    if schema is None:
        return None
    is_structured = bool(_get_types(schema) & {"object", "array"})
    last_goal, later_templates = None, list[str]()
    for line in reversed(lines):
        command = line.command
        # A value that later steps use is text, so it cannot also be a structured answer.
        is_input = bool(command.variable and find_variable_names(" ".join(later_templates), [command.variable]))
        later_templates += command.templates
        if is_structured and is_input:
            continue
        is_goal = command.verb == "goal" or (command.verb == "read" and command.is_description)
        if command.verb == "answer" or (is_goal and (command.variable or is_question(command.subject))):
            return line
        if command.verb == "read":
            return last_goal if last_goal and is_structured and not is_goal else line
        last_goal = last_goal or (line if is_goal else None)
    return last_goal


def convert_read_number(answer: Any, line: FlowLine | None, schema: Mapping[str, Any] | None) -> Any:
    """Return `answer` in JSON notation if `line` read it and `schema` requires a number, or else unchanged."""
    if not (line and line.command.verb == "read" and not line.command.is_description and isinstance(answer, str)):
        return answer
    if not (schema and _get_types(schema) - {"null"} <= {"number", "integer"}):
        return answer
    try:
        return f"{parse_number(answer).get_value():f}"
    except NumberError as error:
        raise RunAbortedError("failed_check", f"The answer must be a number, but on {line}, {error}.") from None


def _get_types(schema: Mapping[str, Any]) -> set[str]:
    """Return the JSON types that `schema` allows. A schema without a type, such as a reference, counts as an object."""
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return {
            name for alternative in alternatives if isinstance(alternative, dict) for name in _get_types(alternative)
        }
    types = schema.get("type", "string" if "enum" in schema else "object")
    return {types} if isinstance(types, str) else set(types)
