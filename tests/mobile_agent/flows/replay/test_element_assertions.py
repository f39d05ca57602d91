"""Assertions about a control's role and a field's value, on constructed screens."""

from dataclasses import replace

import pytest

from mobile_agent.errors import RunAbortedError
from mobile_agent.flows.replay.comparisons import check_comparison
from mobile_agent.flows.replay.element_assertions import check_control_visible, check_label_value
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.syntax.grammar import parse_command
from perception.query.text_assertions import check_text_absent
from tests.support.structured_screens import parse_labels, parse_widgets

TEXTS = ("Overview", 20, 50), ("Enter the password and press login.", 20, 200)
BUTTON = ("Login", 20, 400, {"class_": "android.widget.Button", "clickable": True})
FIELD = ("KELI", 20, 300, {"class_": "android.widget.EditText", "hint": "Password"})


def check_target(screen, target):
    check_control_visible(screen, replace(parse_command(f"Tap {target}"), verb="assert"), {})


@pytest.mark.parametrize("target", ['the "Login" button', 'the "Password" field'])
def test_role_word_requires_a_whole_label(target):
    check_target(parse_widgets(*TEXTS, FIELD, BUTTON), target)
    for screen in (parse_widgets(*TEXTS), parse_labels(*TEXTS)):
        with pytest.raises(StepMismatchError, match="is not on the screen"):
            check_target(screen, target)
        assert check_text_absent(screen, target.split('"')[1], is_whole_label=True) == ""


@pytest.mark.parametrize("target", ['the "Overview" button', 'the "Login" field', 'the "Login" switch'])
def test_element_of_another_role_does_not_count(target):
    with pytest.raises(StepMismatchError, match="another role"):
        check_target(parse_widgets(*TEXTS, BUTTON), target)


def test_equality_is_case_sensitive_unless_the_value_is_from_ocr():
    command, widgets = parse_command('Assert Username is "keli"'), (*TEXTS, ("Username: KELI", 20, 300))
    check_label_value(parse_labels(*widgets), command, {})
    with pytest.raises(StepMismatchError, match="only in case"):
        check_label_value(parse_widgets(*widgets), command, {})
    with pytest.raises(StepMismatchError, match="only in case"):
        check_label_value(parse_widgets(*TEXTS, FIELD), parse_command('Assert Password is "keli"'), {})
    with pytest.raises(RunAbortedError, match="only in case"):
        check_comparison(parse_command('Assert $name = "keli"'), {"name": "KELI"})
