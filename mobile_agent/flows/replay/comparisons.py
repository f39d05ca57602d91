"""Evaluation of a comparison of values, such as `Assert $price > 10`. It does not use the screen."""

import re
import unicodedata
from collections.abc import Mapping

from mobile_agent.errors import RunAbortedError
from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.quoting import VARIABLE_PATTERN
from mobile_agent.variables import expand_variables, find_variable_names
from perception.query.negation import is_directly_negated
from perception.query.numbers import NumberError, find_numbers, parse_number
from perception.screen import normalize_text

MATCH_TIMEOUT = 1.0
_SIGNS_BY_OPERATOR = {">": (1,), ">=": (0, 1), "<": (-1,), "<=": (-1, 0)}
_NUMBER_LITERAL_PATTERN = re.compile(r"[-−+$¥€£₹]*(?!0\d)\.?\d")  # a code with leading zeros is text
_MAX_DISPLAY_LENGTH = 200


def check_comparison(command: Command, variables: Mapping[str, str]) -> str:
    """Return the comparison with its values. Raise `RunAbortedError` if it is false or cannot be evaluated."""
    is_true, statement = evaluate_comparison(command, variables)
    if not is_true:
        names = dict.fromkeys(find_variable_names(f"{command.subject} {command.text}", variables))
        values = "".join(
            f' The actual value of ${n} is "{variables[n][:_MAX_DISPLAY_LENGTH]}".' for n in names if n != "dollar"
        )
        reason = describe_case_difference(command, variables)
        raise RunAbortedError("failed_check", f"The comparison {statement} is false{reason}.{values}")
    return statement


def describe_case_difference(command: Command, variables: Mapping[str, str]) -> str:
    """Return a clause for the message of a false comparison if it is true apart from case, or else ""."""
    is_case_only = command.operator == "=" and evaluate_comparison(command, variables, ignores_case=True)[0]
    return ", because the values differ only in case" if is_case_only else ""


def evaluate_comparison(
    command: Command, variables: Mapping[str, str], *, ignores_case: bool = False
) -> tuple[bool, str]:
    """Return the result, and the comparison with its values. Raise `RunAbortedError` if it cannot be evaluated."""
    left, right = expand_variables(command.subject, variables), expand_variables(command.text, variables)
    statement = f'"{left[:_MAX_DISPLAY_LENGTH]}" {command.operator} "{right[:_MAX_DISPLAY_LENGTH]}"'
    for template, value in ((command.subject, left), (command.text, right)):
        # An empty value is unequal to everything and contained in everything, so the check could not fail.
        if not value.strip() and (command.operator not in ("=", "!=") or (command.subject and command.text)):
            raise RunAbortedError("failed_check", f"{re.sub('[{}]', '', template) or 'An operand'} is empty.")
    try:
        return _evaluate_operator(command, left, right, variables, ignores_case), statement
    except NumberError as error:
        raise RunAbortedError("failed_check", f"{statement} cannot be evaluated, because {error}.") from None


def _matches_pattern(pattern: str, text: str) -> bool:
    # Unlike `re`, this engine has a timeout. A pattern such as (a|aa)+ can otherwise backtrack for hours.
    import regex  # type: ignore[import-untyped]

    try:
        return bool(regex.fullmatch(pattern, text, regex.DOTALL, timeout=MATCH_TIMEOUT))
    except TimeoutError:
        message = f"The regular expression took more than {MATCH_TIMEOUT:g} s. Remove its nested repetitions."
        raise RunAbortedError("failed_check", message) from None
    except regex.error as error:
        raise RunAbortedError("failed_check", f"The regular expression is invalid: {error}.") from None


def _evaluate_operator(
    command: Command, left: str, right: str, variables: Mapping[str, str], ignores_case: bool
) -> bool:
    match command.operator:
        case "=" | "!=":
            return _is_equal(command, left, right, ignores_case) == (command.operator == "=")
        case "contains" | "does not contain":
            return (normalize_text(right) in normalize_text(left)) == (command.operator == "contains")
        case "matches":
            escaped_values = {name: re.escape(value) for name, value in variables.items()}
            return _matches_pattern(expand_variables(command.text, escaped_values), left)
        case _:
            return _compare_numbers(left, right) in _SIGNS_BY_OPERATOR[command.operator]


def _is_equal(command: Command, left: str, right: str, ignores_case: bool) -> bool:
    """Compare numerically if an operand is a number literal, or if both values are numbers of one unit."""
    if " ".join(left.split()) == " ".join(right.split()):
        return True
    literals = [template for template in (command.subject, command.text) if not re.search(VARIABLE_PATTERN, template)]
    if command.is_quoted:
        is_numeric = False
    elif literals:
        is_numeric = bool(_NUMBER_LITERAL_PATTERN.match(literals[0])) and _is_quantity(literals[0])
    else:
        is_numeric = _is_quantity(left) and _is_quantity(right) and _have_same_unit(left, right)
    normalize = normalize_text if ignores_case else _normalize_width_and_spacing
    return _compare_numbers(left, right) == 0 if is_numeric else normalize(left) == normalize(right)


def _normalize_width_and_spacing(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())


def _is_quantity(text: str) -> bool:
    """Return whether `text` has exactly one number, and it is not a code, a version, a time or a date."""
    numbers = find_numbers(text)
    return len(numbers) == 1 and not (numbers[0].is_identifier or re.match(r"0\d", numbers[0].text))


def _have_same_unit(left: str, right: str) -> bool:
    """A number without a unit is comparable with any other."""
    return len({parse_number(left).unit, parse_number(right).unit} - {""}) < 2


def _compare_numbers(left: str, right: str) -> int:
    """Return the sign of `left` minus `right`."""
    for text in (left, right):
        number = parse_number(text)
        if is_directly_negated(text[: number.start], number.source):
            raise NumberError(f'"{text[:_MAX_DISPLAY_LENGTH]}" negates its number')
    left_value, right_value = parse_number(left).get_value(), parse_number(right).get_value()
    if not _have_same_unit(left, right):
        raise NumberError('their units differ; read each with "Get the number in" to ignore the units')
    return int(left_value.compare(right_value))
