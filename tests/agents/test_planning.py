"""The parsing of the Planning agent's response."""

from agents.llm.messages import ModelResponse
from agents.planning import parse_plan
from agents.types import Plan


def test_plan_string_is_split_into_subgoals():
    response = ModelResponse('{"plan": "1. Open it\\n2. Set 3.5 s", "progress": null}')
    assert parse_plan(response) == Plan(("Open it", "Set 3.5 s"))
