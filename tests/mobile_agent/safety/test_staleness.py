"""Ticking text does not make a screen stale. A changed amount or recipient does."""

import pytest

from mobile_agent.safety.staleness import get_stale_reason, has_material_change, select_valid_notes
from perception.diff import find_changed_regions
from tests.support.text_pages import make_text_observation

BUTTON_POINT = (360, 310)


def compare_rows(old_text, new_text):
    """Return two observations whose button has the text in its row, and their changed regions."""
    before, after = (
        make_text_observation(("Inbox", 20, 80), ("Details", 20, 200), (text, 20, 300), ("Open", 340, 300))
        for text in (old_text, new_text)
    )
    return before, after, find_changed_regions(before.frame.image, after.frame.image)


@pytest.mark.parametrize(
    ("old_text", "new_text"),
    [
        ("opened 3 seconds ago by ana", "opened 12 seconds ago by ana"),
        ("edited now", "edited a minute ago"),
        ("59秒前", "1分钟前"),
        ("Pay within 14:59", "Pay within 14:52"),
        ("Resend in 30s", "Resend in 9s"),
        ("Uploading 41%", "Uploading 58%"),
    ],
)
def test_ticking_text_is_no_change_even_before_a_risky_action(old_text, new_text):
    before, after, changes = compare_rows(old_text, new_text)
    assert changes and not get_stale_reason(before, after, [BUTTON_POINT], changes)
    assert not has_material_change(before, after, changes)


@pytest.mark.parametrize(
    ("old_text", "new_text"),
    [
        ("Total $12.50", "Total $72.50"),
        ("To Alice, 3 seconds ago", "To Bob, 5 seconds ago"),
        ("Pay $5 within 0:59", "Pay $6 within 0:58"),
        ("Order 1001", "Order 1002"),
        ("Alarm 7:00 AM", "Alarm 7:30 AM"),
    ],
)
def test_other_changes_in_the_row_make_a_tap_stale(old_text, new_text):
    before, after, changes = compare_rows(old_text, new_text)
    assert get_stale_reason(before, after, [BUTTON_POINT], changes) == "the target's row changed"
    assert has_material_change(before, after, changes)


@pytest.mark.parametrize(
    ("old_text", "new_text"), [("Tip 15%", "Tip 25%"), ("Selected (3)", "Selected (8)"), ("At 10:00", "At 10:30")]
)
def test_figure_that_may_be_an_amount_counts_before_a_risky_action(old_text, new_text):
    assert has_material_change(*compare_rows(old_text, new_text))


def test_continuously_changing_amount_counts_before_a_risky_action():
    before, after, _ = compare_rows("Price $101.20", "Price $109.80")
    assert has_material_change(before, after, non_animated_changes=[])


def test_notes_are_retained_unless_they_quote_replaced_text():
    notes = ("The total is $12.50", "The page is Inbox")
    before, after, _ = compare_rows("Total $12.50", "Total $72.50")
    assert select_valid_notes(notes, before, after) == ("The page is Inbox",)
    assert select_valid_notes(notes, before, make_text_observation(("Login", 20, 80))) == notes
