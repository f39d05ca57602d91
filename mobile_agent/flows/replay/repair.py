"""Writes a copy of a flow in which the agents' steps replace each line that they repaired."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mobile_agent.errors import UsageError
from mobile_agent.flows.generation.generator import FlowGenerator
from mobile_agent.flows.generation.input_variables import find_unused_variables
from mobile_agent.flows.generation.writer import write_without_overwriting
from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.formatter import format_line, is_chinese
from mobile_agent.flows.syntax.parser import BLOCK_INDENTATION, FlowLine, parse_flow, split_lines
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES
from mobile_agent.records.run_directory import SavedRun
from mobile_agent.variables import expand_variables, find_variable_names


class RepairSteps(NamedTuple):
    step_numbers: range
    is_still_valid: bool  # the agents only removed an obstacle, and the line then ran as written
    variables: Mapping[str, str] = {}  # their values at that line


def format_repaired_flow(source_text: str, repairs: Mapping[FlowLine, RepairSteps], run: SavedRun) -> str:
    """Return `source_text` with the lines in `repairs` replaced. Each new line has the indentation of the old one."""
    source_lines = split_lines(source_text)
    clauses_by_number: dict[int, list[str]] = {}
    for line, repair in repairs.items():
        commands = _generate_replacement(run, line.command, repair, repair.variables)
        texts = [format_line(command, is_chinese(line.text)) for command in commands]
        parameters = {secret: f"${{{name}}}" for name, secret in line.secret_aliases}
        texts = [expand_variables(text, parameters) for text in texts]
        clauses = clauses_by_number.setdefault(
            line.number, list(line.source_clauses or source_lines[line.number - 1 : line.number])
        )
        prefix = line.indentation + line.marker
        if texts and (count := _get_repeat_count(clauses[line.clause_index], line)):
            header = format_line(Command("repeat", amount=count), is_chinese(line.text))
            texts, prefix = [line.marker + header, *(BLOCK_INDENTATION + text for text in texts)], line.indentation
        if texts:
            # The other clauses of a line such as "Tap Save, assert Saved" are kept, each on a line of its own.
            clauses[line.clause_index] = "\n".join(prefix + text for text in texts)
            source_lines[line.number - 1] = "\n".join(clauses)
    return "\n".join(source_lines).rstrip("\n") + "\n"


def _get_repeat_count(source_text: str, line: FlowLine) -> int:
    """Return the count of a step such as "Tap + 3 times", of which `line` is one tap."""
    source_line = parse_flow(source_text, split_clauses=False).lines[0]
    return source_line.command.repeat_count if source_line.text != line.text else 0


def write_repaired_flow(text: str, source: Path | None, run_directory: Path, notify: Callable[[str], None]) -> None:
    """Write `text` next to `source`, which is not changed. If that is not possible, write it to `run_directory`."""
    paths = [source.with_stem(source.stem.removesuffix(".repaired") + ".repaired")] if source else []
    for path in [*paths, run_directory / "flow.repaired.txt"]:
        try:
            notify(f"Wrote the repaired flow as {write_without_overwriting(path, text)}")
            return
        except UsageError as error:
            notify(str(error))


def _generate_replacement(
    run: SavedRun, original: Command, repair: RepairSteps, variables: Mapping[str, str]
) -> list[Command]:
    # The user chose this step, so it does not become a goal even if the model reported a judgement.
    steps = [
        step.model_copy(update={"judgement": ""})
        for step in run.steps
        if step.number in repair.step_numbers and step.by == "agent"
    ]
    needs_new_read = original.verb == "read" and not repair.is_still_valid
    # Only the variables that the step itself uses are certain to have a value at this line.
    used_names = find_variable_names(" ".join(original.templates), variables.keys() - BUILTIN_VARIABLES.keys())
    generator = FlowGenerator(run, {name: variables[name] for name in used_names}, reserved_names=variables)
    generator.add_steps(steps, str(steps[-1].action.get("answer", "")) if needs_new_read and steps else "")
    commands = generator.commands
    if needs_new_read and commands and commands[-1].verb == "read":
        commands[-1] = replace(commands[-1], variable=original.variable)
    elif repair.is_still_valid or original.verb == "read":
        commands.append(original)
    elif not commands:
        # The agents found the step already done, so it is optional.
        return [replace(original, is_optional=not (original.state or original.verb == "type"))]
    *leading, last = commands
    if last.verb == original.verb:
        last = replace(last, page=last.page or original.page, text=original.text)
    if steps and generator.load_screen(steps[0].before).overlay and leading and leading[0].verb == "tap":
        leading[0] = replace(leading[0], is_optional=True)
    target_names = find_variable_names(f"{original.subject} {original.neighbor} {original.destination}", used_names)
    return [original] if find_unused_variables(target_names, [*leading, last]) else [*leading, last]
