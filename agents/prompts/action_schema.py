"""Derives the descriptions, signatures and JSON schemas that prompts use from the action classes."""

import inspect
import json
from functools import cache
from typing import Any

from controller.actions import Action, Target


def get_action_description(action: type[Action]) -> str:
    return " ".join(inspect.cleandoc(action.__doc__ or "").split())


@cache
def get_action_schema(action: type[Action]) -> dict[str, Any]:
    """Return the JSON schema without references, titles and nulls, which cost tokens and which some servers reject."""
    schema = action.model_json_schema()

    def simplify_node(node: dict[str, Any], visited_references: tuple[str, ...]) -> dict[str, Any]:
        if reference := node.get("$ref"):
            if reference in visited_references:
                return {"type": "object"}
            return simplify_node(schema["$defs"][reference.rpartition("/")[2]], (*visited_references, reference))
        simplified_node: dict[str, Any] = {
            key: node[key] for key in ("type", "enum", "required", "description") if key in node
        }
        if "const" in node:
            simplified_node["enum"] = [node["const"]]
        if choices := [
            simplify_node(choice, visited_references)
            for choice in node.get("anyOf", ())
            if choice.get("type") != "null"
        ]:
            simplified_node |= choices[0] if len(choices) == 1 else {"anyOf": choices}
        if node.get("type") == "array":
            simplified_node["items"] = simplify_node(
                node.get("items") or node.get("prefixItems", [{}])[0], visited_references
            )
        if "properties" in node:
            simplified_node.pop("description", None)
            simplified_node["properties"] = {
                name: simplify_node(value, visited_references) for name, value in node["properties"].items()
            }
        return simplified_node

    return {"properties": {}} | simplify_node(schema, ())


def get_non_target_fields(action: type[Action]) -> list[str]:
    return [name for name in action.model_fields if not (issubclass(action, Target) and name in Target.model_fields)]


def format_action_signature(action: type[Action]) -> str:
    """Return a signature such as `type(TARGET?, text, replace?: true|false)`."""
    parts = ["TARGET" if action.needs_target else "TARGET?"] if issubclass(action, Target) else []
    for name in get_non_target_fields(action):
        field, schema = action.model_fields[name], get_action_schema(action)["properties"][name]
        type_text = "{TARGET}" if field.annotation is Target else _format_type(schema)
        hint = " ".join(filter(None, [type_text, field.description]))
        parts.append(name + ("" if field.is_required() else "?") + (f": {hint}" if hint else ""))
    return f"{action.name}({', '.join(parts)})"


def _format_type(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return "|".join(value if isinstance(value, str) else json.dumps(value) for value in schema["enum"])
    if schema.get("type") == "object":
        return "{" + ", ".join(schema.get("properties", ())) + "}"
    return {"boolean": "true|false", "array": "[...]", "integer": "integer"}.get(schema.get("type", ""), "")
