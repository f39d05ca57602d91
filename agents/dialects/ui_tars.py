"""The ui-tars dialect: `Thought: ...`, then `Action: click(start_box='(x,y)')`."""

import re
from typing import Any

from agents.dialects.response_parser import parse_call, strip_reasoning
from agents.dialects.status_question import StatusChoices
from agents.dialects.translation import (
    ActionTranslators,
    extract_intent,
    translate_action,
    translate_finish,
    translate_wait,
)
from agents.dialects.validation import RawDecision
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse

# Version 1.0 names its arguments *_box, and later versions *_point.
ARGUMENT_ALIASES = {"start_box": "point", "start_point": "point", "end_box": "end", "end_point": "end"}
STATUS_CHOICES = StatusChoices("Action: finished(content='SUCCESS')", "Action: finished(content='FAILURE')")


def _translate_type(arguments: dict[str, Any]) -> RawDecision:
    text = str(arguments["content"])
    enter_action = {"action": "press", "key": "enter"}
    if text == "\n":
        return enter_action
    return {"action": "type", "text": text.removesuffix("\n"), "then": [enter_action] if text.endswith("\n") else []}


def _translate_swipe(arguments: dict[str, Any]) -> RawDecision:
    return {"action": "swipe", "point": arguments["point"], "to": {"point": arguments["end"]}}


def _translate_scroll(arguments: dict[str, Any]) -> RawDecision:
    if "end" in arguments:
        return _translate_swipe(arguments)
    # As in the `scroll` action, `direction` is that of the content to reveal.
    return {"action": "scroll", "point": arguments.get("point"), "direction": arguments["direction"]}


def _translate_hotkey(arguments: dict[str, Any]) -> RawDecision:
    keys = str(arguments["key"]).replace("+", " ").split()
    return {"action": "press", "key": keys[0]} if len(keys) == 1 else {"action": "hotkey", "keys": keys}


ACTION_TRANSLATORS: ActionTranslators = {
    "click": lambda args: {"action": "tap", "point": args["point"]},
    "left_double": lambda args: {"action": "double_tap", "point": args["point"]},
    "right_single": lambda args: {"action": "right_click", "point": args["point"]},
    "long_press": lambda args: {"action": "long_press", "point": args["point"]},
    "type": _translate_type,
    "scroll": _translate_scroll,
    # On a phone the model drags to scroll, and an initial hold would start a drag-and-drop.
    "drag": _translate_swipe,
    "hotkey": _translate_hotkey,
    "open_app": lambda args: {"action": "open_app", "app": args["app_name"]},
    "press_home": lambda args: {"action": "press", "key": "home"},
    "press_back": lambda args: {"action": "press", "key": "back"},
    "wait": lambda args: translate_wait(None),
    "call_user": lambda args: {"action": "take_over", "reason": args.get("content") or "The model needs your help."},
    "finished": lambda args: translate_finish(args.get("content", "")),
}


def parse_response(response: ModelResponse) -> RawDecision:
    text = strip_reasoning(response)
    marker = re.search(r"(?m)^[ *]*Action\**[:：]", text) or re.search(r"Action[:：]|^(?=\w+\()", text)
    if marker is None:
        raise InvalidResponseError('The reply held no line that starts with "Action:".')
    thought = text[: marker.start()].replace("Thought:", "")
    name, positional_arguments, arguments = parse_call(text[marker.end() :], r"[A-Za-z_]+", "content|app_name")
    if positional_arguments or (name == "finished" and arguments.keys() - {"content"}):
        raise InvalidResponseError(f"Name the arguments of {name} as in the list of actions.")
    arguments = {ARGUMENT_ALIASES.get(key, key): value for key, value in arguments.items()}
    raw_decision = translate_action(name, arguments, ACTION_TRANSLATORS)
    # The model may give its answer only in the thought.
    if name == "finished" and not raw_decision["answer"]:
        raw_decision = translate_finish(extract_intent(thought))
    return raw_decision | {"intent": extract_intent(thought), "notes": re.findall(r"(?m)^Note[:：](.+)$", thought)}


def format_response(response: ModelResponse) -> str:
    """Format an accepted response as an assistant message, with the box tokens that servers strip."""
    return re.sub(r"(_box=')(\(\d+, ?\d+\))'", r"\1<|box_start|>\2<|box_end|>'", strip_reasoning(response))
