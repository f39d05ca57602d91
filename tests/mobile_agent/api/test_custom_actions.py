"""Tests of custom actions, which are passed to `Agent` as typed functions."""

import asyncio
from typing import Annotated, Literal

import pytest
from pydantic import Field

from mobile_agent import ActionFailed, Agent, UsageError, read_run
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH


def test_custom_action_is_listed_in_the_prompt_validated_and_called(agent_factory):
    async def find_number(
        name: Annotated[str, Field(description="a first name")], line: Literal["home", "work"] = "home"
    ):
        """Find a number in the company's directory."""
        calls.append((name, line, asyncio.current_task()))
        if name != "Bob":
            raise ActionFailed(f"No contact is named {name}.")
        return {"number": 5550123}

    async def run_scenario():
        return await agent_factory(model, actions=[find_number]).arun("Find Bob's number"), asyncio.current_task()

    calls = []
    argument_sets = [{"name_": "Bob", "line": "boat"}, {"name_": "Rob"}, {"name_": "Bob", "line": "work"}]
    model = FakeModelServer([*({"action": "find_number", **fields} for fields in argument_sets), FINISH])
    result, calling_task = asyncio.run(run_scenario())

    assert calls == [("Rob", "home", calling_task), ("Bob", "work", calling_task)]
    prompts = [request.text for request in model.get_requests("decision")]
    assert "find_number(name_: a first name, line?: home|work)" in prompts[0]
    assert "Find a number in the company's directory." in prompts[0]
    assert "No contact is named Rob." in prompts[2]
    assert "5550123" in prompts[3]
    assert [step.executed for step in read_run(result.run_dir).steps] == [False, True, True]


def test_camel_case_and_reserved_names_are_converted(agent_factory):
    def sendEmail(index: int):
        calls.append(index)

    calls = []
    model = FakeModelServer([{"action": "send_email", "index_": 3}, FINISH])
    assert agent_factory(model, actions=[sendEmail]).run("Send the third").ok
    assert calls == [3]
    assert "send_email(index_: integer)" in model.get_requests("decision")[0].text


def tap(x: int):
    pass


def take_untyped_parameter(text):
    pass


def take_variadic_parameter(*texts: str):
    pass


def take_unserializable_parameter(agent: Agent):
    pass


def do_nothing():
    pass


@pytest.mark.parametrize(
    ("functions", "expected_message"),
    [
        ([tap], "'tap' is reserved for a built-in action"),
        ([take_untyped_parameter], "`text: str`"),
        ([take_variadic_parameter], "must accept a keyword argument and have a type annotation"),
        ([take_unserializable_parameter], "JSON-serializable types"),
        ([lambda: None], "defined with `def`"),
        ([do_nothing, do_nothing], "the same name, 'do_nothing'"),
    ],
)
def test_invalid_action_function_is_rejected(functions, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        Agent(actions=functions)


def test_native_dialect_rejects_custom_actions():
    with pytest.raises(UsageError, match="fixed set of actions"):
        Agent(actions=[do_nothing], model="autoglm-phone").run("Do something")


def test_custom_action_may_have_the_name_of_a_testing_action(agent_factory):
    def rotate(degrees: int):
        calls.append(degrees)

    calls = []
    model = FakeModelServer([{"action": "rotate", "degrees": 45}, FINISH])
    assert agent_factory(model, actions=[rotate]).run("Turn the dial").ok
    assert calls == [45]
