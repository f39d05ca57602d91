"""End-to-end tests that a message is sent only once when the model repeats its actions."""

import pytest

from mobile_agent.virtual.apps.chat import Bubble
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import GIVE_UP, make_tap_reply, run_task_on_phone, start_small_phone

SEND, ENTER, BACK = make_tap_reply("Send"), {"action": "press", "key": "enter"}, {"action": "press", "key": "back"}


def make_type_reply(text, **fields):
    return {"action": "type", "text": text, **fields}


@pytest.fixture
def chat_runner(tmp_path):
    def run_chat_task(instruction, script, history=(), **options):
        """Run `script` in the Chat app, and return the texts of the sent messages."""
        with start_small_phone(**options) as phone, FakeModelServer([*script, GIVE_UP]) as model:
            phone.display.chat.threads["Alice"] += map(Bubble, history)
            phone.display.launch_app("com.example.chat")
            run_task_on_phone(phone, instruction, tmp_path, model)
        return [message.text for message in phone.display.chat.sent]

    return run_chat_task


@pytest.mark.parametrize("text", ["The build failed", "I called you three times", "第二次会议改到周五"])
def test_keywords_in_the_message_do_not_allow_a_duplicate(chat_runner, text):
    script = [make_type_reply(text), SEND] * 2
    assert chat_runner(f"Tell Alice: {text}", script, history=["昨天面试失败了"]) == [text]


@pytest.mark.parametrize("repeated_text", ["hello there", "Hello there!"])
def test_message_typed_in_fragments_is_detected_as_a_duplicate(chat_runner, repeated_text):
    script = [make_type_reply("hello "), make_type_reply("there"), SEND, make_type_reply(repeated_text), SEND]
    assert chat_runner("Greet Alice", script) == ["hello there"]


@pytest.mark.parametrize("intermediate_replies", [[make_type_reply(" ")], [BACK, make_tap_reply("Alice")]])
def test_pending_send_is_not_repeated_after_other_actions(chat_runner, intermediate_replies):
    script = [make_type_reply("hello"), SEND, *intermediate_replies, SEND]
    assert chat_runner("Greet Alice", script, slow_send=4) == ["hello"]


def test_enter_that_inserts_a_line_break_is_not_a_send(chat_runner):
    script = [make_type_reply("hello"), ENTER, SEND, SEND]
    assert chat_runner("Greet Alice", script) == ["hello\n"]


def test_second_distinct_message_is_sent(chat_runner):
    script = [make_type_reply("one"), SEND, make_type_reply("two"), SEND]
    assert chat_runner("Tell Alice two things", script) == ["one", "two"]
