"""Select all, copy and paste, and the rules for typing that also apply to a paste."""

import pytest

from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import GIVE_UP, read_steps, run_task_on_phone, start_small_phone

PASTE_ACTIONS = [{"action": "paste"}, {"action": "press", "key": "279"}]


def run_in_form(directory, form_name, actions, clipboard="", text="", **options):
    """Execute each of `actions` as one reply, with the field of the form focused. Return the display and the result."""
    with start_small_phone(forms=True) as phone, FakeModelServer([*actions, GIVE_UP]) as model:
        display = phone.display
        display.launch_app("com.example.forms")
        display.forms.open_form(form_name)
        display.forms.pages[-1].set_focus(display.forms.fields[form_name], is_tap=True)
        display.clipboard, display.forms.fields[form_name].text = clipboard, text
        return display, run_task_on_phone(phone, "Do the task", directory, model, **options)


def test_copied_text_replaces_a_selection_and_the_keyboard_is_hidden_once(tmp_path):
    actions = [
        {"action": "copy", "label": "first draft"},
        {"action": "type", "text": "second"},
        {"action": "select_all", "then": [{"action": "paste"}, *[{"action": "hide_keyboard"}] * 2]},
    ]
    display, result = run_in_form(tmp_path, "Plain", actions, text="first draft")
    steps = read_steps(result)
    assert all(step.executed for step in steps) and steps[5].result == "No keyboard was shown."
    assert (display.forms.fields["Plain"].text, display.page) == ("first draft", "forms/form")
    assert not display.is_keyboard_shown


@pytest.mark.parametrize("paste_action", PASTE_ACTIONS)
def test_paste_into_a_password_field_needs_the_user(tmp_path, paste_action):
    display, result = run_in_form(tmp_path, "Password", [paste_action], clipboard="from an earlier use")
    assert display.forms.fields["Password"].text == "" and "password" in result.message


def test_secret_is_neither_copied_nor_pasted(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "kq83-zm51-xv77")
    actions = [{"action": "select_all"}, {"action": "copy"}, {"action": "press", "key": "cut"}, {"action": "paste"}]
    display, result = run_in_form(tmp_path, "Plain", actions, text="kq83-zm51-xv77", secrets=["TOKEN"])
    assert [step.executed for step in read_steps(result)[:4]] == [True, False, True, False]
    assert display.forms.fields["Plain"].text == ""


def test_pasted_message_is_not_sent_twice(tmp_path):
    send = {"action": "tap", "label": "Send"}
    replies = [{"action": "open_app", "app": "Chat"}, {"action": "paste"}, send, {"action": "paste"}, GIVE_UP]
    with start_small_phone() as phone, FakeModelServer(replies) as model:
        phone.display.clipboard = "See you at six"
        result = run_task_on_phone(phone, "Send my clipboard", tmp_path, model)
    assert phone.display.chat.sent == [("Alice", "See you at six")]
    assert "already typed and sent" in read_steps(result)[3].reason
