"""The qwen dialect, for Qwen-VL and GUI-Owl: a sentence, then a `mobile_use` call in <tool_call> tags."""

import re
from typing import Any

from agents.dialects.response_parser import require_single
from agents.dialects.status_question import StatusChoices
from agents.dialects.tool_calls import extract_tool_calls, format_tool_call
from agents.dialects.translation import (
    ActionTranslators,
    extract_intent,
    translate_action,
    translate_finish,
    translate_wait,
)
from agents.dialects.validation import RawDecision
from agents.llm.messages import ModelResponse


def format_terminate_call(status: str) -> str:
    return format_tool_call(("mobile_use", {"action": "terminate", "status": status}))


STATUS_CHOICES = StatusChoices(format_terminate_call("success"), format_terminate_call("failure"))


def _translate_key(key: Any) -> RawDecision:
    return {"action": "press", "key": str(key).lower()}


def _translate_swipe(arguments: dict[str, Any]) -> RawDecision:
    return {"action": "swipe", "point": arguments["coordinate"], "to": {"point": arguments["coordinate2"]}}


ACTION_TRANSLATORS: ActionTranslators = {
    "click": lambda args: {"action": "tap", "point": args["coordinate"]},
    "long_press": lambda args: {
        "action": "long_press",
        "point": args["coordinate"],
        "seconds": args.get("time"),
    },
    "swipe": _translate_swipe,
    "scroll": _translate_swipe,
    "type": lambda args: {"action": "type", "text": args["text"]},
    "key": lambda args: _translate_key(args["text"]),
    # These models use Menu for the list of recent apps.
    "system_button": lambda args: _translate_key("recent" if str(args["button"]).lower() == "menu" else args["button"]),
    "open": lambda args: {"action": "open_app", "app": args["text"]},
    "wait": lambda args: translate_wait(args.get("time")),
    "interact": lambda args: {"action": "take_over", "reason": args["text"]},
    "answer": lambda args: translate_finish(args["text"]),
    "terminate": lambda args: {"action": "finish", "status": args["status"], "answer": args.get("text")},
}


def parse_response(response: ModelResponse) -> RawDecision:
    preamble, calls = extract_tool_calls(response)
    name, arguments = require_single(calls, "tool call")
    raw_decision = translate_action(arguments.get("action", name), arguments, ACTION_TRANSLATORS)
    notes = re.findall(r"^Note[:：](.+)$", preamble, re.MULTILINE)
    action_text = re.split(r"Action[:：]", re.sub(r"(?m)^Note[:：].*$", "", preamble))[-1]
    return raw_decision | {"intent": extract_intent(action_text), "notes": notes}


def format_response(response: ModelResponse) -> str:
    """Format an accepted response as an assistant message, whether or not the server parsed its tool call."""
    preamble, calls = extract_tool_calls(response)
    return f"{preamble}\n{format_tool_call(calls[0])}".lstrip()
