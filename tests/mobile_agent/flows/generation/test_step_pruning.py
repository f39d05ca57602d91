"""Which recorded steps a saved flow keeps."""

import pytest

from mobile_agent.flows.generation.step_pruning import remove_redundant_steps
from mobile_agent.records.models import Step
from perception.screen import Box, Element


def make_step(number, action, before, **fields):
    return Step(by="agent", number=number, action=action, summary="", before=before, started=0, **fields)


@pytest.mark.parametrize(("next_screen", "expected_actions"), [("0002", ["tap", "press"]), ("0001", ["press"])])
def test_typing_that_only_opened_a_picker_is_kept_as_its_tap(next_screen, expected_actions):
    typing = {"action": "type", "point": [9, 9], "text": "04272018"}
    steps = [
        make_step(1, typing, "0001", points=[(9, 9)], executed=False, partial=True),
        make_step(2, {"action": "press", "key": "enter"}, next_screen, after="0003", changed=True),
    ]
    assert [step.action["action"] for step in remove_redundant_steps(steps, None, set())] == expected_actions


@pytest.mark.parametrize(("role", "expected_numbers"), [("button", [1, 2]), ("text", [2])])
def test_tap_without_a_visible_effect_is_kept_only_on_a_button(role, expected_numbers):
    target = Element(1, "text", "Shutter", Box(0, 0, 20, 20), (9, 9), role=role)
    steps = [
        make_step(1, {"action": "tap", "element": 1}, "0001", after="0001", changed=False, target=target),
        make_step(2, {"action": "press", "key": "enter"}, "0001", after="0002", changed=True),
    ]
    assert [step.number for step in remove_redundant_steps(steps, None, set())] == expected_numbers
