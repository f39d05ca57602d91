"""The iteration counts of loops, which validation and the runner both need."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.quoting import VARIABLE_PATTERN
from mobile_agent.variables import expand_variables

MAX_ITERATIONS = 10_000
DEFAULT_ITERATION_LIMIT = 30  # of a loop that has a condition


class LoopError(ValueError):
    """The count or the list of a loop is invalid. The message is a lowercase clause."""


def get_iteration_count(command: Command, variables: Mapping[str, str]) -> int:
    """Return the count of a Repeat, or its limit if it has a condition."""
    text = expand_variables(command.text, variables).strip() if command.text else f"{command.amount:.0f}"
    if not (text.isdecimal() and len(text) < 10 and int(text) <= MAX_ITERATIONS):
        raise LoopError(f'its count is "{text[:40]}", and must be a whole number of at most {MAX_ITERATIONS:,}')
    if command.verb == "repeat" and not (command.text or command.amount):
        raise LoopError("its count is 0, so its steps would never run")
    return int(text) or (DEFAULT_ITERATION_LIMIT if command.condition else 0)


def list_items(command: Command, variables: Mapping[str, str]) -> list[str]:
    """Return the items of a For each. A variable holds a JSON array, one item per line, or items between commas."""
    items = [expand_variables(item, variables) for item in command.items]
    if command.text:
        items = _split_list(expand_variables(command.text, variables).strip())
    if not 0 < len(items) <= MAX_ITERATIONS:
        raise LoopError(f"its list has {len(items):,} items, and must have from 1 to {MAX_ITERATIONS:,}")
    return items


def has_known_iterations(command: Command, variables: Mapping[str, str]) -> bool:
    """Return whether the count or the list of the loop `command` is literal, or a variable in `variables`."""
    return not re.fullmatch(VARIABLE_PATTERN, command.text) or command.text.strip("${}") in variables


def get_iteration_limit(command: Command, variables: Mapping[str, str]) -> int:
    """Return how often the body of `command` can run, or 1 if that is invalid or not known before the run."""
    with suppress(LoopError):
        if command.verb == "for_each":
            return len(list_items(command, variables))
        if command.verb.startswith("repeat"):
            return get_iteration_count(command, variables) or 1
    return 1


def _split_list(text: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(text, parse_float=str, parse_int=str), list):
            return [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values]
    items = text.splitlines() if "\n" in text else re.split(r"[,，、;；]", text)
    return [item.strip() for item in items if item.strip()]
