"""Tests of the `answer` argument, which specifies the type or JSON schema of the answer."""

import datetime

import pytest
from pydantic import BaseModel, field_validator

from mobile_agent import Agent, UsageError, read_run
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH


class Offer(BaseModel):
    price: int
    until: datetime.date

    @field_validator("price")
    @classmethod
    def _require_positive_price(cls, price):
        assert price > 0, "price must be positive"
        return price


def create_offer_server(*prices):
    return FakeModelServer([FINISH | {"answer": [{"price": price, "until": "2027-03-01"}]} for price in prices])


def test_schema_violation_is_returned_to_the_model(agent_factory):
    model = create_offer_server("cheap", 299)
    result = agent_factory(model).run("List the offers", answer=list[Offer])
    assert result.answer == [Offer(price=299, until=datetime.date(2027, 3, 1))]
    first_request, second_request = model.get_requests("decision")
    assert '"until"' in first_request.text
    assert "does not fit" in second_request.text


def test_validator_rejection_is_recorded_as_failed_check(agent_factory, tmp_path):
    result = agent_factory(create_offer_server(0)).run(
        "List the offers", answer=list[Offer], save_flow=tmp_path / "flow.txt"
    )
    assert (result.status, result.answer) == ("failed_check", None)
    assert "$.0.price" in result.message
    assert "price must be positive" in result.message
    assert read_run(result.run_dir).result.status == "failed_check"
    assert not (tmp_path / "flow.txt").exists()


@pytest.mark.parametrize(
    ("answer_type", "expected_status", "expected_answer"),
    [
        (int, "success", 42),
        ({"type": "integer"}, "success", 42),
        ({"type": "string"}, "success", "42"),
        ({"type": "integer", "maximum": 9}, "failed_check", None),
        (Offer, "failed_check", None),
    ],
)
def test_flow_answer_is_validated_against_the_schema(agent_factory, answer_type, expected_status, expected_answer):
    result = agent_factory().run('Give the answer "42"', answer=answer_type)
    assert (result.status, result.answer) == (expected_status, expected_answer)


@pytest.mark.parametrize("answer_type", [{"type": "whole number"}, Agent, "a list of prices", 5])
def test_invalid_answer_type_is_rejected_before_the_run(answer_type):
    with pytest.raises(UsageError, match="answer"):
        Agent().stream("Count the notes", answer=answer_type)
