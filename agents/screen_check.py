"""Asks a model whether a statement is true of one screen. The model receives no actions, so it can only look."""

from typing import NamedTuple

from agents.agent_model import AgentModel
from agents.dialects.response_parser import extract_json_objects, flatten_to_text, require_single, strip_reasoning
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse
from agents.types import AgentContext

_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}


class CheckResult(NamedTuple):
    is_true: bool | None  # None if the model gave no clear answer
    reason: str


class ScreenChecker:
    def __init__(self, model: AgentModel) -> None:
        self._model = model

    def check_statement(self, context: AgentContext, statement: str) -> CheckResult:
        image = context.require_screen().image
        return _parse_result(self._model.send_image_prompt("screen_check", context, image, {"statement": statement}))


def _parse_result(response: ModelResponse) -> CheckResult:
    try:
        text = strip_reasoning(response)
        objects = [item for item in extract_json_objects(text) if "answer" in item]
        answers = [item["answer"] for item in objects] or [text]
        is_true = require_single((_ANSWERS.get(str(answer).strip(" .\n").lower()) for answer in answers), "answer")
    except InvalidResponseError as error:
        return CheckResult(None, str(error))
    return CheckResult(is_true, flatten_to_text(objects[0].get("reason") if objects else text)[:300])
