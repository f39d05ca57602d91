"""The value that belongs to a label."""

import pytest

from mobile_agent.flows.syntax.grammar import parse_command
from perception.query.label_values import find_label_value
from tests.support.positioned_screens import make_positioned_screen


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([("Model", 20, 200), ("X1", 20, 222), ("Build", 20, 270)], "X1"),
        ([("Model", 20, 200), ("X1", 340, 200), ("Build", 20, 250)], "X1"),
        ([("Model: X1 at 9:30", 20, 200)], "X1 at 9:30"),
        ([("Model", 20, 200), ("Year", 220, 200), ("X1", 20, 222), ("2024", 220, 222)], "X1"),
        ([("Model", 20, 200), ("Build", 20, 256)], None),
        ([("Model", 20, 860), ("Cart", 180, 860), ("Account", 320, 860)], None),
        ([("Model", 20, 200), ("X1", 20, 222), ("Model", 20, 300), ("X2", 20, 322)], None),
    ],
    ids=["under", "beside", "after a colon", "in columns", "the next row", "the next tab", "twice"],
)
def test_value_is_found_by_its_position_relative_to_the_label(labels, expected):
    value = find_label_value(make_positioned_screen(*labels), "Model")
    assert (value and value.text) == expected


def test_page_body_retains_line_breaks_and_requires_allow_body():
    note = make_positioned_screen(("Plan", 60, 50), ("one", 20, 110), ("two", 20, 134), ("Edit", 20, 840), title="Plan")
    assert find_label_value(note, "Plan").text == "one\ntwo"
    assert find_label_value(note, "Plan", allow_body=parse_command("查看Plan").can_read_body) is None
