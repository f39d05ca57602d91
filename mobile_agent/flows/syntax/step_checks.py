"""The checks of one step. Each raises `UsageError` with a message that names the line and says what to write."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from controller.actions import MAX_TEXT_LENGTH, Action
from controller.android.permissions import resolve_permission
from controller.errors import ActionFailed
from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.commands import ASSERTION_VERBS, ORDERING_OPERATORS, Command
from mobile_agent.flows.syntax.grammar import has_assertion_keyword, has_comparison_operator
from mobile_agent.flows.syntax.loops import LoopError, get_iteration_count, list_items
from mobile_agent.flows.syntax.parser import FlowLine
from mobile_agent.flows.syntax.quoting import VARIABLE_PATTERN, find_unpaired_quote
from mobile_agent.variables import expand_variables, find_variable_names
from perception.query.numbers import NumberError, parse_number
from perception.query.role_words import split_role_word

MAX_ERASE_COUNT = 1000
_MAX_PATTERN_LENGTH = 1000
_MAX_PATTERN_REPETITIONS = 100_000
_NEGATED_COMPARISON_PATTERN = re.compile(r"\$\{?\w+\}? (?:is not|isn't) ", re.IGNORECASE)
# A list of labels, or a label with its location. No element has that whole text, so it would always be absent.
_COMPOUND_SUBJECT_PATTERN = re.compile(
    r"\S (?:or|nor|and) \S|\S(?:或者?|以及|、)\S| (?:on|in|from) (?:the|this) |(?:[页界]面|屏幕|列表|弹窗)[上中里]",
    re.IGNORECASE,
)


def check_quotes(line: FlowLine) -> None:
    """An unclosed quote would become part of the label, so the absence of that label would always be confirmed."""
    if quote := find_unpaired_quote(line.text):
        raise UsageError(
            f"The step on {line} has an unclosed quote: {quote} has no matching mark. Put a quote at both ends of "
            'the text. Inside "...", write a literal " as "".'
        )


def check_action_range(line: FlowLine) -> None:
    command = line.command
    if command.verb == "pinch" and not 0.2 <= command.amount <= 5:
        raise UsageError(f"The scale on {line} is {command.amount:g}. Use a scale from 0.2x to 5x.")
    if command.verb == "erase" and not (1 <= command.amount <= MAX_ERASE_COUNT and command.amount % 1 == 0):
        raise UsageError(f"The count on {line} is {command.amount:g}. Erase from 1 to {MAX_ERASE_COUNT:,} characters.")
    percentage = re.fullmatch(r"(-?[\d.]+)%", command.text) if command.verb == "set_slider" else None
    if percentage and not 0 <= float(percentage[1]) <= 100:
        raise UsageError(
            f"The position on {line} is {command.text} of the slider's track. Use 0% to 100%, "
            "or omit the % to set the number that the slider shows."
        )


def check_assertion(line: FlowLine) -> None:
    """Raise `UsageError` if `line` is an assertion that code cannot evaluate."""
    command, reason = line.command.condition or line.command, ""
    # A condition on a description would always be false, and its block would be skipped silently.
    proves_absence = command.state == "gone" or (line.command.condition and not (command.state or command.operator))
    is_unquoted_assertion = command.verb in ASSERTION_VERBS and not command.is_quoted
    if command.verb == "goal" and has_assertion_keyword(line.text):
        reason = "it is not a supported form"
    elif is_unquoted_assertion and (
        has_comparison_operator(command.subject) or _NEGATED_COMPARISON_PATTERN.match(command.subject)
    ):
        reason = "a comparison is Assert, a variable, one operator and one value, as in: Assert $price > 10"
    elif is_unquoted_assertion and proves_absence and _is_absence_meaningless(command):
        reason = f'"{command.subject}" is a description, and the absence of those words would prove nothing'
    if reason and line.command.condition:
        raise UsageError(
            f'The condition on {line} cannot be evaluated: {reason}. Quote a text of the screen: If "Rate us" appears:'
        )
    if reason:
        raise UsageError(
            f"The assertion on {line} cannot be evaluated: {reason}. Quote a text that is on the screen, "
            'or ask a model with Check: "...".'
        )
    if command.verb == "check" and not command.subject.strip():
        raise UsageError(f'The check on {line} is empty. Write a statement, such as: Check: "the cart is empty".')
    if command.operator:
        _check_operands(line, command)


def _is_absence_meaningless(command: Command) -> bool:
    """Return whether the subject is a description. "the Save button" has a label, but "the red button" has none."""
    if _COMPOUND_SUBJECT_PATTERN.search(command.subject):
        return True
    target = split_role_word(command.subject)
    return command.has_descriptive_subject and not (target and target.role and target.label[0].isupper())


def _check_regular_expression(line: FlowLine, pattern: str) -> None:
    counts = [max(int(count[:9]), 1) for count in re.findall(r"\)\{(\d+)", pattern)]
    counts.append(max((int(count[:9]) for count in re.findall(r"(?<!\))\{(\d+)", pattern)), default=1) or 1)
    # The engine unrolls counted repetitions, so nested ones would exhaust the memory.
    if len(pattern) > _MAX_PATTERN_LENGTH or math.prod(counts) > _MAX_PATTERN_REPETITIONS:
        raise UsageError(
            f"The regular expression on {line} is too large. The limits are {_MAX_PATTERN_LENGTH:,} characters "
            f"and {_MAX_PATTERN_REPETITIONS:,} counted repetitions."
        )
    try:
        re.compile(pattern)
    except (re.PatternError, OverflowError, RecursionError) as error:
        raise UsageError(f"The regular expression on {line} is invalid: {error}.") from None


def _check_operands(line: FlowLine, command: Command) -> None:
    if command.operator == "matches":
        _check_regular_expression(line, re.sub(VARIABLE_PATTERN, "x", command.text))
    operands = (command.subject, command.text) if command.verb == "compare" else (command.text,)
    for operand in operands if command.operator in ORDERING_OPERATORS else ():
        try:
            if not re.search(VARIABLE_PATTERN, operand):
                parse_number(operand).get_value()
        except NumberError as error:
            raise UsageError(f"On {line}, {error}. Write a number as 1234, 1.5 or 1.2340.") from None


def check_text_length(description: str, text: str) -> None:
    if len(text) > MAX_TEXT_LENGTH:
        raise UsageError(
            f"{description} has {len(text):,} characters, and the typing limit is {MAX_TEXT_LENGTH:,}. Shorten it."
        )


def check_variables(line: FlowLine, defined_names: Collection[str], secret_names: Collection[str]) -> None:
    """Raise `UsageError` if `line` uses an undefined variable."""
    command = line.command
    # The text of a goal still contains its own `as $name` suffix.
    own_names = [command.variable] if command.verb == "goal" and command.variable else []
    if "$" not in (text := " ".join(command.templates)):
        return
    remainder = expand_variables(text, dict.fromkeys([*defined_names, *secret_names, *own_names], " "))
    if match := re.search(VARIABLE_PATTERN, remainder):
        name = match[0].strip("${}")
        example = "" if name.isascii() else f" If the name is shorter, delimit it: ${{{name[:2]}}}{name[2:]}."
        raise UsageError(
            f"${name} on {line} is undefined. Set it with --var {name}=VALUE or --secret {name}, "
            f"or read it in an earlier step. For a literal $, write ${{dollar}}.{example if len(name) > 2 else ''}"
        )


def check_secret_use(line: FlowLine, secret_names: Collection[str]) -> None:
    """Raise `UsageError` if `line` assigns a secret, or uses one other than as typed text."""
    command = line.command
    if command.variable in secret_names:
        raise UsageError(f"${command.variable} on {line} is a secret, which cannot be set. Use another name.")
    untyped_templates = (replace(command, text="") if command.verb == "type" else command).templates
    if command.verb != "goal" and (misused_secrets := find_variable_names(" ".join(untyped_templates), secret_names)):
        raise UsageError(f"${misused_secrets[0]} on {line} is a secret, which can only be typed.")


def check_loop(line: FlowLine, variables: Mapping[str, str]) -> None:
    try:
        (list_items if line.command.verb == "for_each" else get_iteration_count)(line.command, variables)
    except LoopError as error:
        raise UsageError(f"The loop on {line} cannot run: {error}.") from None


def check_permission(line: FlowLine) -> None:
    try:
        if not re.search(VARIABLE_PATTERN, line.command.text):
            resolve_permission(line.command.text)
    except ActionFailed as error:
        raise UsageError(f"The step on {line} cannot run. {error}") from None


def check_arguments(line: FlowLine, action_type: type[Action] | None) -> None:
    """Raise `UsageError` for a repeated argument, or for arguments that do not fit the custom action `action_type`."""
    names = [name for name, _ in line.command.arguments]
    if len(set(names)) < len(names):
        raise UsageError(f"The step on {line} gives an argument twice. Remove one of them.")
    if action_type is None:
        return
    fields = action_type.model_fields
    given_names = {get_field_name(name, fields) for name in names}
    if given_names - fields.keys() or any(f.is_required() and name not in given_names for name, f in fields.items()):
        parameters = ", ".join(f"{name.removesuffix('_')}=..." for name in fields)
        usage = f"Call {action_type.name}" + (f" with {parameters}" if parameters else "")
        raise UsageError(f"The arguments on {line} do not match the custom action. Write: {usage}")


def get_field_name(argument_name: str, field_names: Collection[str]) -> str:
    """A parameter with a reserved name, such as `name`, is stored in a field that ends with an underscore."""
    return argument_name if argument_name in field_names else f"{argument_name.lstrip('_')}_"
