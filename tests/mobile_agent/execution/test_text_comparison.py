import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mobile_agent.execution.read_back.comparison import find_previous_text, matches_ocr_text, matches_typed_text


@pytest.mark.parametrize(
    ("actual", "typed"),
    [
        ("(555) 123-4567", "5551234567"),
        ("(555) 123-4567", "555-123-4567"),
        ("+86 138 0013 8000", "13800138000"),
        ("4111 1111 1111 1111", "4111111111111111"),
        ("12/27", "1227"),
        ("$1,234.50", "1234.5"),
        ("1.234,50 €", "1234.5"),
        ("0.05", "5"),
        ("Ada Lovelace", "ada lovelace"),
        ("ada@example.com", "Ada@Example.com"),
        ("ABCD-EFGH", "abcdefgh"),
        ("one two", "one\ntwo"),
        ("ok ..", "ok 👍"),
    ],
)
def test_formatting_matches(actual, typed):
    assert matches_typed_text(actual, typed)


@pytest.mark.parametrize(
    ("actual", "typed"),
    [
        ("(555) 123-456", "5551234567"),
        ("(555) 123-4576", "5551234567"),
        ("1250", "12.50"),
        ("125.0", "12.50"),
        ("$123.45", "1234.45"),
        ("5", "-5"),
        ("100", "1000"),
        ("1233", "123"),
        ("helloworld", "hello world"),
        ("hellow orld", "hello world"),
        ("ada@examplecom", "ada@example.com"),
        ("明天会开", "明天开会"),
        ("ok ", "ok 👍"),
    ],
)
def test_lost_or_moved_character_does_not_match(actual, typed):
    assert not matches_typed_text(actual, typed)
    assert not matches_ocr_text(actual, typed)


@pytest.mark.parametrize(
    ("recognized", "typed"), [("He1lo|", "Hello"), ("see you\nat nine", "see you at nine"), ("好,谢谢", "好，谢谢")]
)
def test_ocr_match_tolerates_glyph_confusion_and_wrapping(recognized, typed):
    assert matches_ocr_text(recognized, typed)


@given(st.text("il1o0ab.@会议", min_size=2, max_size=12), st.data())
def test_ocr_match_rejects_every_drop_and_swap(typed, data):
    index = data.draw(st.integers(0, len(typed) - 2))
    assert not matches_ocr_text(typed[:index] + typed[index + 1 :], typed)
    assume(typed[index] != typed[index + 1])
    assert not matches_ocr_text(typed[:index] + typed[index + 1] + typed[index] + typed[index + 2 :], typed)


@pytest.mark.parametrize(
    ("actual", "typed", "visible_text", "expected"),
    [
        ("Milk, egs", "eggs", "Milk,", "Milk, "),
        ("A long list ends with tea rce", " rice", "ends with tea", "A long list ends with tea"),
        ("Message m", "Message me", "Message", ""),
        ("035", "305", "0", ""),
        ("1234", "123456", "Amount", ""),
    ],
)
def test_previous_text_is_distinguished_from_hint(actual, typed, visible_text, expected):
    assert find_previous_text(actual, typed, [visible_text]) == expected
