"""Typed text is read back. Each outcome is judged by what the virtual phone saved or sent."""

from functools import cache

import pytest

from controller.actions import MAX_TEXT_LENGTH
from mobile_agent.loop.conversation import create_history_entry
from mobile_agent.runtime.run_request import SharedResources
from mobile_agent.settings import load_settings
from mobile_agent.virtual.conditions import Conditions
from tests.support.ocr import get_ocr_directory
from tests.support.phones import adb_server  # noqa: F401
from tests.support.runs import FINISH, GIVE_UP, read_steps
from tests.support.typing_runs import TypingCase, build_replies, get_submitted_texts, run_typing_case

DIGITS = TypingCase("Plain", "13800138000")
DROPS = {"dropped_character_rate": 0.3}
SWAPS = {"swapped_character_rate": 0.4}
SLOW_TREE = {"dump_seconds": 1.1}  # so slow that a flow does not request a tree for each screen
NO_TREE = {"dump_fault": "empty"}
TAP_SAVE = {"action": "tap", "label": "Save"}


@cache
def get_resources(perception):
    return SharedResources(load_settings(perception=perception, ocr_models=get_ocr_directory()))


@pytest.fixture
def run_case(tmp_path, adb_server):  # noqa: F811
    def run(case, conditions=(), perception="tree", **options):
        options |= {"server": adb_server, "perception": perception, "resources": get_resources(perception)}
        return run_typing_case(case, tmp_path, Conditions(**dict(conditions)), **options)

    return run


@pytest.mark.parametrize(
    ("case", "conditions", "perception"),
    [
        (DIGITS, DROPS, "auto"),
        (DIGITS, DROPS | NO_TREE, "vision"),
        (TypingCase("Chat", "明天下午三点开会"), SWAPS, "auto"),
        (TypingCase("Card", "4111222233334444"), SWAPS, "tree"),
        (TypingCase("Password", "open-sesame"), DROPS, "tree"),
        (TypingCase("Code", "482913"), DROPS, "tree"),
        (TypingCase("Plain", " and two lemons", previous_text="Milk, eggs"), DROPS | SLOW_TREE, "auto"),
        (TypingCase("Phone", "1234567", previous_text="555"), DROPS, "tree"),
    ],
)
def test_single_fault_is_repaired_before_save(run_case, case, conditions, perception):
    result, phone = run_case(case, conditions | {"max_typing_faults": 1}, perception)
    assert len(phone.events("typing_fault")) == 1
    assert result.ok, result.message
    assert get_submitted_texts(phone.display) == [case.expected_text]
    assert "retyped once" in read_steps(result)[0].result


@pytest.mark.parametrize(("conditions", "perception"), [(DROPS, "auto"), (SWAPS, "tree"), (DROPS | NO_TREE, "vision")])
def test_persistent_fault_stops_flow_before_save(run_case, conditions, perception):
    result, phone = run_case(DIGITS, conditions, perception)
    assert (result.exit_code, get_submitted_texts(phone.display)) == (1, [])
    assert len(phone.events("text")) == 2
    assert f'"{phone.display.forms.fields["Plain"].text}", expected "13800138000"' in result.message
    assert (read_steps(result)[0].executed, read_steps(result)[0].partial) == (False, True)


@pytest.mark.parametrize(("conditions", "perception"), [(SLOW_TREE, "auto"), (NO_TREE, "vision")])
def test_text_that_never_arrives_stops_flow_before_save(run_case, conditions, perception):
    result, phone = run_case(DIGITS, conditions | {"dropped_character_rate": 1}, perception)
    assert "did not appear" in result.message and get_submitted_texts(phone.display) == []


def test_failed_repair_keeps_previous_text(run_case):
    _, phone = run_case(TypingCase("Plain", " and two lemons", previous_text="Milk, eggs, bread"), DROPS)
    assert phone.display.forms.fields["Plain"].text.startswith("Milk, eggs, bread")
    assert get_submitted_texts(phone.display) == []


def test_previous_text_is_not_replaced_from_pixels_alone(run_case):
    case = TypingCase("Plain", " and two lemons", previous_text="Milk")
    result, phone = run_case(case, DROPS | NO_TREE | {"max_typing_faults": 1}, "vision")
    assert "could not be retyped safely" in result.message
    assert (phone.events("clear"), get_submitted_texts(phone.display)) == ([], [])


def test_scrolled_text_is_retyped_in_segments_without_tree(run_case):
    text = "The first words scroll out of view. " + " ".join(f"Item {number} is packed." for number in range(2, 9))
    conditions = NO_TREE | {"dropped_character_rate": 0.02, "max_typing_faults": 1}
    result, phone = run_case(TypingCase("Comment", text), conditions, "vision")
    assert phone.events("typing_fault") and get_submitted_texts(phone.display) == [text], result.message


@pytest.mark.parametrize(
    "case",
    [
        TypingCase("Phone", "555-123-4567"),
        TypingCase("Card", "4111-2222-3333-4444"),
        TypingCase("Amount", "1234.5"),
        TypingCase("Name", "ada lovelace"),
        TypingCase("Password", "open-sesame"),
        TypingCase("Comment", "This text wraps and scrolls. " * 8),
        TypingCase("Code", "482913"),
        TypingCase("Instant code", "482913"),
    ],
    ids=lambda case: case.form,
)
def test_formatting_field_is_typed_once(run_case, case):
    result, phone = run_case(case, perception="auto")
    assert result.ok, result.message
    assert (phone.events("text"), get_submitted_texts(phone.display)) == ([case.text], [case.expected_text])


def test_correct_text_needs_no_tree(run_case):
    result, _ = run_case(DIGITS, {"dump_seconds": 3}, "auto")
    assert result.ok and not any(result.run_dir.glob("screens/*.xml"))


def test_agent_cannot_submit_until_field_is_corrected(run_case):
    replies = [
        build_replies(DIGITS)[0],
        TAP_SAVE,
        {"action": "press", "key": "enter"},
        {"action": "type", "text": "9"},
        TAP_SAVE,
        {"action": "type", "text": DIGITS.text, "replace": True},
        TAP_SAVE,
        FINISH,
    ]
    result, phone = run_case(DIGITS, DROPS | {"max_typing_faults": 2}, replies=replies)
    steps = read_steps(result)
    assert [step.executed for step in steps] == [False, False, False, True, False, True, True, True]
    assert create_history_entry(steps[0]).result.startswith("partly done: The field contains")
    assert "replace=true" in steps[1].reason
    assert result.ok and get_submitted_texts(phone.display) == [DIGITS.text]


def test_agent_cannot_claim_success_while_field_is_mistyped(run_case):
    result, _ = run_case(DIGITS, DROPS, replies=[build_replies(DIGITS)[0], FINISH, FINISH, FINISH])
    assert result.status == "failed_check"
    assert "does not contain the text that was typed" in result.message


def test_draft_stays_locked_after_agent_leaves_and_returns(run_case):
    case, tap_send = TypingCase("Chat", "See you at nine tomorrow"), {"action": "tap", "label": "Send"}
    navigation = [{"action": "press", "key": "back"}, {"action": "tap", "label": "Alice"}]
    result, phone = run_case(case, DROPS, replies=[build_replies(case)[0], *navigation, tap_send, GIVE_UP])
    assert [step.executed for step in read_steps(result)[:4]] == [False, True, True, False]
    assert get_submitted_texts(phone.display) == []


def test_agents_do_not_repair_failed_read_back_in_flow(run_case):
    flow = '1. Type "13800138000" into "Plain"\n2. Tap Save'
    result, phone = run_case(DIGITS, DROPS, replies=[TAP_SAVE, FINISH], instruction=flow)
    assert (result.status, result.model_calls, get_submitted_texts(phone.display)) == ("failed", 0, [])


@pytest.mark.parametrize("max_typing_faults", [1, None])
def test_mistyped_secret_is_not_exposed(run_case, monkeypatch, max_typing_faults):
    monkeypatch.setenv("CODE", "qzxwvkj")
    conditions = DROPS | {"max_typing_faults": max_typing_faults}
    result, phone = run_case(TypingCase("Plain", "$CODE"), conditions, secrets=["CODE@com.example.forms"])
    assert get_submitted_texts(phone.display) == (["qzxwvkj"] if max_typing_faults else [])
    paths = [path for path in result.run_dir.rglob("*") if path.suffix in (".json", ".jsonl", ".xml", ".txt")]
    stored_text = result.message + "".join(path.read_text(encoding="utf-8") for path in paths)
    assert phone.events("typing_fault") and not any(text in stored_text for text in phone.events("text"))


def test_typing_that_fails_halfway_is_partial(run_case):
    case = TypingCase("Chat", "100%sure")  # `input text` needs two commands for "%s"
    result, phone = run_case(case, {"text_input_limit": 1}, replies=[*build_replies(case)[:2], GIVE_UP])
    step = read_steps(result)[0]
    assert (step.executed, step.partial, result.actions_executed) == (False, True, 1)
    assert (phone.events("text"), get_submitted_texts(phone.display)) == (["100%"], [])


@pytest.mark.parametrize(
    ("reply", "is_partial"),
    [
        ({"action": "scroll_to", "text": "No such message"}, True),
        ({"action": "open_app", "app": "No such app"}, True),
        ({"action": "type", "text": "hello"}, False),
    ],
)
def test_failed_action_is_partial_only_after_input(run_case, reply, is_partial):
    result, _ = run_case(TypingCase("Chat", ""), {"text_input_limit": 0}, replies=[reply, GIVE_UP])
    step = read_steps(result)[0]
    assert (step.executed, step.partial) == (False, is_partial)
    assert create_history_entry(step).result.startswith("partly done" if is_partial else "not done")


@pytest.mark.parametrize(
    ("text", "value_length", "has_agent"),
    [("$note", MAX_TEXT_LENGTH + 1, False), ("$note $note", 10_000, False), ("Hi $note", MAX_TEXT_LENGTH, True)],
)
def test_expanded_text_over_limit_is_refused_before_input(run_case, text, value_length, has_agent):
    case = TypingCase("Plain", text)
    replies = [build_replies(case)[0], GIVE_UP] if has_agent else None
    result, phone = run_case(case, replies=replies, variables={"note": "x" * value_length})
    assert not result.ok and phone.events("tap") == phone.events("text") == []
    message = read_steps(result)[0].reason if has_agent else result.message
    assert "$note" in message and "20,000" in message


@pytest.mark.parametrize(
    ("case", "is_pasted"),
    [
        (TypingCase("Plain", "你好"), True),
        (TypingCase("Plain", "$CODE", previous_text="码"), False),
    ],
)
def test_text_is_pasted_unless_it_contains_a_secret(run_case, monkeypatch, case, is_pasted):
    monkeypatch.setenv("CODE", "pässwort-71")
    conditions = {"dropped_character_rate": 0.5, "max_typing_faults": 1}
    result, phone = run_case(case, conditions, secrets=["CODE@com.example.forms"], capture="auto")
    assert result.status == "success"
    assert get_submitted_texts(phone.display) == [case.expected_text.replace("$CODE", "pässwort-71")]
    assert phone.events("clipboard") == ([case.text, ""] if is_pasted else [])
