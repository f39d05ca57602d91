"""Loads the files that `Run` steps name, and bounds the number of steps to which a flow expands."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.blocks import nest_lines
from mobile_agent.flows.syntax.commands import BLOCK_VERBS
from mobile_agent.flows.syntax.loops import get_iteration_limit
from mobile_agent.flows.syntax.parser import FlowFile, FlowLine, FlowProblem, parse_flow
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES, VARIABLE_PATTERN
from mobile_agent.flows.syntax.structure_checks import find_structure_problems
from mobile_agent.text_files import read_text
from mobile_agent.variables import expand_variables

MAX_CALL_DEPTH = 10
MAX_EXPANDED_STEPS = 100_000


class ExpandedLines(NamedTuple):
    lines: tuple[FlowLine, ...]
    step_count: int  # with every loop at its limit, and every branch taken
    call_depth: int = 0  # the length of the longest chain of Run steps


class SubflowLoader:
    """Each file is read once, so the time is linear in the size of the files, however often they are called."""

    def __init__(
        self, directory: Path, variables: Mapping[str, str], problems: list[FlowProblem], *, split_clauses: bool
    ) -> None:
        self._directory = directory
        self._variables = variables
        self._problems = problems
        self._split_clauses = split_clauses
        self._loaded_files: dict[Path, ExpandedLines] = {}
        self._call_stack: list[Path] = []

    def expand_lines(self, lines: Sequence[FlowLine]) -> ExpandedLines:
        """Return the nested `lines`, with the lines of its file as the body of each Run step."""
        expansions = [self._expand_line(line) for line in lines]
        return ExpandedLines(
            tuple(line for expansion in expansions for line in expansion.lines),
            sum(expansion.step_count for expansion in expansions),
            max((expansion.call_depth for expansion in expansions), default=0),
        )

    def _expand_line(self, line: FlowLine) -> ExpandedLines:
        command = line.command
        if command.verb not in ("run", *BLOCK_VERBS):
            return ExpandedLines((line,), command.repeat_count or 1)
        try:
            body = self._load_file(line) if command.verb == "run" else self.expand_lines(line.body)
        except UsageError as error:
            self._problems.append(line.create_problem(f"The step on {line} cannot run. {error}"))
            return ExpandedLines((line,), 1)
        otherwise = self._expand_line(line.otherwise) if line.otherwise else ExpandedLines((), 0)
        return ExpandedLines(
            (replace(line, body=body.lines, otherwise=next(iter(otherwise.lines), None)),),
            1 + get_iteration_limit(command, self._variables) * body.step_count + otherwise.step_count,
            max(body.call_depth + (command.verb == "run"), otherwise.call_depth),
        )

    def _load_file(self, line: FlowLine) -> ExpandedLines:
        if re.search(VARIABLE_PATTERN, line.command.subject.replace("${dollar}", "")):
            raise UsageError("Its file name has a variable. Write the name itself, and choose among files with If.")
        path = resolve_flow_path(expand_variables(line.command.subject, BUILTIN_VARIABLES), line, self._directory)
        if not os.path.isfile(path):  # noqa: PTH113 - pathlib raises an error for some invalid names
            raise UsageError(f"There is no file {path}. {suggest_file_name(path)}")
        key = path.resolve()
        if key in self._call_stack or (line.file.path and key == line.file.path.resolve()):
            raise UsageError(f"{path.name} would run itself, which flows do not allow. Use Repeat for a loop.")
        if key not in self._loaded_files and len(self._call_stack) < MAX_CALL_DEPTH:
            self._call_stack.append(key)
            try:
                self._loaded_files[key] = self._parse_file(path)
            finally:
                self._call_stack.pop()
        expansion = self._loaded_files.get(key)
        if expansion is None or len(self._call_stack) + expansion.call_depth >= MAX_CALL_DEPTH:
            raise UsageError(f"Sub-flows are nested more than {MAX_CALL_DEPTH} deep. Merge some of the files.")
        return expansion

    def _parse_file(self, path: Path) -> ExpandedLines:
        name = path.relative_to(self._directory) if path.is_relative_to(self._directory) else path
        file = FlowFile(Path(os.path.normpath(name)).as_posix(), path)
        flow = parse_flow(read_text(path), split_clauses=self._split_clauses, file=file, problems=self._problems)
        if not flow.lines:
            raise UsageError(f"{file.name} has no steps. Write one, or remove the Run step.")
        if flow.title:
            message = f"Took the first line of {file.name} as a title, not as a step: {flow.title}"
            self._problems.append(FlowProblem(file, 1, message, "notice"))
        self._problems.extend(find_structure_problems(flow))
        return self.expand_lines(nest_lines(flow.lines, self._problems))


def resolve_flow_path(name: str, line: FlowLine, directory: Path) -> Path:
    """Return the path of a file that `line` names. `directory` is that of the instruction."""
    parent = line.file.path.parent if line.file.name and line.file.path else directory
    # A suite that was written on Windows must also run in CI.
    return parent / os.path.expanduser(name.replace("\\", "/").replace("\0", ""))  # noqa: PTH111


def suggest_file_name(path: Path) -> str:
    with suppress(OSError, ValueError):
        if names := difflib.get_close_matches(path.name, [entry.name for entry in path.parent.iterdir()], 1, 0.8):
            return f"Did you mean {names[0]}?"
    return "A path is relative to the file that contains the step."


def list_subflow_inputs(instruction: str, directory: Path) -> set[str]:
    """Return the variables that the sub-flows of `instruction` use, and neither set nor receive as an argument."""
    if not re.search(r"\.(?:txt|flow|md)", instruction, re.IGNORECASE):
        return set()
    problems: list[FlowProblem] = []  # the run reports them
    lines = nest_lines(parse_flow(instruction, split_clauses=True, problems=problems).lines, problems)
    expansion = SubflowLoader(directory, {}, problems, split_clauses=True).expand_lines(lines)
    return _list_inputs(expansion.lines, set()) if expansion.step_count <= MAX_EXPANDED_STEPS else set()


def _list_inputs(lines: Sequence[FlowLine], defined_names: set[str]) -> set[str]:
    names: set[str] = set()
    for line in lines:
        command = line.command
        defined_names |= {command.variable} if command.verb == "goal" else set()
        references = re.findall(VARIABLE_PATTERN, " ".join(command.templates)) if line.file.name else []
        names |= {reference.strip("${}") for reference in references} - defined_names
        defined_names.add(command.variable)
        scope = defined_names | dict(command.arguments).keys() if command.verb == "run" else defined_names
        names |= _list_inputs([*line.body, *filter(None, [line.otherwise])], scope)
    return names
