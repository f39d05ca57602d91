"""The autoglm dialect: reasoning, then `do(action="Tap", element=[x,y])` or `finish(message="...")`."""

import re

from agents.dialects.response_parser import CALL_START, parse_call, split_reasoning, strip_reasoning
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

STATUS_CHOICES = StatusChoices('finish(message="SUCCESS")', 'finish(message="FAILURE")')

ACTION_TRANSLATORS: ActionTranslators = {
    "Launch": lambda args: {"action": "open_app", "app": args["app"]},
    # The model adds `message` to mark a tap as sensitive.
    "Tap": lambda args: {"action": "tap", "point": args["element"], "risky": "message" in args},
    "Double Tap": lambda args: {"action": "double_tap", "point": args["element"]},
    "Long Press": lambda args: {"action": "long_press", "point": args["element"]},
    "Swipe": lambda args: {"action": "swipe", "point": args["start"], "to": {"point": args["end"]}},
    # The model was trained to expect that typing clears the field.
    "Type": lambda args: {"action": "type", "text": args["text"], "replace": True},
    "Type_Name": lambda args: {"action": "type", "text": args["text"], "replace": True},
    "Back": lambda args: {"action": "press", "key": "back"},
    "Home": lambda args: {"action": "press", "key": "home"},
    "Enter": lambda args: {"action": "press", "key": "enter"},
    "Wait": lambda args: translate_wait(args.get("duration")),
    "Take_over": lambda args: {"action": "take_over", "reason": args.get("message") or "The model needs your help."},
    "Interact": lambda args: {
        "action": "ask_user",
        "question": args.get("message") or "Several options fit. Which one?",
    },
    "Note": lambda args: {"action": "wait", "seconds": 0.1, "notes": [args["message"]]},
    # A request to summarize the page. The official client calls no service, so it is treated as a Note without text.
    "Call_API": lambda args: {"action": "wait", "seconds": 0.1, "notes": ["True"]},
}


def parse_response(response: ModelResponse) -> RawDecision:
    thought, preamble, answer = _split_response(response)
    name, positional_arguments, arguments = parse_call(answer, "do|finish", "text|message|app|instruction")
    is_invalid_finish = name == "finish" and not (arguments.keys() == {"message"} and _is_final_call(preamble, answer))
    if positional_arguments or is_invalid_finish:
        raise InvalidResponseError(
            'Give one call with named arguments, such as do(action="Back") or finish(message="...").'
        )
    if name == "finish":
        return translate_finish(arguments["message"]) | {"intent": extract_intent(thought)}
    raw_decision = translate_action(arguments.get("action"), arguments, ACTION_TRANSLATORS)
    if raw_decision.get("notes") == ["True"]:  # the trained form: the note's content is in the reasoning
        raw_decision["notes"] = [extract_intent(thought, 600)]
    return raw_decision | {"intent": extract_intent(thought)}


def format_response(response: ModelResponse) -> str:
    """Format an accepted response as an assistant message, with the tags that servers often strip."""
    thought, _, answer = _split_response(response)
    return f"<think>{thought.strip()}</think><answer>{answer[: answer.rindex(')') + 1].strip()}</answer>"


def _split_response(response: ModelResponse) -> tuple[str, str, str]:
    """Return the thought, the untagged text before the call, and the text from the call onward."""
    text = strip_reasoning(response)
    preamble, answer_tag, answer = text.partition("<answer>")
    if not answer_tag:
        preamble, answer = re.split(rf"{CALL_START}(?=(?:do|finish)\()|$", text, maxsplit=1)
    return split_reasoning(response.text)[0] or response.reasoning or preamble, preamble, answer


def _is_final_call(preamble: str, answer: str) -> bool:
    """Return whether the call ends the response, and is not part of the reasoning or of a malformed call."""
    return "action=" not in preamble and re.search(r"""['"]\s*\)(\s|`|<[^<>]*>)*$""", answer) is not None
