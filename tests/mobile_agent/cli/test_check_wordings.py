"""The findings of `mobile-agent check` for quotes, variables, data files and missing assertions."""

import pytest
from click.testing import CliRunner

from mobile_agent.cli import root_command
from mobile_agent.flows.syntax.formatter import format_command
from mobile_agent.flows.syntax.parser import parse_flow
from mobile_agent.flows.syntax.resolution import delimit_variables


def check_flow(tmp_path, text, *arguments):
    (tmp_path / "test.txt").write_text(text, encoding="utf-8")
    return CliRunner().invoke(root_command, ["check", str(tmp_path / "test.txt"), *map(str, arguments)])


@pytest.mark.parametrize(
    "step",
    [
        'Assert "Mug is gone',
        'Assert Mug" is not visible',
        "验证“Mug不存在",
        "验证「Mug不存在",
        'Tap "Cart',
        "Assert 'Mug is gone",
        'Type "a into "Title"',
    ],
)
def test_unclosed_quote_is_an_error(tmp_path, step):
    result = check_flow(tmp_path, f'Open Shop\n{step}\nAssert "Cart"')
    assert result.exit_code == 2 and "test.txt:2: error" in result.output and "unclosed quote" in result.output


@pytest.mark.parametrize("label", ['27" monitor', "Ann's list", "Kids' room", "'90s hits", "Rock 'n roll", '“5" disk”'])
def test_apostrophe_and_inch_mark_are_not_quotes(tmp_path, label):
    assert check_flow(tmp_path, f"Tap {label}").exit_code == 0


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        *((f"验证{label}不存在", 'Assert "X" is gone') for label in ('“X"', '"X”', "”X”", "“X“", "”X“")),
        ('在“A"中输入"B”', 'Type "B" into "A"'),
        ('And the "A" field should be empty', 'Assert "A" = ""'),
        ("验证“A”输入框不为空", 'Assert "A" != ""'),
        ("Assert Your cart is empty", 'Assert "Your cart is empty"'),
        ("断言购物车为空", 'Assert "购物车为空"'),
        ('Assert the "A" switch is visible', 'Assert the "A" switch'),
        ("断言该输入框的内容为“A”", 'Assert the field = "A"'),
        ('Scroll down until you see "A"', 'Scroll down to "A"'),
        ("点击“A”旁边的“B”", 'Tap "B" next to "A"'),
        ("将“A”开关打开", 'Tap the "A" switch to turn it on'),
        ("验证“A”仍然存在", 'Assert "A"'),
    ],
)
def test_wording_is_parsed(step, expected):
    assert [format_command(line.command) for line in parse_flow(step, split_clauses=True).lines] == [expected]


@pytest.mark.parametrize(
    ("names", "expected"),
    [({"房", "房间"}, ("tap", "${房间}")), ({"房间", "房间的开关"}, ("open_app", "${房间的开关}"))],
)
def test_longest_defined_prefix_is_the_variable(names, expected):
    command = delimit_variables(parse_flow("打开$房间的开关", split_clauses=True).lines[0], names).command
    assert (command.verb, command.subject) == expected


def test_undefined_chinese_variable_suggests_braces(tmp_path):
    assert "${房间}的开关" in check_flow(tmp_path, "打开$房间的开关").output
    assert check_flow(tmp_path, "对于“A”、“B”中的每个$房间：\n    打开$房间的开关").exit_code == 0


def test_data_columns_may_be_used_by_one_path_only(tmp_path):
    (tmp_path / "other.txt").write_text("Assert $name")
    (tmp_path / "rows.csv").write_text("name\nAnn\n")
    assert check_flow(tmp_path, 'Assert "A"', tmp_path / "other.txt", "--data", tmp_path / "rows.csv").exit_code == 0


@pytest.mark.parametrize(
    ("text", "has_warning"), [('Assert "A"\nTap "B"', True), ('Tap "B"\nAssert "A"\nFinally:\n    Go home', False)]
)
def test_last_action_without_assertion_is_a_warning(tmp_path, text, has_warning):
    result = check_flow(tmp_path, text)
    assert (result.exit_code, "test.txt:2: warning" in result.output) == (0, has_warning)
