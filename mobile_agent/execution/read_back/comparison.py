"""Distinguishes a field's own formatting from a dropped, swapped or duplicated character."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from rapidfuzz.distance import OSA, LCSseq

SEPARATORS = frozenset(" -()/.,:+_%$€£¥")
_GROUPED_DIGITS = re.compile(r"\+?(?:[ ()/-]*\d){7,}")  # a phone number, a card number or a date
_COUNTRY_CODE = re.compile(r"\+\d{1,3}[ (-]")
_AMOUNT = re.compile(r"[^\w.,-]*(-?\d[\d ,.]*?)(?:[.,](\d{1,2}))?[^\w.,]*")
_CONFUSABLE_GROUPS = ("1li", "0o", "'‘’", '"“”', "-–—")  # glyphs that OCR cannot distinguish
_MIN_SIMILARITY = 0.5
_MAX_ANCHOR_LENGTH = 8


def matches_typed_text(actual: str, typed: str) -> bool:
    """Return whether `actual` is `typed`, except for letter case and the separators that the field added."""
    actual, typed = unicodedata.normalize("NFKC", actual), unicodedata.normalize("NFKC", typed)
    if actual == typed:
        return True
    added_separators = SEPARATORS.intersection(actual).difference(typed)
    if added_separators and _has_same_digits(actual, typed):
        return True
    if (country_code := _COUNTRY_CODE.match(actual)) and _has_same_digits(actual[country_code.end() :], typed):
        return not typed.startswith("+")
    remainder = "".join(character for character in actual if character not in added_separators)
    pattern = "".join(map(_build_character_pattern, typed))
    is_match = remainder == typed.lower() or any(re.fullmatch(pattern, text) for text in (actual, remainder))
    return is_match or _is_same_amount(actual, typed)


def matches_ocr_text(recognized: str, typed: str) -> bool:
    """Like `matches_typed_text`, for OCR output. A newline in `recognized` is a line wrap, and a final bar a cursor."""
    recognized, typed = (unicodedata.normalize("NFKC", text).casefold() for text in (recognized, typed))
    recognized, typed = recognized if typed.endswith("|") else recognized.rstrip("| "), typed.replace("\n", " ")
    for group in _CONFUSABLE_GROUPS:
        # Folding "li" would hide a swap of those two characters.
        if not any(first != second and {first, second} <= set(group) for first, second in pairwise(typed)):
            table = str.maketrans(group, group[0] * len(group))
            recognized, typed = recognized.translate(table), typed.translate(table)
    is_wrapped_match = re.fullmatch(" ?".join(map(re.escape, recognized.split("\n"))), typed)
    return bool(is_wrapped_match) or matches_typed_text(recognized.replace("\n", " "), typed)


def differs_only_in_grouping(actual: str, typed: str) -> bool:
    """Return whether only spaces or digit separators differ, which a fault, a field's filter and OCR can all cause."""
    return matches_ocr_text("".join(actual.split()), "".join(typed.split())) or _has_same_digits(actual, typed)


def resembles_typed_text(actual: str, typed: str) -> bool:
    """Return whether `actual` contains at least half of `typed`, in order."""
    return LCSseq.similarity(actual.casefold(), typed.casefold()) >= _MIN_SIMILARITY * len(typed)


def has_only_typed_characters(actual: str, typed: str) -> bool:
    return Counter(get_alphanumerics(actual)) <= Counter(get_alphanumerics(typed))


def get_alphanumerics(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def count_edits(actual: str, typed: str) -> int:
    return OSA.distance(get_alphanumerics(actual), get_alphanumerics(typed))


def find_previous_text(actual: str, typed: str, candidates: Iterable[str]) -> str:
    """Return the prefix of `actual` that the field contained before typing.

    Each of `candidates` was visible in the field before: a hint, or the end of its text, possibly with OCR errors.
    """
    prefixes = [""]
    for candidate in candidates:
        if anchor := get_alphanumerics(candidate)[-_MAX_ANCHOR_LENGTH:]:
            # OCR misses trailing spaces and punctuation, so they belong to the prefix unless they were typed.
            pattern = r"[\W_]*".join(map(re.escape, anchor)) + rf"(?:(?![{re.escape(typed[:2] or ' ')}])[\W_])*"
            prefixes += [actual[: match.end()] for match in re.finditer(pattern, actual, re.IGNORECASE)]
    if sorted(get_alphanumerics(actual)) == sorted(get_alphanumerics(typed)):
        return ""
    return min(prefixes, key=lambda prefix: (count_edits(actual[len(prefix) :], typed), -len(prefix)))


def _build_character_pattern(character: str) -> str:
    if character in "\r\n\t":
        return r"[\s.]"  # a single-line field shows a space, and an old UI dump a period
    if ord(character) > 0xFFFF:
        return rf"(?:{character}|[.?\ufffd]{{1,2}})"  # an old UI dump replaces each half of a surrogate pair
    uppercase = character.upper()
    return re.escape(character) if uppercase == character else f"(?:{re.escape(character)}|{re.escape(uppercase)})"


def _has_same_digits(actual: str, typed: str) -> bool:
    return bool(_GROUPED_DIGITS.fullmatch(typed)) and get_alphanumerics(actual) == get_alphanumerics(typed)


def _is_same_amount(actual: str, typed: str) -> bool:
    """Return whether the field padded the amount `typed`, as in "$1,234.50" for 1234.5, or "0.05" for 5 cents."""
    actual_match, typed_match = _AMOUNT.fullmatch(actual), _AMOUNT.fullmatch(typed)
    if not (actual_match and typed_match and len(actual_match[2] or "") == 2):
        return False
    units, cents = re.sub("[ ,.]", "", actual_match[1]), actual_match[2]
    is_padded = (units, cents) == (typed_match[1], (typed_match[2] or "").ljust(2, "0"))
    return is_padded or (units, cents) == ("0", typed.zfill(2))
