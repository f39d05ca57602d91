"""Loads the word lists in `lexicons/`, one file per language, and finds their terms in a text.

`lexicons/README.md` defines the tags and the syntax of a term.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

LEXICON_DIRECTORY = Path(__file__).with_name("lexicons")
COMMAND_KINDS = ("reset", "uninstall", "security", "transfer", "pay", "delete", "call")
_UNSPLIT_TAGS = frozenset({*COMMAND_KINDS, "harmless", "protection", "completed", "captcha"})
# The OCR weights lack these Vietnamese letters, and often omit them: "Đặt hàng" is read as "Đt hàng".
_OMITTED_BY_OCR = re.compile("[\u1ea0-\u1ef9]")
# Each character of these scripts is a token: Thai, Lao, kana, Han and Hangul. Their spacing does not delimit terms.
_UNSPACED = "\u0e00-\u0eff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"[,{_UNSPACED}]|\d+|[^\s\d,{_UNSPACED}]+")
_TERM_TOKEN = re.compile(rf"[{_UNSPACED}]|\d+|[^\s\d'{_UNSPACED}-]+")
_CLAUSE_SEPARATORS = ',.;:!?()[]{}|/&+>•·・、。—–→›»«“”"「」【】¿¡\n'
_CURRENCY_SIGNS = "$¢£¥฿₠-₿"
_NUMBER = r"\d(?:[\d.,']{0,14}\d)?(?: \d{3}(?!\d)){0,4}(?:[.,]\d\d)?"
_MAX_TEXT_LENGTH = 1000  # characters; of a longer text, half as many are read at each end
_MAX_GAP = 6  # tokens that "~" skips
_INDEX_KEY_LENGTH = 3
_MAX_SHORT_WORD_LENGTH = 4


class Term(NamedTuple):
    tokens: list[str]
    tag: str
    language: str
    anchor: str  # "^" at the verb's end of a clause, "=" as the whole clause, or "" anywhere
    spelling: str  # with diacritics


class Match(NamedTuple):
    start: int  # token indexes; `end` is exclusive
    end: int
    term: Term


@dataclass(frozen=True)
class Clause:
    tokens: tuple[str, ...]
    matches: tuple[Match, ...]
    tags: frozenset[str]

    def find_matches(self, *tags: str, language: str | None = None) -> list[Match]:
        return [m for m in self.matches if m.term.tag in tags and language in (None, m.term.language)]

    def count_content_words(self, start: int, end: int, *ignored_tags: str) -> float:
        """Count the words from `start` to `end` that are not numbers, fillers, or terms with `ignored_tags`."""
        ignored = self.find_matches("filler", "currency", *ignored_tags)
        return sum(
            _get_word_weight(token)
            for index, token in enumerate(self.tokens[start:end], start)
            if not any(match.start <= index < match.end for match in ignored)
        )

    def consists_of(self, *tags: str) -> bool:
        return not self.tags.isdisjoint(tags) and not self.count_content_words(0, len(self.tokens), *tags)


@dataclass(frozen=True)
class ParsedText:
    text: str
    clauses: tuple[Clause, ...]
    tags: frozenset[str]
    price: str  # the first amount of money that is not zero, as the text spells it
    word_count: float  # two characters of an unspaced script count as one word

    @property
    def is_question(self) -> bool:
        return any(mark in self.text for mark in "?？؟")

    def has_tag(self, *tags: str) -> bool:
        return not self.tags.isdisjoint(tags)

    def consists_of(self, *tags: str) -> bool:
        """Return whether the text has a term with one of `tags`, and otherwise only fillers and numbers."""
        return self.has_tag(*tags) and not any(c.count_content_words(0, len(c.tokens), *tags) for c in self.clauses)


class _CharacterTable(dict[int, str]):
    """Maps a clause separator to a comma, and other punctuation, symbols and emoji to a space."""

    def __missing__(self, code_point: int) -> str:
        character = chr(code_point)
        category, compatible = unicodedata.category(character), unicodedata.normalize("NFKC", character)
        if compatible[0] in _CLAUSE_SEPARATORS:
            replacement = ","
        elif category[0] in "PSZ" or category in ("Cc", "Cn", "Me") or character in "\ufe0e\ufe0fℹ":
            replacement = " "
        else:
            replacement = "" if category == "Cf" else character
        self[code_point] = replacement
        return replacement


_CHARACTER_TABLE = _CharacterTable()
_DIACRITICS = re.compile("[\u0300-\u036f]")


def _remove_diacritics(text: str) -> str:
    if text.isascii():
        return text
    base_text = _DIACRITICS.sub("", unicodedata.normalize("NFD", text)).replace("ı", "i").replace("đ", "d")
    return unicodedata.normalize("NFC", base_text)


def _get_word_weight(token: str) -> float:
    return 0 if token.isdigit() else 0.5 if len(token) == 1 and token >= "\u0e00" else 1


def _get_diacritics(word: str) -> set[str]:
    return set(_DIACRITICS.findall(unicodedata.normalize("NFD", word.replace("i\u0307", "i"))))


class Lexicon:
    """The terms of all languages. Every language is always active, because a screen often mixes them."""

    def __init__(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        self.word_orders: dict[str, str] = {language: table["word_order"] for language, table in tables.items()}
        self._terms_by_key: dict[str, list[Term]] = {}
        currencies = []
        for language, table in tables.items():
            for section, prefix in (("commands", ""), ("topics", "topic:"), ("words", "")):
                for name, terms in table[section].items():
                    self._add_terms(terms, prefix + name, language)
            currencies += table["words"].get("currency", "").split(",")
        names = "|".join(sorted({re.escape(name.strip()) for name in currencies} - {""}, key=len, reverse=True))
        currency = rf"(?:[A-Z]{{0,2}}[{_CURRENCY_SIGNS}]|(?<![A-Za-z])(?i:{names})(?![A-Za-zÀ-ỹ]))"
        self._price = re.compile(rf"{currency}\.? ?{_NUMBER}|{_NUMBER} ?[万만천]? ?{currency}")

    def _add_terms(self, terms: str, tag: str, language: str) -> None:
        terms = terms.casefold()
        for spelling, term in zip(terms.split(","), _remove_diacritics(terms).split(","), strict=True):
            term = term.strip()
            anchor = term[:1] if term[:1] in ("^", "=") else ""
            variants = [_TERM_TOKEN.findall(term.removeprefix(anchor))] if term else []
            if term and len(variants[0]) > 1 and _OMITTED_BY_OCR.search(spelling):
                omitted = _TERM_TOKEN.findall(_remove_diacritics(_OMITTED_BY_OCR.sub("", spelling.strip(" \n^="))))
                if len(omitted) == len(variants[0]):
                    variants = list(map(list, dict.fromkeys(product(*zip(variants[0], omitted, strict=True)))))
            for tokens in variants:
                key = tokens[0]
                if "*" in key:
                    key = key[:_INDEX_KEY_LENGTH] + "*" if key[-1] == "*" else "*" + key[-_INDEX_KEY_LENGTH:]
                self._terms_by_key.setdefault(key, []).append(Term(tokens, tag, language, anchor, spelling))

    def parse_text(self, text: str) -> ParsedText:
        """Normalize `text`, split it into clauses, and find the terms in each."""
        half = _MAX_TEXT_LENGTH // 2
        excerpt = text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:half]}, {text[-half:]}"
        spellings: list[str] = []
        boundaries = {0}
        for token in _TOKEN.findall(unicodedata.normalize("NFKC", excerpt.translate(_CHARACTER_TABLE)).casefold()):
            if token == ",":
                boundaries.add(len(spellings))
            else:
                spellings.append(token)
        tokens = tuple(map(_remove_diacritics, spellings))
        matches = list(self._iterate_matches(tokens, spellings))
        boundaries |= {index for m in matches if m.term.tag == "conjunction" for index in (m.start, m.end)}
        clauses = tuple(_split_clauses(tokens, matches, boundaries))
        prices = self._price.findall(unicodedata.normalize("NFKC", excerpt)) if any(map(str.isdigit, tokens)) else []
        price = next((price for price in prices if re.search("[1-9]", price)), "")
        word_count = sum(map(_get_word_weight, tokens))
        tags = frozenset(tag for clause in clauses for tag in clause.tags)
        return ParsedText(text, clauses, tags, price, word_count)

    def _iterate_matches(self, tokens: tuple[str, ...], spellings: list[str]) -> Iterator[Match]:
        for start, token in enumerate(tokens):
            for key in (token, token[:_INDEX_KEY_LENGTH] + "*", "*" + token[-_INDEX_KEY_LENGTH:]):
                for term in self._terms_by_key.get(key, ()):
                    end = _match_tokens(term.tokens, tokens, start)
                    # OCR drops diacritics, but one that is present distinguishes short words: "gói" is not "gọi".
                    is_marked = end == start + 1 and len(token) <= _MAX_SHORT_WORD_LENGTH and token != spellings[start]
                    if end and (not is_marked or _get_diacritics(spellings[start]) <= _get_diacritics(term.spelling)):
                        yield Match(start, end, term)


def _match_tokens(pattern: list[str], tokens: tuple[str, ...], index: int) -> int:
    """Return the end of a match of `pattern` that starts at `index`, or 0 if there is none."""
    for position, expected in enumerate(pattern):
        if expected == "~":
            ends = (_match_tokens(pattern[position + 1 :], tokens, index + gap) for gap in range(_MAX_GAP + 1))
            return next(filter(None, ends), 0)
        if index >= len(tokens):
            return 0
        token = tokens[index]
        if token != expected and not (
            (expected[-1] == "*" and token.startswith(expected[:-1]))
            or (expected[0] == "*" and token.endswith(expected[1:]))
        ):
            return 0
        index += 1
    return index


def _split_clauses(tokens: tuple[str, ...], matches: Iterable[Match], boundaries: set[int]) -> Iterator[Clause]:
    """Split at `boundaries`, except inside a command or a fixed phrase such as "Backup & reset"."""
    matches = list(matches)
    for match in matches:
        if match.term.tag in _UNSPLIT_TAGS and "~" not in match.term.tokens:
            boundaries = boundaries.difference(range(match.start + 1, match.end))
    starts = sorted(boundaries | {len(tokens)})
    for start, end in pairwise(starts):
        inside = [Match(m.start - start, m.end - start, m.term) for m in matches if start <= m.start and m.end <= end]
        if not any(m.term.tag == "conjunction" and m.end - m.start == end - start for m in inside):
            phrases = [match for match in inside if match.term.tag == "harmless"]
            clause = Clause(tokens[start:end], tuple(inside), frozenset())
            retained = [m for m in inside if not _is_in_phrase(m, phrases) and _has_required_extent(m, clause)]
            yield Clause(clause.tokens, tuple(retained), frozenset(match.term.tag for match in retained))


def _is_in_phrase(match: Match, phrases: list[Match]) -> bool:
    return match.term.tag != "harmless" and any(p.start <= match.start and match.end <= p.end for p in phrases)


def _has_required_extent(match: Match, clause: Clause) -> bool:
    return match.term.anchor != "=" or not (
        clause.count_content_words(0, match.start) or clause.count_content_words(match.end, len(clause.tokens))
    )


@cache
def load_lexicon() -> Lexicon:
    paths = sorted(LEXICON_DIRECTORY.glob("*.toml"))
    return Lexicon({path.stem: tomllib.loads(path.read_text(encoding="utf-8")) for path in paths})


@lru_cache(maxsize=2048)
def parse_text(text: str) -> ParsedText:
    return load_lexicon().parse_text(text)
