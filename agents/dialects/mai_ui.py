"""The mai-ui dialect: reasoning in <thinking> tags, then a `mobile_use` call whose arguments differ from Qwen's."""

import re
from typing import Any

from agents.dialects import qwen
from agents.dialects.response_parser import require_single, split_reasoning
from agents.dialects.status_question import StatusChoices
from agents.dialects.tool_calls import extract_tool_calls, format_tool_call
from agents.dialects.translation import ActionTranslators, extract_intent, translate_action
from agents.dialects.validation import RawDecision
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse

# MAI-UI specifies the finger's direction, whereas `scroll` takes the direction of the content to reveal.
SCROLL_DIRECTIONS = {"up": "down", "down": "up", "left": "right", "right": "left"}
STATUS_CHOICES = StatusChoices(qwen.format_terminate_call("success"), qwen.format_terminate_call("fail"))


def _translate_swipe(arguments: dict[str, Any]) -> RawDecision:
    direction = str(arguments["direction"]).lower()
    if direction not in SCROLL_DIRECTIONS:
        raise InvalidResponseError(
            f"The direction of swipe is {direction!r}. Use one of: {', '.join(SCROLL_DIRECTIONS)}."
        )
    return {"action": "scroll", "point": arguments.get("coordinate") or None, "direction": SCROLL_DIRECTIONS[direction]}


def _translate_terminate(arguments: dict[str, Any]) -> RawDecision:
    status = "failure" if arguments["status"] == "fail" else arguments["status"]
    return {"action": "finish", "status": status, "answer": arguments.get("text")}


ACTION_TRANSLATORS: ActionTranslators = {
    **{
        name: qwen.ACTION_TRANSLATORS[name]
        for name in ("click", "long_press", "type", "system_button", "open", "wait", "answer")
    },
    "double_click": lambda args: {"action": "double_tap", "point": args["coordinate"]},
    "swipe": _translate_swipe,
    # The official client performs a drag as a swipe. An initial hold would long-press a list row or a picker.
    "drag": lambda args: {
        "action": "swipe",
        "point": args["start_coordinate"],
        "to": {"point": args["end_coordinate"]},
    },
    "ask_user": lambda args: {"action": "ask_user", "question": args["text"]},
    "terminate": _translate_terminate,
}


def parse_response(response: ModelResponse) -> RawDecision:
    preamble, calls = extract_tool_calls(response)
    name, arguments = require_single(calls, "tool call")
    raw_decision = translate_action(arguments.get("action", name), arguments, ACTION_TRANSLATORS)
    thought, note_pattern = _get_thought(response, preamble), re.compile(r"^Note[:：](.+)$", re.MULTILINE)
    return raw_decision | {
        "intent": extract_intent(note_pattern.sub("", thought)),
        "notes": note_pattern.findall(thought),
    }


def format_response(response: ModelResponse) -> str:
    """Format an accepted response as an assistant message, with compact JSON as in the official client."""
    preamble, calls = extract_tool_calls(response)
    return f"<thinking>\n{_get_thought(response, preamble)}\n</thinking>\n{format_tool_call(calls[0], (',', ':'))}"


def _get_thought(response: ModelResponse, untagged_text: str) -> str:
    return split_reasoning(response.text)[0] or response.reasoning.strip() or untagged_text
