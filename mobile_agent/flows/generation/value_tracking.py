"""Attribution of a typed text or an answer to its source: the instruction, a variable or a screen."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from mobile_agent.flows.generation.recorded_steps import ScreenLoader
from mobile_agent.flows.replay.volatile_text import has_date_time_or_id
from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.quoting import (
    BUILTIN_VARIABLES,
    VARIABLE_NAME_PATTERN,
    VARIABLE_PATTERN,
    escape_template,
)
from mobile_agent.variables import find_variable_names
from perception.query.label_values import LabelValue, find_all_label_values
from perception.query.numbers import NumberError, WrittenNumber, find_numbers, parse_number
from perception.query.text_matching import find_whole_words, matches_label
from perception.screen import SYSTEM_REGIONS, Screen, normalize_text

_MAX_SEARCHED_SCREENS = 40
_MAX_VARIABLE_NAME_LENGTH = 24
# OCR misreads an occasional letter, which the model corrects when it types the text.
_CHARACTERS_PER_OCR_ERROR = 12
_MIN_DISTINCTIVE_LENGTH = 12


class RequiredRead(NamedTuple):
    """A read command that the flow must run on the screen `screen_name`, where it returned `value`."""

    screen_name: str
    command: Command
    value: str


class _ScreenValue(NamedTuple):
    screen_name: str
    label: str
    value: LabelValue
    is_exact: bool  # the value is from the UI tree


class ValueTracker:
    """Track the variables of a flow that is being generated, and replace their values in texts."""

    def __init__(
        self,
        instruction: str,
        inputs: Mapping[str, str],
        secret_names: Sequence[str],
        load_screen: ScreenLoader,
        reserved_names: Iterable[str] = (),
    ) -> None:
        self._instruction = instruction
        self._inputs = inputs
        self._secret_names = secret_names
        self._load_screen = load_screen
        self._values_by_screen: dict[str, list[_ScreenValue]] = {}
        self.assigned_values = dict.fromkeys(reserved_names, "") | dict(inputs)  # assigned anywhere in the flow
        self.defined_values = dict(inputs)  # defined at the step that is being generated
        self.required_reads: list[RequiredRead] = []

    def reserve_variable(self, name: str, value: str) -> None:
        """Record that some step of the flow assigns `value` to `name`, so that no generated read duplicates it."""
        self.assigned_values[name] = value

    def define_variable(self, name: str, value: str) -> None:
        """Make `name` available to the steps that are generated from now on."""
        self.defined_values[name] = value

    def has_variable_reference(self, text: str) -> bool:
        """Return whether `text` refers to a secret, or to a variable that the flow assigns."""
        return bool(find_variable_names(text, [*self._secret_names, *self.assigned_values]))

    def is_in_instruction(self, text: str) -> bool:
        """Return whether `text` is blank or occurs in the instruction as whole words."""
        return not normalize_text(text) or bool(find_whole_words(text, self._instruction))

    def is_requested(self, label: str) -> bool:
        """Return whether the instruction or a variable has `label` or one of its numbers, as "9am" has "9:00 AM"."""
        source = "\n".join([self._instruction, *self.defined_values.values()])
        numbers, requested_numbers = (
            {n.lstrip("0") for n in re.findall(r"\d+", text)} - {""} for text in (label, source)
        )
        return bool(find_whole_words(label, source) or numbers & requested_numbers)

    def is_reproducible(self, template: str) -> bool:
        """Return whether `template` contains a variable, and no literal number that the instruction lacks."""
        literal_parts = re.split(VARIABLE_PATTERN, template)
        literal_numbers = [number.source for number in _find_typed_numbers("\n".join(literal_parts))]
        return len(literal_parts) > 1 and all(map(self.is_in_instruction, literal_numbers))

    def find_input_in_label(self, label: str) -> str:
        """Return the name of an input whose value is part of `label`, as "Tom" is part of "Tom Lee", or ""."""
        return next((name for name, value in self._inputs.items() if find_whole_words(value, label)), "")

    def create_label_template(self, label: str) -> str:
        """Return a variable if its value is the whole `label`, or else the literal. "Tom Lee" is never "$name Lee"."""
        names = [name for name, value in self.defined_values.items() if matches_label(label, value)]
        return "${" + names[-1] + "}" if names else escape_template(label)

    def create_template(self, text: str, *, has_variables: bool = False) -> str:
        """Return `text` with each defined value replaced by its variable.

        With `has_variables`, a `$name` in `text` stays a variable. Otherwise it is escaped, as screen text requires.
        """
        variable_names = [*self._secret_names, *self.defined_values, *BUILTIN_VARIABLES] if has_variables else []
        names_by_value = {value: name for name, value in self.defined_values.items() if value.strip()}
        sorted_values = sorted(names_by_value, key=len, reverse=True)
        alternatives = [
            *(rf"\$\{{{re.escape(name)}\}}|\${re.escape(name)}(?![A-Za-z0-9_])" for name in variable_names),
            *(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])" for value in sorted_values),
        ]
        parts = re.split(f"({'|'.join(alternatives) or '(?!)'})", text)
        return "".join(
            "${" + names_by_value.get(part, part.strip("${}")) + "}" if index % 2 else escape_template(part)
            for index, part in enumerate(parts)
        )

    def find_sources(
        self, text: str, screen_names: Sequence[str], *, match_whole_text: bool = False, requires_mention: bool = False
    ) -> None:
        """Add to `required_reads` each value in `text` that one of the screens displayed.

        With `match_whole_text`, only a value that equals all of `text` is a source. With `requires_mention`, a part of
        `text` has a source only if the instruction mentions its label.
        """
        remainder = text
        for value in filter(str.strip, self.assigned_values.values()):
            remainder = remainder.replace(find_whole_words(value, remainder) or "\0", " ")
        candidates = sorted(self._iter_screen_values(screen_names), key=lambda c: self._rank_candidate(c, text))
        if requires_mention:
            candidates = [c for c in candidates if self._is_mentioned(c.label, "") or _is_copy(text, c)]
        for candidate in candidates:
            if remainder == text and _is_copy(text, candidate):
                remainder = self._add_read(candidate, text, remainder)
            elif not match_whole_text:
                substring = find_whole_words(candidate.value.text, remainder)
                if self._is_distinctive(substring, candidate, text):
                    remainder = self._add_read(candidate, substring, remainder)
        if not match_whole_text:
            for number in {number.text: number for number in _find_typed_numbers(remainder)}.values():
                self._find_number_source(number, candidates, text)

    def _find_number_source(self, number: WrittenNumber, candidates: Sequence[_ScreenValue], text: str) -> None:
        """Add a read for the shortest of `candidates` from which `number` can be extracted."""
        for candidate in sorted(candidates, key=lambda c: (len(c.value.text), not self._is_mentioned(c.label, text))):
            prefix = _find_number_prefix(number, candidate.value.text)
            value = ("-" if number.text.startswith("-") else "") + number.source
            if prefix is not None and self._is_distinctive(value, candidate, text):
                self._add_read(candidate, value, "", reads_number=True, number_prefix=escape_template(prefix))
                return

    def _is_distinctive(self, substring: str, candidate: _ScreenValue, text: str) -> bool:
        """Return whether `substring` is evidence of a copy. A short word or a single digit may match by coincidence."""
        min_length = 2 if re.search(r"\d", substring) else _MIN_DISTINCTIVE_LENGTH
        return len(substring) >= min_length or (bool(substring) and self._is_mentioned(candidate.label, text))

    def _add_read(self, source: _ScreenValue, value: str, remainder: str, **fields: Any) -> str:
        """Require a read of `value` from `source`, unless the instruction contains it.

        Return the part of `remainder` that still has no source.
        """
        if self.is_in_instruction(value):
            return remainder
        variable = self._create_variable_name(source.label if source.value.side != "body" else "content")
        self.reserve_variable(variable, value)
        subject = self.create_label_template(source.label)
        command = Command("read", subject, is_quoted=True, variable=variable, can_read_body=True, **fields)
        self.required_reads.append(RequiredRead(source.screen_name, command.with_hints(side=source.value.side), value))
        return remainder.replace(value, " ")

    def _iter_screen_values(self, screen_names: Sequence[str]) -> Iterator[_ScreenValue]:
        """Yield the labeled values of the screens, most recent screen first."""
        for name in list(dict.fromkeys(reversed(screen_names)))[:_MAX_SEARCHED_SCREENS]:
            if name not in self._values_by_screen:
                self._values_by_screen[name] = _list_screen_values(name, self._load_screen(name))
            yield from self._values_by_screen[name]

    def _rank_candidate(self, candidate: _ScreenValue, text: str) -> tuple[int, bool]:
        """Return a sort key that orders longer values first, and then values whose label is mentioned."""
        return -len(normalize_text(candidate.value.text)) // 4, not self._is_mentioned(candidate.label, text)

    def _is_mentioned(self, label: str, text: str) -> bool:
        return bool(find_whole_words(label, f"{self._instruction}\n{text}"))

    def _create_variable_name(self, label: str) -> str:
        stem = re.sub(r"\W+", "_", label.lower()).strip("_")[:_MAX_VARIABLE_NAME_LENGTH]
        stem = stem if re.fullmatch(VARIABLE_NAME_PATTERN, stem) else "value"
        names = (stem if suffix == 1 else f"{stem}{suffix}" for suffix in range(1, len(self.assigned_values) + 3))
        return next(name for name in names if name not in self.assigned_values and name not in BUILTIN_VARIABLES)


def _list_screen_values(screen_name: str, screen: Screen) -> list[_ScreenValue]:
    """Return the values of the app whose label is a constant name."""
    values = []
    for label, value in find_all_label_values(screen):
        elements = [element for element in screen.elements if value.box.contains(element.box.center)]
        is_url_scheme = value.side == "inline" and value.text.startswith("//")
        if not (is_url_scheme or has_date_time_or_id(label) or any(e.region in SYSTEM_REGIONS for e in elements)):
            is_exact = all(element.is_text_exact for element in elements if element.kind == "text")
            values.append(_ScreenValue(screen_name, label, value, is_exact))
    return values


def _find_typed_numbers(text: str) -> list[WrittenNumber]:
    """Return the numbers in `text`. Digit groups that do not form one number are separate numbers."""
    return [
        part
        for number in find_numbers(text)
        for part in ([number] if number.text else find_numbers("\n".join(number.source.split())))
    ]


def _find_number_prefix(number: WrittenNumber, screen_text: str) -> str | None:
    """Return the prefix with which a read of `screen_text` returns `number`, or None if there is none."""
    screen_numbers = find_numbers(screen_text)
    for screen_number in (candidate for candidate in screen_numbers if candidate.text == number.text):
        # The prefix is at most three words, and does not extend past the previous number or line.
        prefix_words = re.split(r"[\d\n]", screen_text[: screen_number.start])[-1].split()[-3:]
        prefix = " ".join(prefix_words) if len(screen_numbers) > 1 else ""
        with suppress(NumberError):
            # A read applies the multiplier, which the typed text would then repeat.
            if parse_number(screen_text, prefix).text == number.text and not number.has_multiplier:
                return prefix
    return None


def _is_copy(text: str, source: _ScreenValue) -> bool:
    """Return whether `text` equals the value of `source`, apart from OCR errors.

    OCR misreads isolated letters. Other digits, or a longer difference such as an added word, mean a different value.
    """
    typed_text, screen_text = normalize_text(text), normalize_text(source.value.text)
    if source.is_exact or re.findall(r"\d", typed_text) != re.findall(r"\d", screen_text):
        return typed_text == screen_text
    edits = [edit for edit in Levenshtein.opcodes(typed_text, screen_text) if edit.tag != "equal"]
    lengths = [max(edit.src_end - edit.src_start, edit.dest_end - edit.dest_start) for edit in edits]
    return max(lengths, default=0) <= 2 and sum(lengths) <= len(typed_text) // _CHARACTERS_PER_OCR_ERROR
