"""Taps that have no effect, and the messages of failed steps."""

import pytest

from mobile_agent.execution.effect import is_focus_change
from perception.diff import find_changed_regions
from tests.support.structured_screens import make_keyboard_labels, parse_labels

PAGE = ("Overview", 20, 50), ("Login", 20, 300)


@pytest.mark.parametrize(
    ("new_labels", "expected"), [([], True), ([("Wrong password", 20, 200)], False), ([("Saved", 150, 760)], False)]
)
def test_closed_keyboard_is_a_focus_change_unless_content_changes(new_labels, expected):
    before, after = parse_labels(*PAGE, *make_keyboard_labels()), parse_labels(*PAGE, *new_labels)
    assert is_focus_change(before, after, find_changed_regions(before.image, after.image)) is expected


def test_failure_names_the_form_that_allows_no_effect(run_task, phone):
    assert '"if possible"' in run_task(phone, 'Open Calculator\nTap "AC"').message


def test_failure_suggests_the_closest_label_and_omits_the_keyboard(run_task, phone):
    message = run_task(phone, 'Open Chat\nTap Alice\nType "Hello" in Message\nAssert "Sendd" is enabled').message
    assert 'The closest label is "Send"' in message
    assert '"q"' not in message
