"""The tools dialect: each action is a function, and the calls after the first are the chain."""

from typing import Any

from agents.dialects.json_object import normalize_action
from agents.dialects.tool_calls import extract_tool_calls
from agents.dialects.validation import RawDecision
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse
from agents.prompts.action_schema import get_action_description, get_action_schema, get_non_target_fields
from agents.types import AgentContext
from controller.actions import Action, Target

METADATA_TOOL = "remark"
_STRING_SCHEMA = {"type": "string"}
_BOOLEAN_SCHEMA = {"type": "boolean"}
# The prompt explains targets once, which uses fewer tokens than a description in every tool.
_TARGET_PROPERTIES = {
    "element": {"type": "integer"},
    "label": _STRING_SCHEMA,
    "point": {"type": "array", "items": {"type": "integer"}},
}


def build_tool_schemas(context: AgentContext, includes_plan: bool) -> tuple[dict[str, Any], ...]:
    metadata: dict[str, Any] = {"risky": _BOOLEAN_SCHEMA, "judgement": _STRING_SCHEMA}
    if includes_plan:
        metadata["ends_subgoal"] = _BOOLEAN_SCHEMA
    if context.notes is not None:
        metadata["notes"] = {"type": "array", "items": _STRING_SCHEMA}
    metadata_tool = _build_tool(METADATA_TOOL, "Say more about the actions that you call beside it.", metadata, [])
    return (*map(_build_action_tool, context.task.actions), metadata_tool)


def parse_response(response: ModelResponse) -> RawDecision:
    preamble, calls = extract_tool_calls(response)
    raw_actions = [
        normalize_action({**arguments, "action": name}) for name, arguments in calls if name != METADATA_TOOL
    ]
    if not raw_actions:
        raise InvalidResponseError("The reply called no action. Call one of the tools.")
    metadata = {key: value for name, arguments in calls if name == METADATA_TOOL for key, value in arguments.items()}
    return {"intent": preamble, **metadata, **raw_actions[0], "then": raw_actions[1:]}


def _build_action_tool(action: type[Action]) -> dict[str, Any]:
    schema = get_action_schema(action)
    fields: dict[str, Any] = {"intent": _STRING_SCHEMA, **(_TARGET_PROPERTIES if issubclass(action, Target) else {})}
    for name in get_non_target_fields(action):
        is_nested_target = action.model_fields[name].annotation is Target
        fields[name] = (
            {"type": "object", "properties": _TARGET_PROPERTIES} if is_nested_target else schema["properties"][name]
        )
    return _build_tool(action.name, get_action_description(action), fields, schema.get("required", []))


def _build_tool(name: str, description: str, fields: dict[str, Any], required_fields: list[str]) -> dict[str, Any]:
    schema = {"type": "object", "properties": fields} | ({"required": required_fields} if required_fields else {})
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
