"""Checks on the variables of an instruction. A flow that omitted one would always repeat the first run's value."""

from collections.abc import Iterable, Mapping

from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.commands import CHECK_VERBS, Command
from mobile_agent.variables import expand_variables, find_variable_names
from perception.query.text_matching import find_whole_words
from perception.screen import normalize_text


def get_input_variables(instruction: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Return the `variables` that `instruction` refers to."""
    return {name: variables[name] for name in find_variable_names(instruction, variables)}


def check_inputs_distinct(instruction: str, variables: Mapping[str, str]) -> None:
    """Raise `UsageError` if a variable's value equals that of another variable or also occurs in `instruction`.

    The agents receive only the values, so a step can be attributed to a variable only by the value that it used.
    """
    inputs = get_input_variables(instruction, variables)
    literal_text = expand_variables(instruction, dict.fromkeys(inputs, "\0"))
    normalized_values = {name: normalize_text(value) for name, value in inputs.items()}
    for name, value in inputs.items():
        duplicates = [f"${key}" for key in inputs if key != name and normalized_values[key] == normalized_values[name]]
        if duplicates or find_whole_words(value, literal_text):
            conflict = duplicates[0] if duplicates else "the rest of the instruction"
            raise UsageError(
                f'A saved flow cannot distinguish ${name} from {conflict}, because both contain "{value}". '
                f"Save it from a run in which ${name} has another value."
            )


def find_unused_variables(names: Iterable[str], commands: Iterable[Command]) -> list[str]:
    """Return the `names` that occur in none of `commands`. Occurrences in assertions are not counted."""
    expected_names = list(names)
    templates = (template for c in commands if c.verb not in CHECK_VERBS for template in c.templates)
    used_names = find_variable_names(" ".join(templates), expected_names)
    return [name for name in expected_names if name not in used_names]
