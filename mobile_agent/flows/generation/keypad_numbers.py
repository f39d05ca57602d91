"""Decides whether a number that was entered key by key is constant, or was computed from what the run saw."""

import re
from collections.abc import Sequence
from itertools import takewhile

from mobile_agent.flows.generation.recorded_steps import get_action_name
from mobile_agent.records.models import Step

_ENGLISH_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_ENGLISH_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES_BY_WORD = {
    **{word: value for value, word in enumerate(_ENGLISH_NUMBERS.split())},
    **{word: 10 * value for value, word in enumerate(_ENGLISH_TENS.split(), 2)},
    **{word: value for value, word in enumerate("零一二三四五六七八九")},
    **{"两": 2, "十": 10, "half": 30, "半": 30, "quarter": 15},
}
_TENS_PATTERN, _UNITS_PATTERN = "|".join(_ENGLISH_TENS.split()), "|".join(_ENGLISH_NUMBERS.split()[1:10])
_NUMBER_PATTERN = re.compile(
    rf"(?P<digits>\d+)|\b(?P<tens>{_TENS_PATTERN})[ -](?P<units>{_UNITS_PATTERN})\b"
    r"|(?P<chinese_tens>[二三四五六七八九]?)十(?P<chinese_units>[一二三四五六七八九]?)"
    rf"|(?<![a-z])(?P<word>{'|'.join(_VALUES_BY_WORD)})(?![a-z])"
)
_MAX_NUMBER_LENGTH = 40


def get_entered_number(step: Step, previous_steps: Sequence[Step], next_steps: Sequence[Step]) -> str:
    """Return the digits of the consecutive key taps that include `step`, or "" if it tapped no digit."""
    if not (digits := _get_tapped_digits(step)):
        return ""
    leading_digits = list(takewhile(bool, map(_get_tapped_digits, reversed(previous_steps))))[::-1]
    return "".join([*leading_digits, digits, *takewhile(bool, map(_get_tapped_digits, next_steps))])


def is_number_in_instruction(number: str, instruction: str) -> bool:
    """Return whether `number` is consecutive numbers of `instruction`, in digits or words, and padded with zeros.

    A timer of "ten minutes" is entered as 1000, "1 hour 5 minutes" as 10500, and "14:30" also as 230.
    """
    if number in re.sub(r"(?<=\d)[\s,:-](?=\d)", "", instruction):
        return True
    spellings = [_list_spellings(match, instruction) for match in _NUMBER_PATTERN.finditer(instruction.lower())]
    return len(number) <= _MAX_NUMBER_LENGTH and any(
        re.fullmatch("0*" + "".join(f"(?:{'|'.join(texts)})0*" for texts in spellings[start:end]), number)
        for start in range(len(spellings))
        for end in range(start + 1, min(start + len(number), len(spellings)) + 1)
    )


def _list_spellings(match: re.Match[str], instruction: str) -> list[str]:
    if digits := match["digits"]:
        is_hour = instruction[match.end() :].lower().lstrip().startswith((":", "pm", "点")) and len(digits) <= 2
        return [digits, str((int(digits) + 12) % 24)] if is_hour else [digits]
    if match["word"]:
        return [str(_VALUES_BY_WORD[match["word"]])]
    if match["tens"]:
        return [str(_VALUES_BY_WORD[match["tens"]] + _VALUES_BY_WORD[match["units"]])]
    return [str(10 * _VALUES_BY_WORD.get(match["chinese_tens"], 1) + _VALUES_BY_WORD.get(match["chinese_units"], 0))]


def _get_tapped_digits(step: Step) -> str:
    text = step.target.text if step.target and get_action_name(step) == "tap" else ""
    return text if re.fullmatch(r"[0-9]|000?", text) else ""
