"""Assertions, `Check:` steps, numbers and answer schemas in complete runs."""

import pytest

from mobile_agent.flows.replay.answers import find_answer_line
from mobile_agent.flows.syntax.parser import parse_flow
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, make_tap_reply

READ_NUMBER = "open Notes\nTap Gift ideas\nGet the number in Gift ideas as $n\n"
OBJECT_SCHEMA = {"type": "object", "properties": {"note_count": {"type": "integer"}}, "required": ["note_count"]}


@pytest.mark.parametrize(
    "instruction",
    ["Assert Tax return", "open Notes\nAssert the list is empty", "open Chat\nAssert the Send button is gone"],
)
def test_assertion_is_evaluated_without_the_model(run_task, phone, instruction):
    with FakeModelServer([FINISH]) as model:
        assert (run_task(phone, instruction, model).status, model.log) == ("failed_check", [])


@pytest.mark.parametrize(
    ("step", "reply", "expected_status"),
    [
        ('Check: "a note is about $topic"', {"answer": "yes", "reason": "Travel plans"}, "success"),
        ("判断：“a note is about $topic”", {"answer": "no", "reason": "no such note"}, "failed_check"),
        ('Check: "a note is about $topic"', {"answer": "unclear"}, "failed_check"),
        ('Check: "a note is about $topic"', "Yes and no.", "failed_check"),
        ('Check: "a note is about $topic"', {"action": "press", "key": "home"}, "failed_check"),
    ],
)
def test_check_passes_only_on_a_clear_yes(run_task, phone, step, reply, expected_status):
    with FakeModelServer(finish_check=[reply]) as model:
        result = run_task(phone, f"open Notes\n{step}", model, variables={"topic": "travel"})
    (request,) = model.log
    assert (result.status, result.checked_by) == (expected_status, ("model",) if result.ok else ())
    assert '"a note is about travel"' in request.user and request.find_element("Travel plans") and request.images


def test_read_number_is_compared_by_value(run_task, phone):
    phone.display.notes.notes["Gift ideas"] = "482 913"
    result = run_task(phone, READ_NUMBER + "Assert $n > 1000")
    assert (result.status, result.answer, result.checked_by) == ("success", "482913", ("assertion",))
    result = run_task(phone, "Assert $price > 10", variables={"price": "$9.50"})
    assert result.status == "failed_check"
    assert "line 1" in result.message and '"$9.50" > "10" is false' in result.message


@pytest.mark.parametrize(
    ("text", "expected"), [("PIN 007 123", "007123"), ("1.234,50 €", "1234,50"), ("1.234", "1.234")]
)
def test_typed_number_keeps_its_zeros_and_its_decimal_mark(run_task, phone, text, expected):
    phone.display.notes.notes["Gift ideas"] = text
    assert run_task(phone, READ_NUMBER + "open Chat\nType $n\nTap Send").ok
    assert phone.display.chat.sent == [("Alice", expected)]


def test_ambiguous_number_is_no_numeric_answer(run_task, phone):
    phone.display.notes.notes["Gift ideas"] = "1.234"
    result = run_task(phone, READ_NUMBER, answer_schema={"type": "number"})
    assert result.status == "failed_check" and "ambiguous" in result.message


def test_answer_schema_is_sent_only_with_the_goal_that_gives_the_answer(run_task, phone):
    replies = [FINISH, FINISH | {"answer": {"note_count": 4}}, FINISH | {"answer": "Done"}]
    with FakeModelServer(replies) as model:
        instruction = "open Notes\nDismiss any dialog\nCount the notes\nLeave the app"
        result = run_task(phone, instruction, model, answer_schema=OBJECT_SCHEMA)
    assert result.answer == {"note_count": 4}
    assert ["JSON schema" in request.text for request in model.get_requests("decision")] == [False, True, False]


@pytest.mark.parametrize(
    ("instruction", "schema", "expected_number"),
    [
        ("Dismiss any dialog\nCollect name and price\nGo home", OBJECT_SCHEMA, 2),
        ("Read Price\nCollect name and price", OBJECT_SCHEMA, 2),
        ("Read Price\nLeave the app", {"type": "number"}, 1),
        ("Get the name and price of the cheapest mug\nLeave the app", OBJECT_SCHEMA, 1),
        ("统计笔记\nCount the notes as $n\nType $n", OBJECT_SCHEMA, 1),
        ('Count the notes as $n\nGive the answer "[$n]"', {"type": "array"}, 2),
    ],
)
def test_answer_line_is_the_last_one_that_can_match_the_schema(instruction, schema, expected_number):
    assert find_answer_line(parse_flow(instruction, split_clauses=False).lines, schema).number == expected_number


def test_repaired_flow_keeps_the_other_clauses_of_a_line(run_task, phone):
    with FakeModelServer([make_tap_reply("Travel plans"), FINISH]) as model:
        result = run_task(phone, "open Notes, tap Trips, assert Travel plans", model)
    first_line, repaired_line, last_line = (result.run_dir / "flow.repaired.txt").read_text().splitlines()
    assert (first_line, last_line) == ("open Notes", "assert Travel plans")
    assert repaired_line.startswith('Tap "Travel plans"')


def test_version_tag_in_an_instruction_reaches_the_model(run_task, phone):
    instruction = "Tell Bob that release #v2 is ready"
    with FakeModelServer([FINISH]) as model:
        assert run_task(phone, instruction, model).ok
    assert instruction in model.get_requests("decision")[0].text


def test_saved_flow_keeps_comparisons_and_checks(run_task, phone, tmp_path):
    phone.display.notes.notes["Gift ideas"] = "Budget $1,250"
    steps, path = ["Assert $n <= 2000", 'Check: "a note is open"'], tmp_path / "saved.txt"
    with FakeModelServer(finish_check=[{"answer": "yes"}]) as model:
        assert run_task(phone, READ_NUMBER + "\n".join(steps), model, save_flow=path).ok
    assert [line.text for line in parse_flow(path.read_text(), split_clauses=False).lines[-2:]] == steps


def test_grouped_number_that_the_agents_typed_is_saved_as_a_read(run_task, phone, tmp_path):
    notes, path = phone.display.notes.notes, tmp_path / "saved.txt"
    notes["Gift ideas"] = "Locker 12 has the code 482 913"
    replies = [
        {"action": "open_app", "app": "Notes"},
        make_tap_reply("Gift ideas"),
        {"action": "open_app", "app": "Chat"},
        {"action": "type", "text": "482913"},
        FINISH,
    ]
    with FakeModelServer(replies) as model:
        assert run_task(phone, "Draft a message with the locker code", model, save_flow=path).ok
    assert 'Get the number in "Gift ideas" after "has the code"' in path.read_text()
