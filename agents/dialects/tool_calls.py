"""Extracts tool calls that the server parsed, or that it left in the text as JSON or as Qwen's XML."""

import json
import re
from typing import Any

from agents.dialects.response_parser import TRUNCATED_MESSAGE, extract_json_objects, parse_literal, strip_reasoning
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse

type ToolCall = tuple[str, dict[str, Any]]  # the name and the arguments

# XML values are untyped. These fields stay strings, because "007" or "[1, 2]" may be the exact text to type.
_TEXT_FIELDS = ("text", "label", "app", "answer", "question", "reason", "intent")


def extract_tool_calls(response: ModelResponse) -> tuple[str, list[ToolCall]]:
    """Return the text that precedes the calls, and the calls."""
    text = strip_reasoning(response)
    preamble, *_ = re.split(r"<tool_call>|<function=|```|\{", text, maxsplit=1)
    if response.tool_calls:
        return preamble.strip(), [_parse_json_call(call) for call in response.tool_calls]
    if re.search(r"(^|<tool_call>)\s*<function=", text, re.MULTILINE):
        return preamble.strip(), [_parse_xml_call(part) for part in text.split("<function=")[1:]]
    return preamble.strip(), [_parse_json_call(fields) for fields in extract_json_objects(text) if "name" in fields]


def format_tool_call(call: ToolCall, separators: tuple[str, str] | None = None) -> str:
    """Format `call` as JSON in <tool_call> tags. `separators` is passed to `json.dumps`."""
    body = json.dumps({"name": call[0], "arguments": call[1]}, ensure_ascii=False, separators=separators)
    return f"<tool_call>\n{body}\n</tool_call>"


def _parse_json_call(call: dict[str, Any]) -> ToolCall:
    arguments = call.get("arguments") or call.get("parameters") or {}
    if isinstance(arguments, str):
        arguments = parse_literal(arguments)
    if not isinstance(arguments, dict):
        raise InvalidResponseError("A call's arguments must be a JSON object.")
    return str(call.get("name")), arguments


def _parse_xml_call(source: str) -> ToolCall:
    name, _, tail = source.partition(">")
    body, closing_tag, _ = tail.partition("</function>")
    pairs = re.findall(r"<parameter=(\w+)>\n?(.*?)\n?</parameter>", body, re.DOTALL)
    if not closing_tag or not len(dict(pairs)) == body.count("<parameter") == body.count("</parameter"):
        raise InvalidResponseError(TRUNCATED_MESSAGE)
    return name.strip(), {key: _parse_xml_value(key, value) for key, value in pairs}


def _parse_xml_value(key: str, value: str) -> Any:
    if key in _TEXT_FIELDS:
        return value
    try:
        return parse_literal(value)
    except InvalidResponseError:
        return value.strip()
