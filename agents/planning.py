"""The Planning agent: splits the instruction into subgoals and summarizes the progress."""

import re

from agents.agent_model import AgentModel
from agents.dialects.response_parser import extract_json_objects, flatten_to_text, require_single, strip_reasoning
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse
from agents.types import AgentContext, Plan

MAX_SUBGOALS = 20
_LIST_MARKER = re.compile(r"^(\d+[.)] |\d+、|- )")


class PlanningAgent:
    def __init__(self, model: AgentModel) -> None:
        self._model = model

    def update_plan(self, context: AgentContext) -> Plan | None:
        """Return the remaining subgoals and the progress, or None if the response cannot be parsed.

        The prompt has no image, and `context.screen` may be None.
        """
        response, _ = self._model.send_prompt("planning", context, lambda builder: builder.render_prompt("planning"))
        return parse_plan(response)


def parse_plan(response: ModelResponse) -> Plan | None:
    """Return the plan in `response`, or None if it does not contain exactly one."""
    try:
        fields = require_single(
            (item for item in extract_json_objects(strip_reasoning(response)) if "plan" in item), "plan"
        )
    except InvalidResponseError:
        return None
    entries = fields["plan"].splitlines() if isinstance(fields["plan"], str) else fields["plan"]
    if not isinstance(entries, list):
        return None
    subgoals = [_LIST_MARKER.sub("", flatten_to_text(entry)) for entry in entries]
    return Plan(tuple(filter(None, subgoals))[:MAX_SUBGOALS], flatten_to_text(fields.get("progress")))
