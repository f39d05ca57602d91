"""Decides in code whether Decision's answer says what Reflection found independently."""

import re
from collections.abc import Iterable

from perception.query.negation import is_negated
from perception.query.occurrences import find_matches, normalize_spelling

_NUMBER = re.compile(r"\d+")
_MIN_ALTERNATIVE_LENGTH, _MIN_DISTINCTIVE_LENGTH = 2, 4


def do_answers_agree(answer: str, expected: str, instruction: str, seen_texts: Iterable[str]) -> bool:
    """Return whether `answer` states `expected` and nothing that could be another answer. In doubt, return False.

    `expected` is empty if the instruction asks for no information. `seen_texts` are the screen's texts and the notes.
    """
    answer, expected, instruction = map(normalize_spelling, (answer, expected, instruction))
    if answer.casefold().rstrip(".。") == expected.casefold().rstrip(".。"):
        return True
    known_text = f"{instruction}\n{expected}"
    if set(_NUMBER.findall(answer)) - set(_NUMBER.findall(known_text)):
        return False
    if not expected:
        return True
    texts = [normalize_spelling(text) for text in seen_texts]
    # A word such as "no" occurs in sentences that mean the opposite, so only a value that was read is searched for.
    is_distinctive = len(expected) >= _MIN_DISTINCTIVE_LENGTH or bool(_NUMBER.search(expected))
    is_read_value = any(find_matches(text, expected) if is_distinctive else text == expected for text in texts)
    matches = find_matches(answer, expected)
    is_stated = bool(matches) and not any(is_negated(answer[: m.start()], m[0], answer[m.end() :]) for m in matches)
    has_alternative = any(
        len(text) >= _MIN_ALTERNATIVE_LENGTH
        and find_matches(answer, text)
        and not (find_matches(known_text, text) or find_matches(text, expected))
        for text in texts
    )
    return is_read_value and is_stated and not has_alternative
