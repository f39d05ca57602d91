"""The same send is allowed for a new question, item or recipient, and rejected when a page only responds to it."""

from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from controller.actions import Press, Scroll, Tap, Type
from mobile_agent.safety.duplicate_actions import DuplicateHistory
from mobile_agent.safety.typed_texts import TypedTextTracker
from mobile_agent.virtual.ui.view import TextFieldState
from mobile_agent.virtual.ui.widgets import make_app_bar, make_button, make_column, make_form_field, make_text_view
from perception.screen import Box
from tests.mobile_agent.safety.gate_harness import (
    EXECUTED,
    REJECTED,
    GateHarness,
    make_field,
    make_icon,
    make_screen,
    make_text,
)
from tests.mobile_agent.safety.test_duplicate_actions import BACK, ENTER, SEND, SUBMIT, make_chat, make_page
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, run_task_on_phone, start_small_phone

ANSWER = Type(point=(80, 515), text="yes")


def make_survey(heading, answer="", *, has_tree=True, button="Submit", status=""):
    field = make_field("Answer", 500, text=answer) if has_tree else make_text(answer or "Answer", 20, 500)
    texts = make_text(heading, 20, 300), field, make_text(status, 20, 600), make_text(button, 200, 800)
    return make_screen(*texts, title="Survey", has_tree=has_tree)


@pytest.mark.parametrize("has_tree", [True, False])
@pytest.mark.parametrize("button", ["Submit", "Next"])
@pytest.mark.parametrize(
    "headings",
    [
        ("Was it clean?", "Was it quiet, yes or no?", "Would you return?", "Anything else?"),
        ("Question 1", "Question 2", "Question 3", "Question 4"),
        ("Bild 1 von 4", "Bild 2 von 4", "Bild 3 von 4", "Bild 4 von 4"),
        ("房间干净", "服务周到", "位置方便", "价格合理"),
    ],
    ids=lambda headings: ascii(headings[0]),
)
def test_same_answer_is_allowed_for_each_question(headings, button, has_tree):
    def make_question(index, answer=""):
        return make_survey(headings[index], answer, has_tree=has_tree, button=button)

    gate = GateHarness(make_question(0))
    for index in range(3):
        gate.prepare_state((ANSWER, make_question(index, "yes")), (Tap(label=button), make_question(index + 1)))


def test_submit_is_allowed_on_each_page_without_other_input():
    gate = GateHarness(make_page("Read the rules", "Submit"))
    gate.prepare_state(*((SUBMIT, make_page(text, "Submit")) for text in ("Check your name", "Check the date")))
    assert gate.execute_action(SUBMIT) == EXECUTED


@pytest.mark.parametrize("action", [ANSWER, SUBMIT], ids=str)
@pytest.mark.parametrize("has_tree", [True, False])
@pytest.mark.parametrize(
    ("heading", "new_heading", "status"),
    [
        ("Was it clean?", "Was it clean?", "Danke"),
        ("Fill in the form", "Thank you", ""),
        ("Fill in the form", "Sending…", ""),
        ("Was it clean?", "Already submitted. Submit again?", ""),
        ("1 response", "2 responses", ""),
        ("Edited just now", "Edited 1 minute ago", ""),
        ("No comments yet", "yes", ""),
        ("3/200", "0/200", ""),
    ],
)
def test_response_of_the_page_is_not_a_new_question(heading, new_heading, status, has_tree, action):
    gate = GateHarness(make_survey(heading, has_tree=has_tree))
    gate.prepare_state(
        (ANSWER, make_survey(heading, "yes", has_tree=has_tree)),
        (SUBMIT, make_survey(new_heading, has_tree=has_tree, status=status)),
    )
    assert gate.execute_action(action) == REJECTED


def test_earlier_question_is_not_answered_twice():
    gate = GateHarness(make_survey("Clean?"))
    gate.prepare_state(
        (ANSWER, make_survey("Clean?", "yes")), (SUBMIT, make_survey("Quiet?")), (BACK, make_survey("Clean?"))
    )
    assert gate.execute_action(ANSWER) == REJECTED


def test_page_that_scrolls_after_a_send_is_the_same_context():
    def make_long_form(*texts):
        labels = (make_text(text, 20, 200 + 200 * index) for index, text in enumerate(texts))
        return make_screen(*labels, make_text("Submit", 200, 1000))

    gate = GateHarness(make_long_form("City", "Street", "Phone"))
    gate.prepare_state((SUBMIT, make_long_form("Name", "City", "Street")))
    assert gate.execute_action(SUBMIT) == REJECTED


@pytest.mark.parametrize(
    ("first", "reply", "last", "expected"),
    [
        ("Are you 18?", "yes", "Do you drive?", EXECUTED),
        ("Are you 18?", "yes", "Noted", REJECTED),
        ("Good morning", "yes", "What?", REJECTED),
        ("When?", "See you at nine tomorrow", "Really?", REJECTED),
    ],
)
def test_chat_allows_a_short_answer_again_only_for_another_question(first, reply, last, expected):
    gate = GateHarness(make_chat(first))
    gate.prepare_state((Type(text=reply), make_chat(first, draft=reply)), (SEND, make_chat(first, reply)))
    assert gate.execute_action(Type(text=reply)) == REJECTED
    gate.set_screen(make_chat(first, reply, last))
    assert gate.execute_action(Type(text=reply), make_chat(first, reply, last, draft=reply)) == expected
    assert gate.execute_action(SEND) == expected


def test_chat_with_an_unlabeled_button_stays_one_context_when_its_messages_scroll():
    def make_icon_chat(*messages, draft=""):
        *elements, _ = make_chat(*messages, draft=draft).elements
        return make_screen(*elements, make_icon("", 480, 1000), has_tree=True)

    gate = GateHarness(make_icon_chat("one"))
    gate.prepare_state(
        (Type(text="hello"), make_icon_chat("one", draft="hello")),
        (Tap(point=(495, 1015)), make_icon_chat("one", "hello")),
    )
    gate.set_screen(make_icon_chat("two", "three"))
    assert gate.execute_action(Type(text="hello")) == REJECTED


@pytest.mark.parametrize(("recipient", "expected"), [("Bob", EXECUTED), ("Ann", REJECTED)])
def test_message_that_is_typed_before_its_recipient_is_sent_once_to_each(recipient, expected):
    def make_composer(name="", draft=""):
        row = make_text("To", 20, 130, width=40), make_text(name, 100, 130), make_text("Choose", 400, 180)
        return make_screen(*row, *make_chat(draft=draft).elements, title="New message", has_tree=True)

    gate, choose = GateHarness(make_composer("Ann")), Tap(label="Choose")
    gate.prepare_state(
        (Type(text="hello"), make_composer("Ann", "hello")),
        (SEND, make_composer()),
        (Type(text="hello"), make_composer(draft="hello")),
        (choose, make_composer(recipient, "hello")),
    )
    assert gate.execute_action(SEND) == expected


def test_same_search_is_allowed_on_a_second_page_with_the_same_title():
    def make_tab(query, *rows):
        labels = (make_text(row, 20, 300 + 60 * index) for index, row in enumerate(rows))
        return make_screen(make_text(query, 20, 120), *labels, make_text("Weiter", 20, 1000), title="")

    gate, search = GateHarness(make_tab("Suchen", "Bücher", "Comics")), Type(point=(80, 135), text="lamp")
    gate.prepare_state(
        (search, make_tab("lamp", "Bücher", "Comics")),
        (ENTER, make_tab("Suchen", "Die Lampe")),
        (Tap(label="Weiter"), make_tab("Suchen", "Filme", "Serien")),
        (search, make_tab("lamp", "Filme", "Serien")),
    )
    assert gate.execute_action(ENTER) == EXECUTED


@pytest.mark.parametrize("action", [ENTER, Press(key="tab"), Scroll(direction="down")], ids=str)
def test_same_answer_is_allowed_in_the_next_field(action):
    def make_fields(focused_index, *texts):
        fields = (
            make_field(f"Answer {index}", 300 + 100 * index, *["focused"] * (index == focused_index), text=text)
            for index, text in enumerate(texts)
        )
        return make_screen(*fields, has_tree=True)

    gate = GateHarness(make_fields(0, "", ""))
    gate.prepare_state(
        (Type(point=(80, 315), text="yes"), make_fields(0, "yes", "")), (action, make_fields(1, "yes", ""))
    )
    assert gate.execute_action(Type(point=(80, 415), text="yes")) == EXECUTED


@pytest.mark.parametrize("label", ["Submit", "Buy now"])
@pytest.mark.parametrize(("message", "expected"), [("Are you sure?", EXECUTED), ("Thank you", REJECTED)])
def test_dialog_may_confirm_with_the_same_label(label, message, expected):
    gate = GateHarness(make_page("Lamp", label))
    gate.prepare_state((Tap(label=label), replace(make_page(message, label), overlay=Box(100, 250, 500, 500))))
    assert gate.execute_action(Tap(label=label)) == expected


@pytest.mark.parametrize("label", ["Submit", "Buy now"])
@pytest.mark.parametrize(
    ("response", "item", "expected"),
    [("Order placed", "Lamp", REJECTED), ("Order placed", "Mug", EXECUTED), ("Your address", "Lamp", EXECUTED)],
)
def test_confirmed_action_is_not_repeated_after_navigating_back(label, response, item, expected):
    gate = GateHarness(make_page("Lamp", label))
    gate.prepare_state((Tap(label=label), make_page(response, title="Result")), (BACK, make_page(item, label)))
    assert gate.execute_action(Tap(label=label)) == expected


def test_state_survives_json():
    gate = GateHarness(make_survey("Clean?"))
    gate.prepare_state((ANSWER, make_survey("Clean?", "yes")), (SUBMIT, make_survey("Clean?", status="Saved")))
    for state_type, state in ((DuplicateHistory, gate.duplicates.history), (TypedTextTracker, gate.typed_texts)):
        adapter = TypeAdapter(state_type)
        assert adapter.validate_json(adapter.dump_json(state)) == state != state_type()


def test_agent_completes_a_survey_with_the_same_answer_on_each_page(tmp_path):
    questions, answers, field = ["Was it clean?", "Was it quiet?", "Was it warm?"], [], TextFieldState("Answer")

    def submit_answer():
        answers.append(field.text)
        field.text = ""

    def build_page():
        question = make_text_view([*questions, "Finished"][len(answers)])
        return make_column(
            make_app_bar("Survey"), question, make_form_field(field), make_button("Submit", submit_answer)
        )

    reply = {"action": "type", "label": "Answer", "text": "yes", "then": [{"action": "tap", "label": "Submit"}]}
    with start_small_phone() as phone, FakeModelServer([reply] * 3 + [FINISH]) as model:
        phone.display.launch_app("com.example.notes")
        phone.display.notes.open_page("survey", build_page)
        result = run_task_on_phone(phone, "Answer yes to everything", tmp_path, model)
    assert (result.status, answers) == ("success", ["yes"] * 3)
