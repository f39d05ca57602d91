"""Saving of a successful run as a flow file."""

import json
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from mobile_agent.errors import UsageError
from mobile_agent.flows.generation.final_assertion import FinalAssertionBuilder
from mobile_agent.flows.generation.generator import FlowGenerator
from mobile_agent.flows.generation.input_variables import (
    check_inputs_distinct,
    find_unused_variables,
    get_input_variables,
)
from mobile_agent.flows.generation.recorded_steps import get_action_name, parse_source_command
from mobile_agent.flows.generation.value_tracking import ValueTracker
from mobile_agent.flows.syntax.commands import CHECK_VERBS, Command, is_question
from mobile_agent.flows.syntax.formatter import format_line, is_chinese
from mobile_agent.flows.syntax.parser import parse_flow, split_lines, strip_hints
from mobile_agent.flows.syntax.resolution import is_statement_for_model
from mobile_agent.records.models import Result
from mobile_agent.records.run_directory import SavedRun
from mobile_agent.variables import find_variable_names

_MAX_HEADING_LENGTH = 1000
_NO_ASSERTION_MESSAGE = (
    "No final assertion: no constant text distinguishes the last screen from the one before the last action. "
    "Add an Assert or a Check step, or save the flow with --expect."
)


def save_flow(run: SavedRun, path: Path, notify: Callable[[str], None] = lambda _message: None) -> Path:
    """Write `run` as a flow to `path`, or to a numbered sibling if `path` has other content. Return the path used."""
    if run.result is None or not run.result.ok:
        raise UsageError(f"The run in {run.path} did not succeed. Save a flow from a successful run.")
    if _has_structure(run):
        notify(
            "The flow has steps that one run cannot reproduce, such as blocks, so it is saved as written. "
            "Keep the files that it names beside it."
        )
        return write_without_overwriting(path, run.header.instruction + "\n")
    instruction = strip_hints(run.header.instruction)
    inputs = get_input_variables(instruction, run.header.variables)
    generator = FlowGenerator(run, inputs)
    heading = _create_heading(run, generator.value_tracker)
    _add_steps_and_answer(run, run.result, generator)
    for assertion in _create_assertions(run, run.result, generator):
        generator.add_command(assertion)
    commands = generator.commands
    if _is_agent_run(run):
        check_inputs_distinct(instruction, inputs)
        if unused_names := find_unused_variables(inputs, commands):
            name = unused_names[0]
            raise UsageError(
                f'No flow was saved: no step contains "{inputs[name]}", so a replay would ignore ${name}. '
                "Pass the value exactly as the screen displays it, or write it into the instruction."
            )
    if options := _list_required_options(run, commands):
        heading.append("Needs: " + " ".join(options))
    use_chinese = is_chinese(run.header.instruction)
    comments = ["# " + "".join(filter(str.isprintable, text)) for text in heading]
    lines = [f"{number}. {format_line(command, use_chinese)}" for number, command in enumerate(commands, 1)]
    is_checked = any(command.verb in CHECK_VERBS for command in commands[-1:]) or "assertion" in run.result.checked_by
    closing_comments = [] if is_checked else [f"# {_NO_ASSERTION_MESSAGE}"]
    output_path = write_without_overwriting(path, "\n".join([*comments, *lines, *closing_comments, ""]))
    if not is_checked:
        notify(_NO_ASSERTION_MESSAGE)
    return output_path


def write_without_overwriting(path: Path, text: str) -> Path:
    """Write `text` to the first of `path`, `NAME.2.txt`, ... that is missing or identical, and return that path."""
    content = text.encode(errors="replace")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            output_path = path if number == 1 else path.with_stem(f"{path.stem}.{number}")
            if output_path.is_file() and output_path.read_bytes() == content:
                break
            try:
                with output_path.open("xb") as file:
                    file.write(content)
                break
            except FileExistsError:
                continue
    except OSError as error:
        raise UsageError(f"Cannot write the flow to {path}: {error.strerror}. Use a writable path.") from None
    return output_path


def _has_structure(run: SavedRun) -> bool:
    """Return whether `run` ran a flow that its recorded steps, which follow one path through it, cannot reproduce."""
    if _is_agent_run(run):
        return False
    commands = [line.command for line in parse_flow(run.header.instruction, split_clauses=True).lines]
    # The formatter has no wording for a step whose meaning the screen or a model decides.
    has_open_meaning = any(c.repeat_count or c.literal_text or is_statement_for_model(c) for c in commands)
    return has_open_meaning or any(
        get_action_name(step) in ("branch", "note")
        or (get_action_name(step) != "hand_over" and parse_source_command(step).verb in ("call", "erase"))
        for step in run.steps
        if step.by == "flow"
    )


def _is_agent_run(run: SavedRun) -> bool:
    """Return whether the instruction of `run` was a task for the agents rather than a flow."""
    return not any(step.by == "flow" for step in run.steps)


def _create_heading(run: SavedRun, value_tracker: ValueTracker) -> list[str]:
    """Return the comments that state the flow's purpose: the task or, if `run` ran a flow, that flow's comments."""
    lines = split_lines(strip_hints(run.header.instruction))
    if len(lines) > 1 and not _is_agent_run(run):
        generated_comments = ("# Needs: ", f"# {_NO_ASSERTION_MESSAGE}")
        return [line.lstrip("# ") for line in lines if line.startswith("#") and not line.startswith(generated_comments)]
    task = " ".join(" ".join(lines).split())[:_MAX_HEADING_LENGTH]
    return [value_tracker.create_template(task, has_variables=True)]


def _list_required_options(run: SavedRun, commands: list[Command]) -> list[str]:
    """Return the command-line options that a replay of `commands` needs."""
    templates = " ".join(template for command in commands for template in command.templates)
    variable_names = dict.fromkeys(find_variable_names(templates, run.header.variables))
    return [*(f"--var {name}=..." for name in variable_names), *(f"--secret {rule}" for rule in run.header.secrets)]


def _add_steps_and_answer(run: SavedRun, result: Result[Any], generator: FlowGenerator) -> None:
    raw_answer = (result.answer or "") if _is_agent_run(run) else ""
    is_structured = not isinstance(raw_answer, str)
    answer = json.dumps(raw_answer, ensure_ascii=False) if is_structured else raw_answer
    is_answer_requested = is_question(run.header.instruction) or is_structured
    judgement = run.steps[-1].judgement if run.steps and not run.steps[-1].chained else ""
    # An answer that required judgement cannot be reproduced from screen values.
    traceable_answer = "" if judgement else answer
    generator.add_steps(run.steps, traceable_answer, is_answer_requested=is_answer_requested)
    if answer and (is_answer_requested or judgement):
        question = judgement or run.header.instruction
        command = _create_answer_command(
            traceable_answer, question, generator.commands, generator.value_tracker, is_structured=is_structured
        )
        if command:
            generator.add_command(command)


def _create_answer_command(
    answer: str, question: str, commands: list[Command], value_tracker: ValueTracker, *, is_structured: bool
) -> Command | None:
    """Return the command that reproduces `answer`, or None if the last read of `commands` already returns it."""
    template = value_tracker.create_template(answer)
    read_names = [command.variable for command in commands if command.verb == "read"]
    used_names = find_variable_names(template, read_names)
    if not (used_names and value_tracker.is_reproducible(template)):
        question_template = value_tracker.create_template(" ".join(question.split()), has_variables=True)
        return Command("goal", f"Answer this, and change nothing: {question_template}", is_quoted=True)
    return Command("answer", text=template) if is_structured or used_names != read_names[-1:] else None


def _create_assertions(run: SavedRun, result: Result[Any], generator: FlowGenerator) -> list[Command]:
    """Return assertions for the `expect` texts, or else one for the final screen if the flow does not end with one."""
    if run.header.expect:
        return [Command("assert", text, is_quoted=True) for text in run.header.expect]
    if "assertion" in result.checked_by or "model" in result.checked_by or not result.final_screen:
        return []
    page = generator.create_page_template(generator.load_screen(result.final_screen))
    builder = FinalAssertionBuilder(
        run, result.final_screen, page, generator.commands, generator.load_screen, generator.value_tracker
    )
    return [assertion] if (assertion := builder.create_assertion()) else []
