"""The responses from which a model chooses when it is asked for the status of its finish."""

from collections.abc import Callable
from typing import NamedTuple

from agents.dialects.validation import RawDecision
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse
from agents.types import FinishStatus


class StatusChoices(NamedTuple):
    """The two valid responses, in a dialect's own syntax."""

    success: str
    failure: str


def parse_status(
    response: ModelResponse, choices: StatusChoices, parse_response: Callable[[ModelResponse], RawDecision]
) -> FinishStatus | None:
    """Return the status of the choice that `response` equals once both are parsed, or None if it equals neither."""

    def parse_choice(candidate: ModelResponse) -> tuple[object, object]:
        raw_decision = parse_response(candidate)
        status = raw_decision.get("status")
        return raw_decision["action"], status if isinstance(status, str) else raw_decision.get("answer")

    try:
        choice = parse_choice(response)
    except InvalidResponseError:
        return None
    if choice == parse_choice(ModelResponse(choices.success)):
        return "success"
    return "failure" if choice == parse_choice(ModelResponse(choices.failure)) else None
