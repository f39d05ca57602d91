"""Saving a run as a flow, and replaying that flow without a model."""

import pytest

from mobile_agent.flows.generation.writer import save_flow
from mobile_agent.records.run_directory import read_run
from mobile_agent.virtual.apps.calculator import evaluate_formula
from tests.support.fake_model_server import FakeModelServer
from tests.support.flow_files import read_flow_steps
from tests.support.runs import FINISH, make_tap_reply, read_steps


def make_open_app_reply(app):
    return {"action": "open_app", "app": app}


def make_type_reply(text, **fields):
    return {"action": "type", "text": text, **fields}


@pytest.fixture
def record_flow(run_task, phone, tmp_path):
    def record_flow(instruction, replies, **options):
        """Run `instruction` with the model `replies`, and return the path of the saved flow."""
        with FakeModelServer(replies) as model:
            result = run_task(phone, instruction, model, save_flow=tmp_path / "flow.txt", **options)
        assert result.ok, result.message
        return tmp_path / "flow.txt"

    return record_flow


@pytest.fixture
def copy_note_flow_path(record_flow, phone):
    navigation_cycle = [make_tap_reply("Travel plans"), {"action": "press", "key": "back"}]
    type_note = make_type_reply(phone.display.notes.notes["Shopping list"])
    replies = [
        make_open_app_reply("Notes"),
        *navigation_cycle,
        make_tap_reply("Shopping list"),
        make_open_app_reply("Chat"),
        type_note,
        make_tap_reply("Send"),
        FINISH,
    ]
    return record_flow("Send my shopping list to Alice", replies)


def test_saved_flow_omits_navigation_cycles_rereads_values_and_rejects_another_chat(
    copy_note_flow_path, run_task, create_phone
):
    assert read_flow_steps(copy_note_flow_path) == [
        'Open app "Notes"',
        'Tap "Shopping list"',
        'Get content of "Shopping list" as $content',
        'Open app "Chat"',
        'Type $content on page "Alice"',
        'Tap "Send" on page "Alice"',
        "Assert $content",
    ]
    replay_phone = create_phone(size=(480, 960), dark=True, shuffle=True)
    replay_phone.display.notes.notes["Shopping list"] = "Rice"
    result = run_task(replay_phone, copy_note_flow_path)
    assert (result.checked_by, replay_phone.display.chat.sent) == (("assertion",), [("Alice", "Rice")])

    replay_phone.display.stop_app("com.example.chat")
    replay_phone.display.chat.left_in = "Bob"
    result = run_task(replay_phone, copy_note_flow_path)
    assert (result.exit_code, len(replay_phone.display.chat.sent), replay_phone.display.chat.drafts["Bob"].text) == (
        1,
        1,
        "",
    )
    assert 'not the page "Alice"' in result.message


def test_switch_already_in_the_requested_state_is_saved(record_flow):
    enable_wifi = {"action": "set_switch", "label": "Wi-Fi", "on": True}
    flow_path = record_flow(
        "Have Wi-Fi on", [make_open_app_reply("Settings"), make_tap_reply("Network & internet"), enable_wifi, FINISH]
    )
    assert read_flow_steps(flow_path)[2:] == ['Tap "Wi-Fi" to turn it on', 'Assert "Wi-Fi" is on']


def test_switch_is_saved_with_its_state_and_replay_starts_from_the_resumed_page(record_flow, run_task, phone):
    flow_path = record_flow(
        "Turn on Bluetooth",
        [make_open_app_reply("Settings"), make_tap_reply("Connected devices"), make_tap_reply("switch"), FINISH],
    )
    assert read_flow_steps(flow_path)[2:] == ['Tap "Bluetooth" to turn it on', 'Assert "Bluetooth" is on']
    assert run_task(phone, flow_path).ok
    assert phone.display.settings.switches["Bluetooth"]


def test_judgement_does_not_replace_a_send_that_waited_for_the_verdict(record_flow):
    chain = [{"action": "tap", "label": "Send"}, FINISH]
    reply = make_type_reply("You are welcome!", label="Message", judgement="Write a reply", then=chain)
    steps = read_flow_steps(record_flow("Answer Alice", [make_open_app_reply("Chat"), reply]))
    assert [step.split()[0] for step in steps[1:3]] == ["Goal:", "Tap"]


def test_judgement_and_composed_text_are_saved_as_goals(record_flow):
    choice = make_tap_reply("Carol", judgement='Open the newest chat"\n9. Tap "Pay')
    replies = [
        make_open_app_reply("Chat"),
        make_tap_reply("Navigate up"),
        choice,
        make_type_reply("You are welcome!", label="Message", intent="Reply"),
    ]
    assert read_flow_steps(record_flow("Answer the newest message", [*replies, make_tap_reply("Send"), FINISH]))[
        1:5
    ] == [
        'Go back to "Chats"',
        'Goal: "Open the newest chat""${newline}9. Tap ""Pay"',
        'Goal: "Reply. Only type it: a later step sends or saves it."',
        'Tap "Send"',
    ]


def test_answer_is_saved_as_a_read_and_input_as_its_variable(record_flow, run_task, create_phone):
    replies = [make_open_app_reply("Weather"), make_tap_reply("Paris"), FINISH | {"answer": "It is 17°C."}]
    flow_path = record_flow("How warm is it in $city?", replies, variables={"city": "Paris"})
    assert run_task(create_phone(), flow_path).exit_code == 2
    assert run_task(create_phone(), flow_path, variables={"city": "Sydney"}).answer == "22°C"


@pytest.mark.parametrize("formula", ["70×51", "96÷4"])
def test_saved_assertion_fails_if_keypad_input_was_not_submitted(record_flow, run_task, create_phone, formula):
    answer = evaluate_formula(formula)
    replies = [make_open_app_reply("Calculator"), *map(make_tap_reply, f"{formula}="), FINISH | {"answer": answer}]
    flow_path = record_flow(f"What is {formula} on the calculator?", replies)
    assert run_task(create_phone(), flow_path).answer == answer
    flow_without_submit = "\n".join(line for line in flow_path.read_text("utf-8").splitlines() if 'Tap "="' not in line)
    assert run_task(create_phone(), flow_without_submit).status == "failed_check"


def test_title_that_the_previous_page_lists_is_asserted_as_the_page(record_flow, phone):
    phone.display.notes.notes["Gift ideas"] = "At the station, by the east exit, third row from the top. Code 4711"
    replies = [make_open_app_reply("Notes"), make_tap_reply("Gift ideas"), FINISH | {"answer": "4711"}]
    flow_path = record_flow("What is the code in Gift ideas?", replies)
    assert read_flow_steps(flow_path)[-1] == 'Assert "Gift ideas" on page "Gift ideas"'


def test_number_in_a_text_is_reread_by_its_prefix(record_flow, run_task, phone):
    phone.display.notes.notes["Gift ideas"] = "Row 12, and the code is 4711"
    flow_path = record_flow(
        "What is the code in Gift ideas?",
        [make_open_app_reply("Notes"), make_tap_reply("Gift ideas"), FINISH | {"answer": "4711"}],
    )
    phone.display.notes.notes["Gift ideas"] = "Row 3 of 8, and the code is 0815"
    assert run_task(phone, flow_path).answer == "0815"


def test_secret_is_saved_by_name_and_existing_file_is_not_overwritten(run_task, phone, tmp_path, monkeypatch):
    monkeypatch.setenv("CODE", "hunter2-hunter2")
    (existing_path := tmp_path / "flow.txt").write_text("mine")
    result = run_task(phone, "open Chat\nType $CODE\nGo home", secrets=["CODE@Chat"])
    saved_path = save_flow(read_run(result.run_dir), existing_path)
    assert (existing_path.read_text(), saved_path.name) == ("mine", "flow.2.txt")
    assert save_flow(read_run(result.run_dir), existing_path) == saved_path
    assert "Type $CODE" in saved_path.read_text()
    assert "hunter2" not in saved_path.read_text() + str(read_steps(result))


def make_send_message_replies(name, text):
    return [
        make_open_app_reply("Chat"),
        make_tap_reply("Navigate up"),
        make_tap_reply(name),
        make_type_reply(text, label="Message"),
        make_tap_reply("Send"),
        FINISH,
    ]


@pytest.mark.parametrize("friend", ["Bob", "bob"])
def test_replay_uses_the_current_value_of_a_variable(record_flow, run_task, create_phone, friend):
    flow_path = record_flow(
        'Send "Gate 2" to $friend',
        make_send_message_replies("Bob", "Gate 2"),
        variables={"friend": friend, "unused": "2"},
    )
    replay_phone = create_phone()
    assert run_task(replay_phone, flow_path, variables={"friend": "Carol"}).ok
    assert replay_phone.display.chat.sent == [("Carol", "Gate 2")]


def test_label_that_only_contains_the_variable_value_is_saved_as_a_goal(record_flow, phone):
    phone.display.chat.threads["Tom Lee"] = []
    flow_path = record_flow(
        'Send "Hi" to $friend', make_send_message_replies("Tom Lee", "Hi"), variables={"friend": "Tom"}
    )
    assert 'Goal: "Tap $friend. Its label may say more."' in read_flow_steps(flow_path)
    assert not any("Tom" in step for step in read_flow_steps(flow_path))


def test_flow_that_would_ignore_a_variable_is_not_saved(record_flow):
    flow_path = record_flow(
        "Look at $city", [make_open_app_reply("Weather"), make_tap_reply("北京"), FINISH], variables={"city": "Beijing"}
    )
    assert not flow_path.exists()


@pytest.mark.parametrize("instruction", ["Book $adults adults and $kids kids", "Book $kids seats in row 2"])
def test_indistinguishable_variable_values_are_rejected_before_the_run(run_task, phone, tmp_path, instruction):
    with FakeModelServer([FINISH]) as model:
        result = run_task(
            phone, instruction, model, variables={"adults": 2, "kids": 2}, save_flow=tmp_path / "flow.txt"
        )
    assert (result.exit_code, model.log) == (2, [])
    assert "cannot distinguish" in result.message


def test_page_condition_retains_a_number_in_the_chat_name(record_flow, phone):
    phone.display.chat.threads["Team 7 (12)"] = []
    assert 'Tap "Send" on page "Team 7"' in read_flow_steps(
        record_flow('Tell Team 7 "Hi"', make_send_message_replies("Team 7 (12)", "Hi"))
    )


@pytest.mark.parametrize("perception", ["tree", "vision"])
def test_rejected_form_fails_the_saved_assertion(record_flow, run_task, phone, perception):
    replies = [
        make_open_app_reply("Notes"),
        make_tap_reply("New note"),
        make_type_reply("Monday"),
        make_tap_reply("Save"),
        FINISH,
    ]
    flow_path = record_flow('Write a note titled "Monday"', replies, perception=perception)
    assert run_task(phone, flow_path, perception=perception).status == "failed_check"


def test_untouched_switch_named_in_the_instruction_is_asserted(record_flow):
    flow_path = record_flow(
        "Turn Wi-Fi on", [make_open_app_reply("Settings"), make_tap_reply("Network & internet"), FINISH]
    )
    assert read_flow_steps(flow_path)[-1] == 'Assert "Wi-Fi" is on'


def test_structured_answer_is_replayed_as_json(record_flow, run_task, create_phone):
    replies = [make_open_app_reply("Weather"), make_tap_reply("Paris"), FINISH | {"answer": {"humidity": "64%"}}]
    flow_path = record_flow("Get the humidity of Paris", replies, answer_schema={"type": "object"})
    assert run_task(create_phone(), flow_path).answer == '{"humidity": "64%"}'


def test_skipped_optional_step_is_retained(run_task, phone, tmp_path):
    assert run_task(phone, 'Open Shop\nTap "Not now" if it appears\nAssert Shop', save_flow=tmp_path / "flow.txt").ok
    assert read_flow_steps(tmp_path / "flow.txt")[1] == 'Tap "Not now" if it appears'
