"""A run reads and types exact values, while its prompts and files hold none of a secret."""

import re

import pytest

from mobile_agent.flows.replay import timeouts
from mobile_agent.virtual.ui.widgets import make_app_bar, make_button, make_column, make_row, make_text_view
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, run_task_on_phone, start_small_phone

ORDER = "9148291344"
COPY_TO_CHAT = "\nOpen Chat\nType $order\nTap Send"


@pytest.fixture
def phone(monkeypatch):
    """A phone that shows the secret inside an order number, in six boxes, URL-encoded and on a button."""
    monkeypatch.setenv("PIN", "482913")
    monkeypatch.setattr(timeouts, "TARGET_TIMEOUT", 0)
    with start_small_phone() as phone:
        notes = phone.display.notes
        phone.display.launch_app(notes.package)
        notes.open_page(
            "note",
            lambda: make_column(
                make_app_bar("Delivery"),
                make_text_view(f"Order: {ORDER}"),
                make_row(*(make_text_view(digit, weight=1) for digit in "482913")),
                make_text_view("example.com/?code=482%20913"),
                make_button("Use 482 913", notes.close_page),
            ),
        )
        yield phone


def assert_secret_is_absent(result, requests=()):
    files = [path for path in result.run_dir.rglob("*") if path.is_file() and path.suffix != ".jpg"]
    texts = [result.model_dump_json(), *(request.text for request in requests), *(path.read_text() for path in files)]
    assert "$PIN" in "".join(texts)
    for text in texts:
        assert not re.search(r"482(?: |%20)?913", text)
        assert not re.search(r'(?:"text": ?|text=|\] |, )\\?"[48293]\\?"', text)


def test_flow_compares_and_types_the_exact_text(phone, tmp_path):
    flow = f"Get content of Order as $order\nAssert $order > 9148291343{COPY_TO_CHAT}"
    result = run_task_on_phone(phone, flow, tmp_path, secrets="PIN")
    assert (result.status, phone.display.chat.sent) == ("success", [("Alice", ORDER)])
    assert result.values == {"order": "91${PIN}44"}
    assert_secret_is_absent(result)


def test_value_that_a_model_reads_for_a_flow_is_exact(phone, tmp_path):
    with FakeModelServer([FINISH | {"answer": "91${PIN}44"}]) as model:
        result = run_task_on_phone(
            phone, f"Get content of Parcel as $order{COPY_TO_CHAT}", tmp_path, model, secrets="PIN"
        )
    assert phone.display.chat.sent == [("Alice", ORDER)]
    assert_secret_is_absent(result, model.log)


def test_failure_message_does_not_list_the_boxes(phone, tmp_path):
    result = run_task_on_phone(phone, "Tap Missing", tmp_path, secrets="PIN")
    assert not result.ok
    assert_secret_is_absent(result)


def test_model_taps_a_masked_label_and_retypes_a_masked_text(phone, tmp_path):
    script = [
        {"action": "tap", "label": "Use $PIN"},
        {"action": "open_app", "app": "Chat"},
        {"action": "type", "text": "Where is 91${PIN}44?", "then": [{"action": "tap", "label": "Send"}, FINISH]},
    ]
    with FakeModelServer(script) as model:
        result = run_task_on_phone(phone, "Ask Alice about the order", tmp_path, model, secrets="PIN")
    assert (result.status, len(phone.display.taps)) == ("success", 2)
    assert phone.display.chat.sent == [("Alice", f"Where is {ORDER}?")]
    assert_secret_is_absent(result, model.log)


def test_saved_flow_with_a_masked_label_has_no_secret_and_replays(phone, tmp_path):
    flow_path, page = tmp_path / "flow.txt", phone.display.notes.pages[-1]
    with FakeModelServer([{"action": "tap", "label": "Use $PIN"}, FINISH]) as model:
        assert run_task_on_phone(phone, "Use the code", tmp_path, model, secrets="PIN", save_flow=flow_path).ok
    assert not re.search("482 ?913", flow_path.read_text())
    phone.display.notes.pages.append(page)
    result = run_task_on_phone(phone, flow_path, tmp_path, secrets="PIN")
    assert (result.status, len(phone.display.taps)) == ("success", 2)
