"""The heading and the verdict of a step."""

import pytest

from mobile_agent.report.headings import format_heading, get_verdict
from perception.screen import Box, Element
from tests.support.saved_runs import create_step


def create_target(text, kind="text", description=""):
    return Element(7, kind, text, Box(0, 0, 10, 10), (5, 5), description=description)


@pytest.mark.parametrize("text", ['Say "hi"', "C:\\notes\\new", "first\nsecond\t围巾", 'go to={"a": 1}'])
def test_typed_text_has_no_escape_sequences(text):
    assert str(format_heading(create_step(action={"action": "type", "text": text}))) == f'Type "{text}"'


@pytest.mark.parametrize(
    ("action", "target", "expected"),
    [
        ({"action": "tap", "element": 7}, create_target("Send"), 'Tap "Send"'),
        ({"action": "tap", "element": 7}, create_target("", "icon", "Search"), 'Tap "Search"'),
        ({"action": "tap", "element": 7}, create_target("", "icon"), "Tap an unlabeled icon"),
        ({"action": "tap", "label": "Absent"}, None, 'Tap "Absent"'),
        ({"action": "tap", "element": 99}, None, "Tap element 99"),
        ({"action": "long_press", "point": [3, 4], "seconds": 2}, None, "Long press point [3, 4] (seconds: 2)"),
        ({"action": "type", "element": 7, "text": "a"}, create_target("Title"), 'Type "a" in "Title"'),
        ({"action": "drag", "element": 7, "to": {"label": "Bin"}}, create_target("A"), 'Drag "A" to "Bin"'),
        ({"action": "set_switch", "element": 7, "on": False}, create_target("Wi-Fi"), 'Set switch "Wi-Fi" off'),
        ({"action": "scroll"}, None, "Scroll down"),
        ({"action": "open_app", "app": "Chat"}, None, 'Open app "Chat"'),
        ({"action": "finish", "status": "failure", "answer": 'No "x"'}, None, 'Finish (failure) "No "x""'),
        ({"action": "list_apps"}, None, "List apps"),
        ({"action": "send_mail", "to": "Bo", "count": 2}, None, 'Send mail (to: "Bo") (count: 2)'),
    ],
)
def test_heading_is_built_from_action_and_target(action, target, expected):
    assert str(format_heading(create_step(action=action, target=target))) == expected


@pytest.mark.parametrize(("line", "expected"), [(3, "Line 3: Wait 2 s"), (None, "Check: Wait 2 s")])
def test_flow_step_without_input_shows_its_line(line, expected):
    step = create_step(action={"action": "check", "that": "time passes"}, by="flow", intent="Wait 2 s", line=line)
    assert str(format_heading(step)) == expected


@pytest.mark.parametrize(("partial", "expected"), [(True, "Partly executed"), (False, "Not executed")])
def test_partly_executed_step_differs_from_rejected_step(partial, expected):
    assert get_verdict(create_step(executed=False, partial=partial)) == (expected, "error")
