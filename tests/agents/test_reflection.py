"""The Reflection agent's prompt inputs and verdict parsing."""

import pytest

from agents.llm.messages import ModelResponse
from agents.prompts.step_overview import compose_step_overview
from agents.reflection import parse_verdict
from agents.types import ExecutedAction
from tests.support.context_fixtures import (
    make_context,
    make_element,
    make_executed_taps,
    make_screen,
    make_team,
)
from tests.support.fake_model_server import FakeModelServer


def test_prompt_includes_text_of_the_transient_screen():
    with FakeModelServer() as server:
        make_team(server).reflection.evaluate_actions(
            make_context(), make_executed_taps(), "", transient_screen=make_screen(make_element(1, "Name is required"))
        )
    assert 'for a moment: "Name is required"' in server.log[0].user


def test_evaluation_supports_a_rotated_screen():
    with FakeModelServer() as server:
        verdict = make_team(server).reflection.evaluate_actions(
            make_context(), make_executed_taps(make_screen(size=(2400, 1080))), ""
        )
    assert verdict.outcome == "correct"


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('```json\n{"outcome": "No-Op", "reason": "same"}\n```', "no_op"),
        ("{'outcome': 'B'}", "wrong_page"),
        ("Outcome: correct", "correct"),
        ('{"outcome": "correct"} {"outcome": "no_op"}', None),
        ('{"outcome": "not correct"}', None),
        ("That is not correct.", None),
    ],
)
def test_verdict_outcome_is_parsed_or_none(text, outcome):
    assert parse_verdict(ModelResponse(text)).outcome == outcome


@pytest.mark.parametrize(
    ("risky", "expected"),
    [
        ('{"12": "pay", "3": "delete"}', {12: "pay", 3: "delete"}),
        ("[12, 3]", {12: "other", 3: "other"}),
        ('{"pay": [12, 3], "delete": []}', {12: "pay", 3: "pay"}),
        ('[{"element": 7, "kind": "delete"}]', {7: "delete"}),
        ('{"5": "pay $4.99"}', {5: "pay"}),
        ("{}", {}),
        ("null", {}),
        ("false", {}),
    ],
)
def test_risky_elements_are_parsed_even_without_an_outcome(risky, expected):
    assert parse_verdict(ModelResponse(f'{{"outcome": "unsure", "risky": {risky}}}')).risky_elements == expected


def test_overview_marks_the_touch_point_of_each_action():
    screen = make_screen(size=(600, 1200))
    actions = [ExecutedAction(number, "tap", screen, ((300, 600),)) for number in range(1, 8)]
    overview = compose_step_overview(actions, screen.image)
    is_marked = (overview == (200, 0, 255)).all(axis=2)
    assert overview.shape == (1200, 2 * 308 + 600, 3)
    assert all(is_marked[top + 275 : top + 320, left + 125 : left + 170].any() for top in (0, 600) for left in (0, 308))
    assert not is_marked[:, -600:].any()
