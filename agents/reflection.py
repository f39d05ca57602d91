"""The Reflection agent: evaluates actions, reports risky elements, and verifies that the task is complete."""

import json
import re
from collections.abc import Sequence
from typing import Any

from agents.agent_model import AgentModel
from agents.dialects.response_parser import extract_json_objects, flatten_to_text, require_single, strip_reasoning
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse
from agents.prompts.step_overview import OVERVIEW_TOKENS, compose_step_overview
from agents.types import AgentContext, ExecutedAction, Outcome, ReportedRiskKind, Verdict
from perception.screen import MaskedScreen

# A, B and C are Mobile-Agent-v2's names for the three outcomes.
_OUTCOME_ALIASES: dict[str, Outcome] = {
    "correct": "correct",
    "a": "correct",
    "wrong_page": "wrong_page",
    "b": "wrong_page",
    "no_op": "no_op",
    "noop": "no_op",
    "c": "no_op",
}
_OUTCOME_LINE = re.compile(r"(?im)^[#* ]*outcome[#*:： \n]+([\w -]+?)[* ]*(?:[:：.]|$)")
_ELEMENT_NUMBER = re.compile(r"(?<![\d.$€£¥])\d{1,4}(?![\d.])")
_RISK_CHECK_TOKENS = 600


class ReflectionAgent:
    def __init__(self, model: AgentModel) -> None:
        self._model = model

    def evaluate_actions(
        self,
        context: AgentContext,
        actions: Sequence[ExecutedAction],
        intent: str,
        transient_screen: MaskedScreen | None = None,
    ) -> Verdict:
        """Return whether `actions` achieved `intent`, which elements are risky now, and whether the task is complete.

        `transient_screen` is a frame from after the actions, which may contain a message that has disappeared.
        """
        overview = compose_step_overview(actions, (context.annotated_screen or context.require_screen()).image)
        values = {"actions": actions, "intent": intent, "transient_screen": transient_screen}
        return parse_verdict(self._model.send_image_prompt("reflection", context, overview, values, OVERVIEW_TOKENS))

    def find_risky_elements(self, context: AgentContext) -> Verdict:
        """Return a verdict with only `risky_elements`, for a screen that no evaluated action led to."""
        image = (context.annotated_screen or context.require_screen()).image
        verdict = parse_verdict(self._model.send_image_prompt("risk_check", context, image, {}, _RISK_CHECK_TOKENS))
        return Verdict(None, risky_elements=verdict.risky_elements)

    def verify_completion(self, context: AgentContext, answer: str, thought: str = "") -> Verdict:
        """Return the outcome `correct` if the instruction, or `context.task.goal` if it is set, is complete.

        `answer` and `thought` are from the agent's finish. Either may say that the agent has given up.
        """
        image = context.require_screen().image
        if context.last_action:
            image = compose_step_overview([context.last_action], image)
        values = {"answer": answer, "thought": thought}
        return parse_verdict(self._model.send_image_prompt("finish_check", context, image, values))


def parse_verdict(response: ModelResponse) -> Verdict:
    """Return the verdict in `response`. Its outcome is None unless the response names exactly one outcome."""
    risky_elements: dict[int, ReportedRiskKind] = {}
    try:
        text = strip_reasoning(response)
        all_objects = list(extract_json_objects(text))
        # A reported risk counts even if the outcome is unclear.
        for item in all_objects:
            risky_elements |= _parse_risky_elements(item.get("risky"))
        objects = [item for item in all_objects if "outcome" in item]
        # A single letter without a label may be the start of a truncated sentence, so it is not an alias.
        names = [item["outcome"] for item in objects] or _OUTCOME_LINE.findall(text) or [text if len(text) > 1 else ""]
        normalized_names = [re.sub(r"[ -]", "_", str(name).strip().lower()) for name in names]
        outcome = require_single(map(_OUTCOME_ALIASES.get, normalized_names), "outcome")
    except InvalidResponseError as error:
        return Verdict(None, str(error), risky_elements=risky_elements)
    fields = objects[0] if objects else {"reason": flatten_to_text(text)[:300]}
    answer = fields.get("answer")
    return Verdict(
        outcome,
        flatten_to_text(fields.get("reason")),
        has_given_up=set(normalized_names) == {"gave_up"},
        risky_elements=risky_elements,
        is_task_complete=outcome == "correct" and bool(objects) and all(o.get("complete") is True for o in objects),
        answer=answer if isinstance(answer, str) else "" if answer is None else json.dumps(answer, ensure_ascii=False),
    )


def _parse_risky_elements(value: Any) -> dict[int, ReportedRiskKind]:
    """Parse `{"12": "pay"}`. Models also write `[12]`, `{"pay": [12]}` and `[{"element": 12, "kind": "pay"}]`."""
    entries = value.items() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    risky_elements: dict[int, ReportedRiskKind] = {}
    for text in map(str, entries):
        kind: ReportedRiskKind = "pay" if "pay" in text else "delete" if "delete" in text else "other"
        risky_elements |= dict.fromkeys(map(int, _ELEMENT_NUMBER.findall(text)), kind)
    return risky_elements
