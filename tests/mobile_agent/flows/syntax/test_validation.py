"""The checks that run before a flow's first action."""

import pytest

from controller.actions import MAX_TEXT_LENGTH
from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.validation import prepare_flow

STEPS = "open Notes\nTap Travel plans"
CONTROL_LINES = [
    "3 times:", "If an ad appears, do the following", "Then, if the total is over 1,000", "When logged out:",
    "If logged out:", "Do this for each contact:", "For each $x in the cart:", "若未登录，则：", "对每个联系人：",
    "广告出现时：", "**If an ad appears:**", "Repeat 3 times {", "Repeat three more times", "For 3 times:", "End if",
]  # fmt: skip
CONTROL_LAYOUTS = [
    ("{}\nTap Add", 1),
    ("{}\n\nopen Notes\nTap Add", 1),
    ("{}\n1. open Notes\n2. Tap Add", 1),
    ("open Notes\n{}\n    Tap Add\nGo home", 2),
    ("1. open Notes\n2. {}\n   - Tap Add", 2),
]
both_modes = pytest.mark.parametrize("has_model", [False, True], ids=["no model", "model"])


def prepare(instruction, has_model, **options):
    defaults = {"variables": {"a": "1", "b": "2"}, "secrets": {}, "can_check": has_model}
    return prepare_flow(
        instruction,
        has_model=has_model,
        action_names={"tap", "type", "press", "open_app"},
        device_kind="a phone",
        is_known_app=lambda name: name == "Notes",
        **defaults | options,
    )


def list_verbs(instruction, has_model):
    flow = prepare(instruction, has_model)
    return flow and [line.command.verb for line in flow.lines]


@pytest.mark.parametrize("control_line", CONTROL_LINES)
def test_control_line_is_refused_in_every_position(control_line):
    for layout, line_number in CONTROL_LAYOUTS:
        for has_model in (False, True):
            with pytest.raises(UsageError, match=f"line {line_number} .* control line"):
                prepare(layout.format(control_line), has_model)


@pytest.mark.parametrize(
    "instruction",
    [
        "If an ad appears, close it\n1. open Notes",
        "open Notes\nIf an ad appears, close it\n    Tap Later",
        "open Notes\nRepeat as often as needed\n    Tap Later",
        "1. Reply to Bob\n   If an ad appears:\n   Tap Later",
    ],
)
def test_condition_above_a_list_or_an_indented_step_is_refused(instruction):
    with pytest.raises(UsageError, match=r"control line|cannot be evaluated"):
        prepare(instruction, has_model=True)


@pytest.mark.parametrize(
    "goal",
    [
        "If an ad appears, close it",
        "如果有广告就关掉",
        "Repeat the password",
        "When is my flight?",
        "对比每个商品的价格",
        "Check the weather",
        'Check "Milk"',
    ],
)
def test_complete_sentence_is_a_task_or_a_goal(goal):
    assert list_verbs(goal, has_model=True) is None
    assert list_verbs(f"open Notes\n{goal}\nGo home", has_model=True) == ["open_app", "goal", "press"]


@both_modes
@pytest.mark.parametrize("first_line", ["Clear state\n", "Log in as Bob:", "清除数据\n", "Copy my note\n"])
def test_first_line_that_may_be_a_step_is_refused(first_line, has_model):
    with pytest.raises(UsageError, match=r"line 1 .* put # before it"):
        prepare(f"{first_line}\n{STEPS}", has_model)


@pytest.mark.parametrize("first_line", ['Goal: "Log in"', "Count the notes as $n"])
def test_explicit_goal_above_a_list_is_not_a_title(first_line):
    assert list_verbs(f"{first_line}\n1. open Notes", has_model=True) == ["goal", "open_app"]


@both_modes
@pytest.mark.parametrize(
    ("instruction", "expected_verbs"),
    [
        ("Assert Saved", ["assert"]),
        ("Assert the Save button is gone", ["assert"]),
        ("Assert the order was placed", ["assert"]),
        ("断言第一个订单已发货", ["assert"]),
        ("# Smoke test\nWait for Done", ["wait_for"]),
        ("Assert $a > 1", ["compare"]),
        ("Tap Save, assert Saved", ["tap", "assert"]),
        ('Assert "Saved"\n1. Go home', ["assert", "press"]),
        ("检查：“已保存”", ["assert"]),
    ],
)
def test_assertion_is_always_a_flow_step(instruction, expected_verbs, has_model):
    assert list_verbs(instruction, has_model) == expected_verbs


@pytest.mark.parametrize("instruction", ["Wait for Alice to reply, then thank her", "等待下载完成后打开文件"])
def test_sentence_that_starts_like_a_wait_is_a_task(instruction):
    assert prepare(instruction, has_model=True) is None


@both_modes
@pytest.mark.parametrize(
    ("line", "message_pattern"),
    [
        ("Assert the error is gone", "description"),
        ("Assert the red button is gone", "description"),
        ('Assert "A" and "B"', "not a supported form"),
        ("Assert $a + $b > 10", "one operator"),
        ("Assert $a != 1 and $b != 2", "one operator"),
        ("Assert $a > 10 is gone", "one operator"),
        ("Assert $a > many", "one operator"),
        ("Assert $a is between 1 and 5", "one operator"),
        ("Assert Total > $a + $b", "one operator"),
        ("Wait until $a > 10", "one operator"),
        ("断言$a加$b大于10", "one operator"),
        ("Assert $a > 1 if it appears", "not a supported form"),
        ("Assert $a > 1,000", "ambiguous"),
        ('Assert $a matches "("', "regular expression"),
        ("Assert $c > 1", "undefined"),
    ],
)
def test_assertion_that_code_cannot_evaluate_is_refused(line, message_pattern, has_model):
    for instruction in (line, f"open Notes\n{line}"):
        with pytest.raises(UsageError, match=message_pattern):
            prepare(instruction, has_model)


@pytest.mark.parametrize(("has_model", "option"), [(False, "--model"), (True, "--reflection-model")])
def test_check_is_refused_if_no_model_can_answer_it(has_model, option):
    with pytest.raises(UsageError, match=f"line 2 .*{option}"):
        prepare('open Notes\nCheck: "it is sunny"', has_model, can_check=False)


@pytest.mark.parametrize(
    ("instruction", "options"),
    [
        ("open Notes\nType $a", {"variables": {"a": "x" * (MAX_TEXT_LENGTH + 1)}}),
        ("Send $a to Bob", {"variables": {"a": "x" * (MAX_TEXT_LENGTH + 1)}}),
        ("open Notes\nType $KEY", {"secrets": {"KEY": "x" * (MAX_TEXT_LENGTH + 1)}}),
        ('open Notes\nType "$a!"', {"variables": {"a": "x" * MAX_TEXT_LENGTH}}),
    ],
    ids=["a flow", "a task", "a secret", "an expanded text"],
)
def test_text_over_the_typing_limit_is_refused(instruction, options):
    with pytest.raises(UsageError, match="20,001 characters, and the typing limit is 20,000"):
        prepare(instruction, has_model=True, **options)
