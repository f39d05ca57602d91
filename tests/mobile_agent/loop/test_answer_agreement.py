"""When Decision's answer and Reflection's count as the same."""

import pytest

from mobile_agent.loop.answer_agreement import do_answers_agree

SEEN_TEXTS = ["Battery", "29%", "Alice", "Bob", "No alarms", "Model: Pixel 9", "剩余电量 29%"]


@pytest.mark.parametrize(
    ("answer", "expected", "instruction"),
    [
        ("The battery is at 29%.", "29%", "What is the battery level?"),
        ("手机的剩余电量是29%。", "29%", "还剩多少电量？"),
        ("It is a Pixel 9.", "Pixel 9", "Which model is this?"),
        ("3570.", "3570", "What is 70 times 51?"),
        ("Sent “See you at 8” to Bob.", "", "Send Bob: See you at 8"),
        ("", "", "Turn on Wi-Fi"),
    ],
)
def test_equivalent_answers_agree(answer, expected, instruction):
    assert do_answers_agree(answer, expected, instruction, SEEN_TEXTS)


@pytest.mark.parametrize(
    ("answer", "expected", "instruction"),
    [
        ("The battery is at 129%.", "29%", "What is the battery level?"),
        ("It is 29% or 31%.", "29%", "What is the battery level?"),
        ("It was not Bob.", "Bob", "Who wrote last?"),
        ("Alice wrote last, to Bob.", "Bob", "Who wrote last?"),
        ("Yes, and it has no label.", "false", "Is there an alarm?"),
        ("Yes, there is one with no label.", "No", "Is there an alarm?"),
        ("", "29%", "What is the battery level?"),
        ("The code is 4821.", "", "What is the code?"),
    ],
)
def test_different_or_doubtful_answers_do_not_agree(answer, expected, instruction):
    assert not do_answers_agree(answer, expected, instruction, SEEN_TEXTS)
