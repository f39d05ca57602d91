"""Chains and the next Decision prompt, on an in-process device."""

import time

import pytest

from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, GIVE_UP, read_steps, run_task_on_phone
from tests.support.text_pages import TextPageDevice

NAMES = ("Ann", "Bob", "Cyd", "Dee", "Eve", "Fay", "Gus", "Hal")


def get_contact_labels(tapped):
    """A tap hides its row, and the rows below it move up."""
    names = [name for name in NAMES if f"{name} Hide" not in tapped]
    rows = [label for i, name in enumerate(names) for label in ((name, 20, 200 + 70 * i), ("Hide", 340, 200 + 70 * i))]
    return [("Contacts", 20, 80), *rows]


def make_hide_action(request, name):
    return {"action": "tap", "element": request.get_element_number(name) + 1}


@pytest.fixture
def run_replies(tmp_path):
    def run(device, *replies):
        """Return the result, and the user message of each Decision request."""
        with FakeModelServer([*replies, GIVE_UP]) as model:
            result = run_task_on_phone(device, "Do the task", tmp_path, model, coordinates="1000")
        return result, [request.user for request in model.get_requests("decision")]

    return run


def test_numbers_and_points_follow_their_rows(run_replies):
    def reply(request):
        later_actions = [make_hide_action(request, "Cyd"), {"action": "tap", "point": [850, 544]}, FINISH]
        return make_hide_action(request, "Ann") | {"then": later_actions}

    device = TextPageDevice(get_contact_labels)
    result, prompts = run_replies(device, reply)
    assert (result.status, len(prompts), device.tapped) == ("success", 1, ["Ann Hide", "Cyd Hide", "Eve Hide"])


def test_model_learns_why_a_chain_stopped_and_where_it_tapped(run_replies):
    def reply(request):
        return {"action": "tap", "point": [850, 233], "then": [make_hide_action(request, "Ann"), FINISH]}

    device = TextPageDevice(get_contact_labels)
    _, prompts = run_replies(device, reply)
    assert device.tapped == ["Ann Hide"]
    assert 'no longer visible. Not executed: tap "Hide", finish.' in prompts[1]
    assert 'tap "Hide" at [851, 233]' in prompts[1]


def test_chain_waits_for_a_half_drawn_page_and_reads_it(run_replies):
    load_end_times = []

    def get_labels(tapped):
        if len(tapped) != 1:
            return get_contact_labels(tapped)
        load_end_times.append(time.monotonic() + 0.6)
        content = [("Code 4711", 20, 300), ("Close", 20, 700)] if time.monotonic() > load_end_times[0] else []
        return [("Details", 20, 80), ("Contact of the sales team in the north", 20, 200), *content]

    chain = [{"action": "tap", "label": "Code 4711"}]
    device = TextPageDevice(get_labels)
    result, prompts = run_replies(
        device, {"action": "tap", "label": "Ann", "then": [*chain, {"action": "read_screen"}]}
    )
    assert device.tapped == ["Ann Hide", "Code 4711"]
    assert read_steps(result)[2].result.startswith("Contacts | Bob | Hide") and "Contacts | Bob" in prompts[1]


def test_dropped_reply_retains_the_notes_that_are_still_true(run_replies):
    amounts = ["$10"]

    def reply(request):
        amounts.append("$90")
        time.sleep(0.5)  # a frame must be captured while the model responds
        return {"action": "tap", "label": "Open", "notes": ["The fee is $10", "The payee is Ann"], "then": [FINISH]}

    device = TextPageDevice(lambda _: [*get_contact_labels([]), (f"Fee {amounts[-1]}", 20, 140), ("Open", 340, 140)])
    _, prompts = run_replies(device, reply)
    assert device.tapped == []
    assert 'Memory:\n- "The payee is Ann"\n' in prompts[1] and "$10" not in prompts[1]
    assert "Not executed: finish." in prompts[1]


def test_scroll_to_reports_no_list_end_if_nothing_scrolled(run_replies):
    result, _ = run_replies(TextPageDevice(get_contact_labels), {"action": "scroll_to", "text": "Zoe"})
    assert read_steps(result)[0].reason.startswith("Nothing scrolled down: no list is there")


def test_chained_finish_is_checked_again_if_the_page_loads_during_the_check(tmp_path):
    statuses = ["Please wait"]

    def reject_finish(_):
        statuses.append("The contact is hidden")
        time.sleep(0.5)  # a frame must be captured while the model responds
        return {"outcome": "no_op", "reason": "The page is still loading."}

    device = TextPageDevice(lambda tapped: [*get_contact_labels(tapped), (statuses[-1], 20, 140)])
    replies = [{"action": "tap", "label": "Ann", "then": [FINISH]}, GIVE_UP]
    with FakeModelServer(replies, finish_check=[reject_finish, {"outcome": "correct", "reason": "done"}]) as model:
        result = run_task_on_phone(device, "Do the task", tmp_path, model)
    assert (result.status, len(model.get_requests("decision"))) == ("success", 1)
