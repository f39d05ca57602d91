"""The json dialect: one object that has the action's name and fields at its top level."""

import re
from typing import Any

from agents.dialects import qwen
from agents.dialects.response_parser import extract_calls, extract_json_objects, require_single, strip_reasoning
from agents.dialects.validation import RawDecision
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse

# Names that models have learned from other agents' prompts.
ACTION_ALIASES = {"click": "tap", "double_click": "double_tap", "text": "type", "input": "type", "launch": "open_app"}
FIELD_ALIASES = {"coordinate": "point", "app_name": "app", "index": "element", "element_id": "element"}
WRAPPER_FIELDS = ("action", "arguments", "args", "parameters", "target")
KEY_ACTIONS = ("back", "home", "enter")
POSITIONAL_FIELDS = {"type": "text", "open_app": "app", "press": "key", "scroll": "direction", "scroll_to": "text"}


def parse_response(response: ModelResponse) -> RawDecision:
    text = strip_reasoning(response)
    if re.search(r"""["']name["']\s*:\s*["']mobile_use["']|<function=mobile_use>""", text):
        return qwen.parse_response(response)
    candidates = [
        normalize_action(fields) for fields in extract_json_objects(text) if fields.keys() & {"action", "arguments"}
    ]
    raw_decision = require_single(candidates or _parse_action_calls(text), "action")
    if raw_decision["action"] == "finish" and re.search(r"\}[ ,]*[^\W\d][^{}\n]*\Z", text):
        raise InvalidResponseError("The reply only mentions a finish, inside a sentence. Give the JSON object alone.")
    return raw_decision


def normalize_action(raw_action: dict[str, Any]) -> RawDecision:
    """Return `raw_action` with nested objects flattened, and with aliases replaced by canonical names."""
    fields = dict(raw_action)
    for key in WRAPPER_FIELDS:
        if isinstance(fields.get(key), dict) or (key == "arguments" and key in fields and not fields[key]):
            nested_fields = fields.pop(key) or {}
            if conflicts := [name for name in nested_fields if name in fields and fields[name] != nested_fields[name]]:
                raise InvalidResponseError(f'The reply gave "{conflicts[0]}" twice, with different values.')
            fields |= nested_fields
    name_key = next((key for key in ("action", "name", "type") if key in fields), "action")
    name = re.sub(r"[ -]", "_", str(fields.pop(name_key, None)).strip().lower())
    fields = {FIELD_ALIASES.get(key, key): value for key, value in fields.items()}
    if "x" in fields and "y" in fields and "point" not in fields:
        fields["point"] = [fields.pop("x"), fields.pop("y")]
    if chain := fields.get("then"):
        chain = chain if isinstance(chain, list) else [chain]
        fields["then"] = [normalize_action(item) if isinstance(item, dict) else item for item in chain]
    if name in KEY_ACTIONS:
        return fields | {"action": "press", "key": name}
    return fields | {"action": ACTION_ALIASES.get(name, name)}


def _parse_action_calls(text: str) -> list[RawDecision]:
    """Parse lines such as `Action: tap(3)`."""
    candidates = []
    for line in re.findall(r"^[\s*#]*Action[\s*]*[:：][\s*`]*(\w+\(.*)", text, re.MULTILINE):
        for name, arguments, keywords in extract_calls(line, r"\w+"):
            raw_decision = normalize_action({**keywords, "action": name})
            match arguments:
                case [int() as number] if raw_decision["action"] not in POSITIONAL_FIELDS:
                    raw_decision["element"] = number
                case [str() as value] if raw_decision["action"] in POSITIONAL_FIELDS:
                    raw_decision[POSITIONAL_FIELDS[raw_decision["action"]]] = value
                case [_, *_]:
                    raise InvalidResponseError("Reply with a JSON object that names each field.")
            candidates.append(raw_decision)
    return candidates
