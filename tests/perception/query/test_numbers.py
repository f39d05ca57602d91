"""Numbers in the notations of different locales."""

from decimal import Decimal

import pytest

from perception.query.numbers import NumberError, parse_number

SPELLINGS_BY_VALUE = {
    "482913": ["482 913", "Code: 482\u00a0913.", "482\u202f913", "482'913", "４８２９１３", "4,82,913", "$482,913"],
    "1234.50": ["1,234.50", "1.234,50 €", "1 234,50", "CHF 1’234.50", "￥１，２３４．５０", "1234,50"],
    "1234567": ["1,234,567", "1.234.567", "1 234 567 views", "12,34,567"],
    "1234": ["¥1,234", "1,234元", "£1,234", "共1，234人", "1234 m²"],
    "-12.50": ["-$12.50", "$-12.50", "−12,50 €", "($12.50)", "(12.50)", "- $12.50", "12.50-", "余额-12.50", "－12.50"],
    "-5": ["-5°C", "–5", "零下5度", "负5"],
    "5.00": ["Shipping ($5.00)", "Total - $5.00"],
    "3": ["Inbox (3)", "(3)", "A-3", "3 items", "3千克", "3 MB", "3km", "No.3"],
    "0.125": ["0.125", "0,125", "$.125"],
    "12000": ["1.2万", "1.2萬", "12千", "12.0K followers", "$12k", "12 thousand", "1.2万+"],
    "30000000": ["3千万", "0.3亿", "$30M", "30 Million", "30 Mio. €"],
    "007123": ["007123", "007 123"],
}


@pytest.mark.parametrize(
    ("text", "expected"), [(text, value) for value, texts in SPELLINGS_BY_VALUE.items() for text in texts]
)
def test_number_is_converted_to_plain_notation(text, expected):
    number = parse_number(text)
    assert (number.text, number.get_value()) == (expected, Decimal(expected))


@pytest.mark.parametrize(
    ("text", "expected_text", "message"),
    [
        *((text, text, "ambiguous") for text in ("1.234", "1,234", "-1,234", "12B", "2700K", "(4.5)")),
        ("1,789 €", "1,789", "ambiguous"),
        ("$3.499", "3.499", "ambiguous"),
        *((text, text, "not a number") for text in ("9:30", "15.0.1", "482-913", "192.168.100.200", "1,23,4", "1½")),
    ],
)
def test_number_without_a_certain_value_is_copied_as_written(text, expected_text, message):
    number = parse_number(text)
    assert number.text == expected_text
    with pytest.raises(NumberError, match=message):
        number.get_value()


@pytest.mark.parametrize("text", ["Code 4829 1300", "Code 4 8 2 9", "Code 15 128GB", "Code 3万5000"])
@pytest.mark.parametrize("prefix", ["", "code"])
def test_part_of_a_digit_sequence_is_never_returned(text, prefix):
    with pytest.raises(NumberError, match="ambiguous"):
        parse_number(text, prefix)


@pytest.mark.parametrize(
    ("text", "prefix", "expected"),
    [
        ("row 2, code 17", "Code", "17"),
        ("Your code is 482 913, valid for 5 minutes", "code is", "482913"),
        ("密码是1234，5分钟内有效", "密码是", "1234"),
        ("Gate 7 14:30", "Gate", "7"),
        ("Code 482\n913 people", "Code", "482"),
    ],
)
def test_prefix_selects_one_of_several_numbers(text, prefix, expected):
    assert parse_number(text, prefix).text == expected
    with pytest.raises(NumberError, match="2 numbers"):
        parse_number(text)


def test_missing_prefix_is_an_error():
    with pytest.raises(NumberError, match='no number after "code"'):
        parse_number("row 2", "code")
