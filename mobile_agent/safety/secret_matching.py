"""Finds a secret in text: in another case or width, with separators, escaped, truncated, or misrecognized."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

HIDDEN_TEXT = "••••"

# The shorter a secret is, the more unrelated text resembles it, so each tolerance has a minimum length.
_MIN_DISTINCTIVE_LENGTH = 6  # from this length, any punctuation is ignored, and one character may be misrecognized
_MIN_UNBOUNDED_LENGTH = 8  # from this length, a separated or inexact copy may be part of a word or a number
_MIN_TRUNCATED_LENGTH = 4
_MIN_FRAGMENT_LENGTH, _MAX_FRAGMENT_LENGTH = 8, 16
_CHARACTERS_PER_EDIT = 5
_MAX_SHIFT = 3  # the characters that OCR may add or drop on one side of an intact piece
_MAX_GAP_LENGTH = 3  # the symbols between two characters, as in "4", "8"
_MAX_ESCAPE_DEPTH = 3

_SEPARATORS = frozenset("-‐‑‒–—−·•・|_+")
_ESCAPE_SEQUENCE = re.compile(
    r"(?:%[0-9a-f]{2})+|(?:\\u[0-9a-f]{4})+|\\x[0-9a-f]{2}|\\[nrt\"'\\/]|&(?:#\d{1,7}|#x[0-9a-f]{1,6}|[a-z]{2,8});",
    re.IGNORECASE,
)
# A screen ends a truncated text with an ellipsis, and an error message with the quote after at least 40 characters.
_TRUNCATION_MARK = re.compile(r' ?(?:…|\.\.\.)|(?<=[^"]{40})"')
_OCR_CONFUSIONS = str.maketrans("oil|!sbzgq", "0111158299")
# Passwords are often made from these words. Masking such a label would break the page and hint at the password.
_COMMON_LABELS = frozenset(
    {"password", "passwort", "passcode", "account", "welcome", "transfer", "checkout", "payment", "security"}
)


class SecretSpan(NamedTuple):
    start: int
    end: int
    name: str  # empty for the continuation of a secret that starts in another element
    is_inexact: bool = False  # only an OCR error explains the difference


class _MappedText(NamedTuple):
    """A transformed text, with the range in the source of each of its characters."""

    text: str
    ranges: Sequence[tuple[int, int]]

    def get_source_range(self, start: int, end: int) -> tuple[int, int]:
        return self.ranges[start][0], self.ranges[end - 1][1]


class SecretPattern:
    def __init__(self, name: str, value: str) -> None:
        self._name = name
        self._value = value.casefold()
        # A value may itself look like an escape sequence, which is then decoded together with the surrounding text.
        self._needles = {
            keeps_symbols: {_normalize(level.text, keeps_symbols).text for level in _decode_escapes(value)} - {""}
            for keeps_symbols in (True, False)
        }
        self._alphanumerics = _normalize(value, keeps_symbols=False).text

    def find_spans(self, text: str, *, allows_errors: bool = False) -> list[SecretSpan]:
        """Return the copies in `text`, which may overlap. `allows_errors` adds inexact and partial ones."""
        spans = []
        for decoded in _decode_escapes(text):
            ranges = [*self._find_copies(decoded.text), *self._find_truncated_copies(decoded.text)]
            ranges += self._find_fragments(decoded.text) if allows_errors else []
            spans += [SecretSpan(*decoded.get_source_range(*bounds), self._name) for bounds in ranges]
            if allows_errors:
                spans += [
                    SecretSpan(*decoded.get_source_range(*bounds), self._name, is_inexact=True)
                    for bounds in self._find_inexact_copies(decoded.text, ranges)
                ]
        return [span for span in spans if not self._is_common_label(text[span.start : span.end])]

    def _is_common_label(self, text: str) -> bool:
        text = text.casefold()
        is_part = len(text) < len(self._value)
        return is_part and len(text) >= _MIN_TRUNCATED_LENGTH and any(word.startswith(text) for word in _COMMON_LABELS)

    def _find_copies(self, text: str) -> Iterator[tuple[int, int]]:
        for keeps_symbols, needles in self._needles.items():
            normalized = _normalize(text, keeps_symbols)
            for needle in needles:
                for index in _find_all(needle, normalized.text):
                    gaps = _get_gaps(text, normalized, index, index + len(needle))
                    start, end = normalized.get_source_range(index, index + len(needle))
                    # 12:34 and 12.34 are not the PIN 1234, but 1.2.3.4 is.
                    is_evenly_separated = len(needle) > 2 and all(gaps)
                    if keeps_symbols or len(needle) >= _MIN_DISTINCTIVE_LENGTH or is_evenly_separated:
                        min_length = _MIN_UNBOUNDED_LENGTH if any(gaps) else _MIN_DISTINCTIVE_LENGTH
                        if _is_contiguous(gaps) and (len(needle) >= min_length or is_whole_token(text, start, end)):
                            yield start, end

    def _find_truncated_copies(self, text: str) -> Iterator[tuple[int, int]]:
        needle, normalized = self._alphanumerics, _normalize(text, keeps_symbols=False)
        if len(needle) < _MIN_DISTINCTIVE_LENGTH:
            return
        for index in _find_all(needle[:_MIN_TRUNCATED_LENGTH], normalized.text):
            for length in range(_MIN_TRUNCATED_LENGTH, len(needle)):
                if not normalized.text.startswith(needle[:length], index):
                    break
                start, end = normalized.get_source_range(index, index + length)
                if _TRUNCATION_MARK.match(text, end):
                    yield start, end

    def _find_fragments(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the long parts of the secret, such as the visible end of a scrolled field."""
        needle, normalized = self._alphanumerics, _normalize(text, keeps_symbols=False)
        length = min(max(len(needle) * 2 // 3, _MIN_FRAGMENT_LENGTH), _MAX_FRAGMENT_LENGTH)
        index = 0
        while (end := index + length) <= len(normalized.text):
            if normalized.text[index:end] in needle:
                while end < len(normalized.text) and normalized.text[index : end + 1] in needle:
                    end += 1
                yield normalized.get_source_range(index, end)
                index = end - length
            index += 1

    def _find_inexact_copies(self, text: str, known_ranges: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        from rapidfuzz.distance import Levenshtein

        is_distinctive = len(self._alphanumerics) >= _MIN_DISTINCTIVE_LENGTH
        needle = _normalize(self._value, keeps_symbols=not is_distinctive).text.translate(_OCR_CONFUSIONS)
        normalized = _normalize(text, keeps_symbols=not is_distinctive)
        haystack = normalized.text.translate(_OCR_CONFUSIONS)
        max_edits = len(needle) // _CHARACTERS_PER_EDIT if len(needle) >= _MIN_DISTINCTIVE_LENGTH else 0
        candidates = []
        for first, last in _list_windows(needle, haystack, max_edits):
            if (distance := Levenshtein.distance(needle, haystack[first:last], score_cutoff=max_edits)) <= max_edits:
                start, end = normalized.get_source_range(first, last)
                is_whole, gaps = is_whole_token(text, start, end), _get_gaps(text, normalized, first, last)
                is_in_one_word = len(needle) >= _MIN_UNBOUNDED_LENGTH and not any(map(str.isspace, "".join(gaps)))
                if (is_whole or is_in_one_word) and _is_contiguous(gaps):
                    candidates.append((distance, not is_whole, start - end, start, end))
        best_ranges: list[tuple[int, int]] = []
        for *_, start, end in sorted(candidates):
            if not any(start < right and left < end for left, right in best_ranges):
                best_ranges.append((start, end))
                if not any(left <= start and end <= right for left, right in known_ranges):
                    yield start, end


def is_whole_token(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` neither continues a word or a number, nor is continued by one."""
    return not (
        _is_continued(text[start], text[max(start - 2, 0) : start][::-1])
        or _is_continued(text[end - 1], text[end : end + 2])
    )


def replace_spans(text: str, spans: Iterable[SecretSpan]) -> str:
    """Replace `spans` with their placeholders. Overlapping spans become one, named after the first and longest."""
    merged_spans: list[SecretSpan] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if merged_spans and span.start < merged_spans[-1].end:
            merged_spans[-1] = merged_spans[-1]._replace(end=max(merged_spans[-1].end, span.end))
        else:
            merged_spans.append(span)
    for start, end, name, _ in reversed(merged_spans):
        # Without braces, `$PIN44` would refer to another variable.
        needs_braces = re.match(r"[A-Za-z0-9_]", text[end : end + 1])
        placeholder = HIDDEN_TEXT if not name else f"${{{name}}}" if needs_braces else f"${name}"
        text = f"{text[:start]}{placeholder}{text[end:]}"
    return text


def _is_continued(character: str, neighbors: str) -> bool:
    if character.isdigit():
        return bool(re.match(r"[-.,:/]?\d", neighbors))
    # Scripts without letter case mostly have no spaces between words either.
    return all(letter.lower() != letter.upper() for letter in (character, neighbors[:1]))


def _find_all(needle: str, text: str) -> Iterator[int]:
    index = -1
    while (index := text.find(needle, index + 1)) >= 0:
        yield index


def _list_windows(needle: str, haystack: str, max_edits: int) -> set[tuple[int, int]]:
    """Return the ranges of `haystack` that may be near `needle`. Of `max_edits` + 1 pieces, one must be intact."""
    if not needle:
        return set()
    piece_length = len(needle) // (max_edits + 1)
    origins = {
        index - offset
        for offset in range(0, len(needle) - piece_length + 1, piece_length)
        for index in _find_all(needle[offset : offset + piece_length], haystack)
    }
    shifts = range(-min(max_edits, _MAX_SHIFT), min(max_edits, _MAX_SHIFT) + 1)
    return {
        (max(origin + left, 0), max(min(origin + len(needle) + right, len(haystack)), 0))
        for origin in origins
        for left in shifts
        for right in shifts
    }


def _get_gaps(source: str, normalized: _MappedText, start: int, end: int) -> list[str]:
    """Return the text of `source` that normalization removed between the characters from `start` to `end`."""
    ranges = normalized.ranges
    return [source[ranges[index][1] : ranges[index + 1][0]] for index in range(start, end - 1)]


def _is_contiguous(gaps: list[str]) -> bool:
    """A quote at the end of a line separates two elements in a prompt, whose numbers must stay intact."""
    return all(len("".join(gap.split())) <= _MAX_GAP_LENGTH and '"\n' not in gap for gap in gaps)


def _normalize(text: str, keeps_symbols: bool) -> _MappedText:
    """Remove case, width, accents and separators from `text` and, unless `keeps_symbols`, all other symbols."""
    characters = [_normalize_character(character, keeps_symbols) for character in text]
    return _MappedText("".join(characters), [(i, i + 1) for i, result in enumerate(characters) for _ in result])


@lru_cache(maxsize=16384)
def _normalize_character(character: str, keeps_symbols: bool) -> str:
    categories = "LNPS" if keeps_symbols else "LN"
    # Turkish lowercases I to a dotless i.
    parts = unicodedata.normalize("NFKD", character).casefold().replace("ı", "i")
    return "".join(
        str(unicodedata.decimal(part, part))
        for part in parts
        if unicodedata.category(part)[0] in categories and part not in _SEPARATORS
    )


def _decode_escapes(text: str) -> Iterator[_MappedText]:
    """Yield `text`, and then the result of each pass that decodes URL, JSON, HTML and XML escape sequences."""
    current = _MappedText(text, [(index, index + 1) for index in range(len(text))])
    yield current
    for _ in range(_MAX_ESCAPE_DEPTH):
        parts: list[str] = []
        ranges: list[tuple[int, int]] = []
        position = 0
        for match in _ESCAPE_SEQUENCE.finditer(current.text):
            parts.append(current.text[position : match.start()])
            ranges += current.ranges[position : match.start()]
            position = match.start()
            for character, length in _decode_sequence(match[0]):
                parts.append(character)
                ranges.append(current.get_source_range(position, position + length))
                position += length
            position = match.end()
        decoded_text = "".join(parts) + current.text[position:]
        if decoded_text == current.text:
            return
        current = _MappedText(decoded_text, [*ranges, *current.ranges[position:]])
        yield current


def _decode_sequence(sequence: str) -> list[tuple[str, int]]:
    """Return each character that `sequence` encodes, with the length of its encoding."""
    if sequence[0] == "%":
        characters = unquote(sequence, errors="surrogateescape")
        return [(character, 3 * len(character.encode(errors="surrogateescape"))) for character in characters]
    if sequence[0] == "&":
        decoded = html.unescape(sequence)
        return [(decoded, len(sequence))] if len(decoded) == 1 else [(character, 1) for character in sequence]
    if len(sequence) == 2:
        return [(" " if sequence[1].isalpha() else sequence[1], 2)]
    if len(sequence) == 4:
        return [(chr(int(sequence[2:], 16)), 4)]
    characters = bytes.fromhex(re.sub(r"\\[uU]", "", sequence)).decode("utf-16-be", "surrogatepass")
    return [(character, 12 if ord(character) > 0xFFFF else 6) for character in characters]
