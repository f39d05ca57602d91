"""A flow uses an early UI tree only for the screen that it shows, and waits for no tree that it does not need."""

import pytest

from mobile_agent.flows.replay.tree_prefetch import is_tree_current
from mobile_agent.flows.syntax.formatter import format_line
from mobile_agent.flows.syntax.grammar import parse_command
from mobile_agent.virtual.ui.handset import Handset
from perception.screen import Box
from tests.support.screenshot_builder import format_dump, format_node
from tests.support.structured_screens import parse_labels


def make_labels(*texts):
    return [(text, 20, 200 + 60 * index) for index, text in enumerate(("Cart", "Checkout", *texts))]


@pytest.mark.parametrize(
    ("before", "after", "in_tree", "is_current"),
    [
        (["Total: 120"], ["Total: 130"], ["Total: 130"], True),
        (["Total: 120"], ["Total: 130"], ["Total: 120"], False),
        (["Order sending"], ["Order pending"], ["Order pending"], True),
        (["Order sending"], ["Order pending"], ["Order sending"], False),
        ([], ["Order placed"], [], False),
        ([], ["Order placed", "Code 4711"], ["Order placed"], False),
        (["Draft"], [], ["Draft"], False),
    ],
)
def test_tree_must_confirm_the_new_text(before, after, in_tree, is_current):
    nodes = [format_node(Box(x, y, x + 8 * len(text), y + 16), text=text) for text, x, y in make_labels(*in_tree)]
    merged = parse_labels(*make_labels(*after), tree=format_dump(*nodes))
    screens = (parse_labels(*make_labels(*texts)) for texts in (before, after))
    assert is_tree_current(*screens, merged, has_ended_early=True) is is_current


@pytest.mark.extra
def test_read_uses_the_dump_that_was_running_during_the_last_tap(start_phone, run_task):
    phone = start_phone(Handset(size=(540, 1170)), dump_seconds=8)
    result = run_task(phone, 'Open app "Notes"\nTap "Shopping list"\nGet content of "Shopping list"', perception="auto")
    assert (result.answer, len(phone.events("dump"))) == (phone.display.notes.notes["Shopping list"], 1)


@pytest.mark.extra
def test_saved_assertion_passes_from_pixels_without_a_dump(start_phone, run_task):
    phone = start_phone(Handset(size=(540, 1170)), dump_seconds=30)
    assertion = format_line(parse_command('Assert "Shopping list"').with_hints(pixels=True))
    assert run_task(phone, f'Open app "Notes"\n{assertion}', perception="auto").checked_by == ("assertion",)
    assert not phone.events("dump")
