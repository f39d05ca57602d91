"""Parsing of numbers in any common notation, without knowing the locale. An ambiguous number has no value."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from decimal import Decimal

from perception.errors import PerceptionError
from perception.query.text_matching import find_whole_words

# NFKC is not used, because it would turn "m²" and "½" into digits. Each replacement keeps the text's length.
_CHARACTER_NORMALIZATION = str.maketrans(
    "．：（）＄￥￡％－−–’ʼ\u00a0\u2007\u2009\u202f\u3000萬億", ".:()$¥£%---''     万亿"
)
_CURRENCY = r"(?:[A-Z]{0,2}[$¢-¥₠-₿]|元|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR)"
# A full-width comma is usually punctuation, so it joins digits only in the position of a group separator.
_DIGITS_PATTERN = re.compile(
    r"(?:(?<![\w.])\.|(?<![\d/])\d+(?: \d+)* (?!\d+[:/-]\d)|(?<!\d)\d{1,3}(?:，\d{3})*，(?=\d{3}(?!\d)))?"
    r"\d+(?:[.,':-]\d+)*[¼-¾⅐-⅞]?"
)
_MINUS_PATTERN = re.compile(rf"(?:(?<![A-Za-z0-9-])-(?:{_CURRENCY} ?)?|{_CURRENCY} ?-|负|零下)$")
_MULTIPLIER_PATTERN = re.compile(
    r" ?(?:[十百千万]?[万亿]|千(?![克米瓦卡焦帕])|百(?![分帕])"
    r"|(?i:thousand|million|billion|mio|mrd|bn)\b)|[kKMBw](?![A-Za-z0-9/])"
)
_MULTIPLIERS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8, "k": 1000, "m": 10**6, "b": 10**9}
_MULTIPLIERS |= {"thousand": 1000, "million": 10**6, "billion": 10**9, "mio": 10**6, "mrd": 10**9, "bn": 10**9}
_NOTATION_PATTERN = re.compile(
    r"(?P<integer>\d*|\d{1,3}(?P<space>[ '])\d{3}(?:(?P=space)\d{3})*"
    r"|[1-9]\d{0,2}(?P<group>[.,])\d{3}(?:(?P=group)\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})"
    r"(?:(?(group)(?!(?P=group)))(?P<mark>[.,])(?P<fraction>\d+))?"
)
_AMBIGUOUS_PATTERN = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_IP_ADDRESS_PATTERN = re.compile(r"[12]?\d?\d(?:\.[12]\d\d){3}")
_CONTEXT_LENGTH = 8  # characters before and after a number that can contain its sign and currency
_MAX_UNIT_LENGTH = 100


class NumberError(PerceptionError):
    """The message is a lowercase clause that quotes the text."""


@dataclass(frozen=True)
class WrittenNumber:
    """A sequence of digits and separators in a text."""

    source: str  # the digits and separators as written
    start: int  # the index of `source` in the text
    text: str  # plain notation, such as "-1234.50"; as written if it has no value; "" if its extent is ambiguous
    problem: str = ""  # why it has no value
    has_decimal_comma: bool = False
    unit: str = ""  # the rest of the text, without signs and multipliers; meaningful if the text has one number
    has_multiplier: bool = False
    is_identifier: bool = False  # its separators fit no number, as in a version, a date or a time

    def get_value(self) -> Decimal:
        if self.problem:
            raise NumberError(self.problem)
        return Decimal(self.text)


def find_numbers(text: str) -> list[WrittenNumber]:
    normalized_text = text.translate(_CHARACTER_NORMALIZATION)
    return [
        _parse_match(match, text[match.start() : match.end()]) for match in _DIGITS_PATTERN.finditer(normalized_text)
    ]


def parse_number(text: str, prefix: str = "") -> WrittenNumber:
    """Return the first number after the words `prefix` or, if `prefix` is empty, the only number in `text`.

    Raise `NumberError` if there is no such number, or if it is unclear which digits belong to it.
    """
    numbers, quoted_text = find_numbers(text), f'"{text[:200]}"'
    if prefix:
        leading_text, separator, _ = text.partition(find_whole_words(prefix, text) or prefix)
        numbers = [number for number in numbers if number.start >= len(leading_text + separator)][:1]
    if not numbers:
        raise NumberError(f"{quoted_text} contains no number" + (f' after "{prefix}"' if prefix else ""))
    if len(numbers) > 1:
        raise NumberError(f"{quoted_text} is ambiguous: it contains {len(numbers)} numbers")
    if not numbers[0].text:
        raise NumberError(numbers[0].problem)
    return numbers[0]


def _parse_match(match: re.Match[str], source: str) -> WrittenNumber:
    before, after = match.string[: match.start()], match.string[match.end() :]
    digits = "".join(str(unicodedata.decimal(character, character)) for character in match[0]).replace("，", ",")
    multiplier = multiplier_match[0] if (multiplier_match := _MULTIPLIER_PATTERN.match(after)) else ""
    after = after.removeprefix(multiplier)
    near_before, near_after = before[-_CONTEXT_LENGTH:], after[:_CONTEXT_LENGTH]
    has_currency = bool(re.search(rf"{_CURRENCY} ?-?$", near_before) or re.match(rf" ?{_CURRENCY}", near_after))
    is_amount = has_currency or bool(re.search(r"[.,]\d\d$", digits))
    # Accounting notation counts only if it is the whole text: "Shipping ($5.00)" and "Total - $5.00" are positive.
    frame = re.sub(rf"{_CURRENCY}|\s", "", f"{before}0{after}") if len(before + after) <= 2 * _CONTEXT_LENGTH else ""
    is_negative = bool(_MINUS_PATTERN.search(near_before)) or frame == "-0" or (is_amount and frame in ("(0)", "0-"))
    sign = "-" if is_negative else ""
    notation = _match_notation(digits, _get_decimal_mark(digits, near_before, multiplier + near_after))

    def create_without_value(text: str, reason: str) -> WrittenNumber:
        return WrittenNumber(source, match.start(), text, f'"{source}{multiplier}" {reason}')

    if " " in digits and (not notation or re.search("[A-Za-z]", near_before[-1:] + near_after[:1])):
        return create_without_value("", "is ambiguous: it may be one number or several")
    if multiplier and near_after[:1].isdecimal():
        return create_without_value("", "is ambiguous: more digits follow it")
    if not notation and _AMBIGUOUS_PATTERN.fullmatch(digits):
        reason = "is ambiguous: its separator may group thousands or start decimals"
        return create_without_value(sign + digits + multiplier, reason)
    if not notation:
        return replace(create_without_value(sign + digits, "is not a number"), is_identifier=True)
    if frame == "(0)" and not (is_amount or digits.isdecimal()):
        return create_without_value(f"({digits}{multiplier})", "is ambiguous: its parentheses may mean a minus sign")
    text = (re.sub(r"\D", "", notation["integer"]) or "0") + (f".{notation['fraction']}" if notation["mark"] else "")
    # A letter may also be part of a name or a unit, as in "Seat 12B" and "2700K". "w" is 万, or watts.
    if multiplier.isascii() and len(multiplier) == 1 and (multiplier == "w" or not (has_currency or notation["mark"])):
        return create_without_value(sign + text + multiplier, "is ambiguous: its letter may be a unit or a multiplier")
    if multiplier:
        factors = [multiplier.strip().lower()] if multiplier.isascii() else list(multiplier.strip())
        text = f"{(Decimal(text) * math.prod(_MULTIPLIERS[factor] for factor in factors)).normalize():f}"
    unit = re.sub(r"[\s()+负-]|零下|(?<=[a-z]{2})s$", "", (before + after)[:_MAX_UNIT_LENGTH].casefold()).replace(
        "元", "¥"
    )
    return WrittenNumber(source, match.start(), sign + text, "", notation["mark"] == ",", unit, bool(multiplier))


def _get_decimal_mark(digits: str, before: str, after: str) -> str:
    """Return "." if the adjacent currency or unit implies a decimal point, or else "".

    The euro implies neither mark, and "$1.234" is a fuel price in the United States but 1234 pesos in Chile.
    """
    is_dollar_grouping = "," in digits and re.search(r"(?:(?<![A-Z])|US|HK)\$ ?-?$", before)
    is_point_locale = re.search(r"[¥£₹₩] ?-?$", before) or re.match(r" ?[\u4e00-\u9fff]", after)
    return "." if is_dollar_grouping or is_point_locale else ""


def _match_notation(digits: str, decimal_mark: str) -> re.Match[str] | None:
    """Split `digits` into an integer and a fraction. Return None if there is not exactly one way."""
    if _IP_ADDRESS_PATTERN.fullmatch(digits):
        return None
    if _AMBIGUOUS_PATTERN.fullmatch(digits):
        return _NOTATION_PATTERN.fullmatch(digits.replace(",", "")) if decimal_mark else None
    return _NOTATION_PATTERN.fullmatch(digits)
