"""How a run ends after a finish, with and without a status, Reflection and `expect`."""

import json

import pytest

from mobile_agent.records.run_directory import read_run
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, read_steps, run_task_on_phone

HOTEL_FOUND = "任务完成！已找到酒店，该房型不能取消。"
NOT_PLACED = "The order was not placed"
SUCCESS, FAILURE = 'finish(message="SUCCESS")', 'finish(message="FAILURE")'
GAVE_UP = {"outcome": "gave_up", "reason": "It says that it could not."}
COUNT_SCHEMA = {"type": "object", "required": ["count"]}


def format_mobile_use(**arguments):
    return f"<tool_call>{json.dumps({'name': 'mobile_use', 'arguments': arguments})}</tool_call>"


def format_finish(message, dialect="autoglm"):
    replies = {"autoglm": f"finish(message={message!r})", "ui-tars": f"Action: finished(content={message!r})"}
    return replies.get(dialect, format_mobile_use(action="answer", text=message))


@pytest.fixture(scope="module")
def phone():
    with VirtualPhone(Handset(size=(360, 780))) as phone:
        yield phone


@pytest.fixture
def run_replies(phone, tmp_path):
    """Run scripted replies, and return the result and the requests. Reflection is on only if `verdict` is given."""

    def run_replies(*replies, dialect="autoglm", verdict=None, **settings):
        settings |= {"reflection_model": "general"} if verdict else {"reflection_switch": False}
        with FakeModelServer(replies, finish_check=[verdict]) as server:
            result = run_task_on_phone(
                phone, "Do the task", tmp_path, server, dialect=dialect, planning_switch=False, **settings
            )
        return result, server.log

    return run_replies


@pytest.mark.parametrize(
    ("dialect", "message", "status_reply"),
    [
        ("autoglm", NOT_PLACED, FAILURE),
        ("autoglm", "余额不足", f"<think>没有付款</think><answer>{FAILURE}</answer>"),
        ("ui-tars", "The card was declined", "Thought: no.\nAction: finished(content='FAILURE')"),
        ("qwen", "Only two seats are left", format_mobile_use(action="terminate", status="failure")),
        ("mai-ui", "店铺已打烊", format_mobile_use(action="terminate", status="fail")),
        ("json", "Zed has left the group", {"action": "finish", "status": "failure"}),
    ],
)
def test_failure_in_the_status_turn_ends_as_gave_up(run_replies, dialect, message, status_reply):
    result, requests = run_replies(format_finish(message, dialect), status_reply, dialect=dialect)
    assert (result.status, result.message, len(requests)) == ("gave_up", message, 2)
    assert [step.action["status"] for step in read_steps(result)] == ["failure"]


@pytest.mark.parametrize(
    ("dialect", "message", "status_reply"),
    [
        ("autoglm", HOTEL_FOUND, SUCCESS),
        ("ui-tars", "I deleted the failed download", "Action: finished(content='SUCCESS')"),
        ("qwen", "There are no unread messages", format_mobile_use(action="terminate", status="success")),
        ("mai-ui", "已发送：抱歉，我无法参加", format_mobile_use(action="terminate", status="success")),
    ],
)
def test_success_in_the_status_turn_keeps_the_answer(run_replies, dialect, message, status_reply):
    result, requests = run_replies(format_finish(message, dialect), status_reply, dialect=dialect)
    assert (result.status, result.answer, result.checked_by) == ("success", message, ())
    assert [role for role, _ in requests[1].conversation] == ["system", "user", "assistant", "user"]
    assert [call.agent for call in read_run(result.run_dir).calls] == ["decision", "finish_check"]


@pytest.mark.parametrize(
    "status_reply",
    [format_finish(NOT_PLACED), format_finish("No SUCCESS"), 'do(action="Home")', f"{SUCCESS}\n{FAILURE}", "Yes"],
)
def test_unclear_status_is_failed_check_with_the_message(run_replies, phone, status_reply):
    result, requests = run_replies(format_finish(NOT_PLACED), status_reply)
    assert (result.status, len(requests), phone.events("key")) == ("failed_check", 2, [])
    assert NOT_PLACED in result.message


@pytest.mark.parametrize(
    ("message", "verdict", "expected_status"),
    [(HOTEL_FOUND, {"outcome": "correct"}, "success"), ("余额不足", GAVE_UP, "gave_up")],
)
def test_reflection_decides_without_a_status_turn(run_replies, message, verdict, expected_status):
    result, requests = run_replies(f"<think>看完了</think>{format_finish(message)}", verdict=verdict)
    assert (result.status, [request.agent for request in requests]) == (expected_status, ["decision", "finish_check"])
    assert message in requests[1].user and "看完了" in requests[1].user


def test_reflection_overrides_a_success_status_whose_answer_gives_up(run_replies):
    result, requests = run_replies(FINISH | {"answer": NOT_PLACED}, dialect="json", verdict=GAVE_UP)
    assert (result.status, result.message, len(requests)) == ("gave_up", NOT_PLACED, 2)


def test_unparsable_verdict_is_failed_check_with_the_message(run_replies):
    result, _ = run_replies(format_finish(NOT_PLACED), verdict="Hard to say")
    assert result.status == "failed_check" and NOT_PLACED in result.message


def test_expected_text_decides_without_a_status_turn(run_replies):
    result, requests = run_replies(format_finish(HOTEL_FOUND), expect=["Calculator"])
    assert (result.status, result.checked_by, len(requests)) == ("success", ("expect",), 1)


@pytest.mark.parametrize("verdict", [None, GAVE_UP])
@pytest.mark.parametrize("settings", [{"expect": ["Order placed"]}, {"answer_schema": COUNT_SCHEMA}])
def test_giving_up_is_not_rejected_for_a_missing_text_or_the_schema(run_replies, verdict, settings):
    result, requests = run_replies(format_finish("余额不足"), FAILURE, verdict=verdict, **settings)
    assert (result.status, result.message, len(requests)) == ("gave_up", "余额不足", 2)


@pytest.mark.parametrize("verdict", [None, {"outcome": "correct"}])
def test_claimed_success_cannot_override_a_missing_text(run_replies, verdict):
    result, _ = run_replies(SUCCESS, verdict=verdict, expect=["Order placed"])
    assert result.status == "failed_check" and "Order placed" in result.message


def test_claimed_success_that_violates_the_schema_is_sent_back(run_replies):
    replies = format_finish("Three"), SUCCESS, format_finish('{"count": 3}'), SUCCESS
    result, requests = run_replies(*replies, answer_schema=COUNT_SCHEMA)
    assert (result.status, result.answer) == ("success", {"count": 3})
    assert "does not fit its schema" in requests[2].user


def test_numeric_answer_that_matches_the_schema_is_accepted(run_replies):
    result, requests = run_replies(format_finish("3"), SUCCESS, answer_schema={"type": "integer"})
    assert (result.status, len(requests)) == ("success", 2)
