"""Comparisons of values, from the text of the step to its result."""

import pytest

from mobile_agent.errors import RunAbortedError
from mobile_agent.flows.replay.comparisons import check_comparison
from mobile_agent.flows.syntax.formatter import format_command
from mobile_agent.flows.syntax.grammar import parse_command


@pytest.mark.parametrize(
    ("step", "matching_value", "other_value"),
    [
        ("Assert $a > 10", "$10.01", "9"),
        ("Assert $a>=$10", "$10.00", "-$20"),
        ("Assert $a is less than $b", "9,99 €", "1.000,00 €"),
        ("Verify $a ≤ -0.5", "(0.50)", "0"),
        ("Assert 1 000 < $a", "1.2万", "999"),
        ("断言$价格大于等于10", "10元", "９"),
        ("断言 $价格 不大于 1万", "1万", "10001"),
        ("断言$a＜10", "2", "10"),
        ("Assert $a = 12.5", "$12.50", "125"),
        ("Assert $a is 5", "05", "50"),
        ("Assert $a == 007", "007", "7"),
        ('Assert $a = "1.10"', "1.10", "1.1"),
        ('Assert $a = "$b"', "10", "10.0"),
        ("Assert $a = 15.0.1", "15.0.1", "15.0.10"),
        ("Assert $a = $b", "10.00", "010"),
        ("Assert $a = $size", "5.0 kg", "5 g"),
        ("Assert $a != 0", "0.1", "0,00 €"),
        ('Assert $a != ""', "x", ""),
        ("断言$a不等于已取消", "已发货", "已取消"),
        ('Assert $a contains "green tea"', "Rice, Green tea", "green apples"),
        ("断言$a不包含“失败”", "支付成功", "支付失败"),
        (r'Assert $a matches "\d{6}"', "482913", "4829130"),
        (r"断言$a匹配“$version-\w+”", "1.2-beta", "1x2-beta"),
    ],
)
def test_comparison_passes_only_if_it_is_true(step, matching_value, other_value):
    command, variables = parse_command(step), {"b": "10", "size": "5 kg", "version": "1.2"}
    check_comparison(command, variables | {"a": matching_value, "价格": matching_value})
    with pytest.raises(RunAbortedError, match="is false"):
        check_comparison(command, variables | {"a": other_value, "价格": other_value})
    assert all(parse_command(format_command(command, use_chinese)) == command for use_chinese in (False, True))


@pytest.mark.parametrize(
    ("step", "values", "message_pattern"),
    [
        ("Assert $a > 10", ["1.234"], "ambiguous"),
        ("Assert $a != 10", ["1,234"], "ambiguous"),
        ("Assert $a != 10", ["Free"], "no number"),
        ("Assert $a < 10", ["2 of 30"], "2 numbers"),
        ("Assert $a > $b", ["300 g", "2 kg"], "units differ"),
        ("Assert $a contains $b", ["text", ""], r"\$b is empty"),
        ('Assert $a != "x"', [" "], r"\$a is empty"),
    ],
)
def test_comparison_that_cannot_be_evaluated_fails_with_the_reason(step, values, message_pattern):
    with pytest.raises(RunAbortedError, match=message_pattern):
        check_comparison(parse_command(step), dict(zip("ab", values, strict=False)))


@pytest.mark.parametrize("step", ['Assert "$a > 10"', "Assert Settings > About", "Assert $a is typing"])
def test_text_with_an_operator_can_be_a_text_assertion(step):
    assert parse_command(step).verb == "assert"
