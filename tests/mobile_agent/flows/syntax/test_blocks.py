"""Blocks and sub-flows: their structure, their limits, and the identity of formatting and parsing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.blocks import MAX_NESTING_DEPTH, format_blocks, nest_lines
from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.parser import FlowLine, parse_flow, strip_instruction
from mobile_agent.flows.syntax.quoting import escape_template
from mobile_agent.flows.syntax.subflows import MAX_CALL_DEPTH
from mobile_agent.flows.syntax.validation import prepare_flow

FLOW = 'Repeat 2 times:\n>If "Ad" appears:\n>>Tap Close\n>Otherwise:\n>>Go back\n>Tap Next\nGo home'


def prepare(instruction, has_model=False, **options):
    defaults = {"variables": {"n": "3"}, "secrets": {"KEY": "k"}, "can_check": has_model, "action_names": None}
    return prepare_flow(instruction, has_model=has_model, device_kind="", is_known_app=bool, **defaults | options)


def convert_to_tree(lines):
    return [(x.command, convert_to_tree(x.body), convert_to_tree(filter(None, [x.otherwise]))) for x in lines]


@pytest.mark.parametrize("unit", [" ", "\t", "\u3000", "\u3000\u3000", "\xa0\xa0", "  - "])
@pytest.mark.parametrize("margin", ["", "        "])
def test_indentation_styles_give_the_same_blocks(unit, margin):
    text = FLOW.replace(">>", unit.replace("-", " ") + unit).replace(">", unit).replace("\n", f"\r\n\n{margin}")
    text = strip_instruction(f"\n{margin}{text}")
    assert convert_to_tree(prepare(text).lines) == convert_to_tree(prepare(FLOW.replace(">", "    ")).lines)


def test_condition_and_steps_on_one_line_are_a_block():
    text = 'Go home\nIf "Ad" appears, tap Close, go back\nOtherwise: Tap Next'
    assert (
        format_blocks(prepare(text).lines[1:])
        == 'If "Ad":\n    Tap "Close"\n    Press back\nOtherwise:\n    Tap "Next"\n'
    )


@pytest.mark.parametrize("has_model", [False, True])
@pytest.mark.parametrize(
    ("text", "message_pattern"),
    [
        ("Repeat 2 times:\n\tTap A\n    Tap B", "line 3 .* ambiguous"),
        ("Repeat 2 times:\n  Tap A\n\u3000Tap B\nGo home", "line 3 .* ambiguous"),
        ("Repeat 2 times:\n    Tap A\n  Tap B", "line 3 .* matches no block"),
        ("Repeat 2 times:\nTap A", "line 1 .* no steps"),
        ("Tap A\nOtherwise:\n  Tap B", "no If for line 2"),
        ("Finally:\n  Tap A\nTap B", "line 3 .* follows the Finally"),
        ("Repeat 2 times:\n  Finally:\n    Tap A", "inside a block"),
        ("If an ad appears:\n  Tap A", "description"),
        ("Repeat 0 times:\n  Tap A", "count is 0"),
        ("Repeat 10001 times:\n  Tap A", "at most 10,000"),
        ("Repeat 9999 times:\n  Repeat 9999 times:\n    Tap A", "more than 100,000 steps"),
        ("".join(f"{' ' * n}Repeat 1 times:\n" for n in range(500)), f"more than {MAX_NESTING_DEPTH} deep"),
        ("If $m > 1:\n  Tap A", r"\$m .* undefined"),
        ("Go home\nSet $a to $KEY", "can only be typed"),
        ('Assert $n matches "((a{999}){999}){999}"', "too large"),
        ("Go home\nGrant camra to Notes", "camera"),
        ('Install "missing.apk"', "no file"),
        ("Go home\nCall seed_db with n=1", "custom action seed_db"),
        ("Go home\nRun a.txt with user", "not a valid Run"),
        ("Go home\nSign in:\nTap A\nAssert Welcome", "assertion Assert Welcome"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_flow_is_refused(text, message_pattern, has_model):
    with pytest.raises(UsageError, match=message_pattern):
        prepare(text, has_model)


@pytest.mark.parametrize(
    ("files", "message_pattern"),
    [
        ({"a": "Run b.txt", "b": "Run ./a.txt"}, "would run itself"),
        ({"a": "Run sign-im.txt", "sign-in": "Go home"}, "Did you mean sign-in.txt"),
        ({"a": "Run b.txt\nType $x", "b": 'Set $x to "1"'}, r"\$x on line 2 of a.txt .* undefined"),
        ({"a": "Run b.txt with p=$KEY", "b": "Assert $p"}, "can only be typed"),
        ({"a" * n: f"Run {'a' * (n + 1)}.txt" for n in range(1, 30)}, f"more than {MAX_CALL_DEPTH} deep"),
        ({"a" * n: f"Run {'a' * (n + 1)}.txt\n" * 20 for n in range(1, 9)} | {"a" * 9: "Go home"}, "100,000 steps"),
    ],
)
def test_invalid_subflow_is_refused(files, message_pattern, tmp_path):
    for name, text in files.items():
        (tmp_path / f"{name}.txt").write_text(text)
    with pytest.raises(UsageError, match=message_pattern):
        prepare("Run a.txt", directory=tmp_path)


@pytest.mark.parametrize(
    "line", ["Tap Save and verify Saved", 'Tap Save, check that "A" is shown', "点击保存并验证已保存"]
)
def test_assertion_after_an_action_is_a_step_of_its_own(line):
    assert [x.command.verb for x in prepare(f"Go home\n{line}", has_model=True).lines] == ["press", "tap", "assert"]


def test_flow_from_a_model_cannot_read_a_file(tmp_path):
    (tmp_path / "private.txt").write_text("the code is 4821")
    with pytest.raises(UsageError, match="only the user's own flow") as error:
        prepare('If "A" appears:\n  Run private.txt', has_model=True, directory=tmp_path, is_from_user=False)
    assert "4821" not in str(error.value)


@pytest.mark.parametrize(
    "line", ["Verify the order was placed", "验证价格是否正确", 'The cart should show "A" and "B"']
)
def test_statement_that_code_cannot_evaluate_becomes_a_check_with_a_notice(line):
    flow = prepare(f"Go home\n{line}", has_model=True)
    assert (flow.lines[1].command.verb, len(flow.notices)) == ("check", 1)
    assert prepare(line, has_model=True) is None
    with pytest.raises(UsageError, match="only a model can judge"):
        prepare(f"Go home\n{line}")


@pytest.mark.parametrize("line", ["Call Mum", "Restart the phone", "Install $n", "Clear the history", "检查更新"])
def test_task_that_starts_like_a_command_remains_a_goal(line):
    flow = prepare_flow(
        f"Go home\n{line}", has_model=True, can_check=True, variables={"n": "Maps"}, secrets={}, action_names=None,
        device_kind="", is_known_app=lambda _: False,
    )  # fmt: skip
    assert flow.lines[1].command.verb == "goal"


KEYWORDS = st.sampled_from(['"', "\n", "$a", ":", " is gone", " with a=1", "，", " # x", "”", " 3 times", "\\"])
TEXTS = st.lists(st.text(max_size=4) | KEYWORDS, max_size=3).map(lambda parts: escape_template("x" + "".join(parts)))
NAMES = st.sampled_from(["a", "user_1", "名字", "a名"])
VALUES = TEXTS | NAMES.map(lambda name: f"${{{name}}}")
LABELS = TEXTS.filter(lambda text: "$" not in text)
COUNTS = st.integers(1, 9999)
ARGUMENTS = st.lists(st.tuples(NAMES, VALUES), max_size=3).map(tuple)
OPERATORS = st.sampled_from(["=", "!=", "contains", "does not contain", "matches"])


def build_commands(verb, **fields):
    constants = {name: st.just(value) for name, value in fields.items() if not isinstance(value, st.SearchStrategy)}
    return st.builds(Command, verb=st.just(verb), **fields | constants)


STATES = st.sampled_from(["", "gone", "on", "off", "enabled", "disabled"])
CONDITIONS = st.one_of(
    build_commands("assert", subject=TEXTS, is_quoted=True, state=STATES),
    build_commands("assert", subject=LABELS, is_quoted=True, operator=OPERATORS, text=TEXTS, is_text_quoted=True),
    build_commands("compare", subject="${a}", is_quoted=True, operator=OPERATORS, text=TEXTS),
    build_commands("compare", subject="${a}", operator=st.sampled_from([">", "<="]), text=COUNTS.map(str)),
)
STEPS = st.one_of(
    CONDITIONS,
    build_commands("tap", subject=TEXTS, is_quoted=True, repeat_count=st.integers(0, 99), is_optional=st.booleans()),
    build_commands("run", subject=TEXTS.map(lambda text: text + ".txt"), is_quoted=True, arguments=ARGUMENTS),
    build_commands("call", subject="seed_db", arguments=ARGUMENTS, variable=st.just("") | NAMES),
    build_commands("set", variable=NAMES, text=VALUES),
    build_commands("install_app", subject=TEXTS.map(lambda text: text + ".apk"), is_quoted=True),
    *(build_commands(verb, subject=TEXTS, is_quoted=True) for verb in ("clear_app_data", "restart_app", "screenshot")),
    *(build_commands(f"{verb}_permission", subject=TEXTS, is_quoted=True, text=TEXTS) for verb in ("grant", "revoke")),
    build_commands("rotate", subject=st.sampled_from(["portrait", "reverse_landscape"])),
    build_commands("erase", amount=COUNTS),
)
LOOPS = st.one_of(
    build_commands("repeat", amount=COUNTS),
    build_commands("repeat", text="${名字}"),
    *(build_commands(v, condition=CONDITIONS, amount=st.integers(0, 99)) for v in ("repeat_until", "repeat_while")),
    build_commands("for_each", variable=NAMES, items=st.lists(VALUES, min_size=1, max_size=3).map(tuple)),
    build_commands("for_each", variable=NAMES, text="${a}"),
)


def build_lines(commands, **fields):
    return st.builds(lambda command, **values: FlowLine(0, "", command, **values), commands, **fields)


def build_blocks(lines):
    body = st.lists(lines, min_size=1, max_size=2).map(tuple)
    last_branch = st.none() | build_lines(st.just(Command("otherwise")), body=body)
    branch = build_lines(build_commands("otherwise_if", condition=CONDITIONS), body=body, otherwise=last_branch)
    if_blocks = build_lines(build_commands("if", condition=CONDITIONS), body=body, otherwise=last_branch | branch)
    return if_blocks | build_lines(LOOPS, body=body)


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.lists(st.recursive(build_lines(STEPS), build_blocks, max_leaves=5), min_size=1, max_size=3), st.booleans())
def test_formatting_and_then_parsing_is_the_identity(lines, use_chinese):
    problems, text = [], format_blocks(lines, use_chinese)
    parsed_lines = nest_lines(parse_flow(text, split_clauses=True).lines, problems)
    assert (convert_to_tree(parsed_lines), problems) == (convert_to_tree(lines), []), text
