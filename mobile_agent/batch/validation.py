"""Finds every problem in flow files, batch files and directories of tests, without a device or a model."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from mobile_agent.batch.data_file import read_data_table
from mobile_agent.batch.definitions import Instruction, Problem, Suite, TaskDefinition, read_instruction
from mobile_agent.batch.tasks import list_variable_names, load_suite, strip_variable_names
from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.commands import BLOCK_VERBS, CHECK_VERBS, Command
from mobile_agent.flows.syntax.grammar import FLOW_SUFFIXES
from mobile_agent.flows.syntax.parser import (
    FlowLine,
    FlowProblem,
    ProblemKind,
    parse_step_text,
    split_lines,
    walk_lines,
)
from mobile_agent.flows.syntax.validation import FlowEnvironment, analyze_flow
from mobile_agent.text_files import is_file_path

type Severity = Literal["error", "model", "warning", "note"]

_SEVERITY_BY_KIND: dict[ProblemKind, Severity] = {"model": "model", "action": "note", "notice": "note"}
_PASSIVE_VERBS = (*BLOCK_VERBS, "run", "set", "pause", "screenshot")


class Finding(NamedTuple):
    path: Path
    line: int | None
    severity: Severity  # "model" is a valid step that needs a model
    message: str


@dataclass
class SuiteChecker:
    variables: Mapping[str, str]
    secret_names: Collection[str]
    data_path: Path | None = None
    flow_count: int = 0
    _findings: dict[Finding, None] = field(default_factory=dict)  # a shared file is reported once

    def list_findings(self) -> list[Finding]:
        return sorted(self._findings, key=lambda finding: (finding.path.parts, finding.line or 0))

    def check_paths(self, paths: Sequence[Path], *, is_batch: bool = False) -> None:
        """The data file is checked against the tasks of all `paths`, because only some may use its columns."""
        suites = [_load_path(path, is_batch=is_batch) for path in paths]
        column_names: Collection[str] = ()
        if self.data_path:
            used_names = list_variable_names([task for suite in suites for task in suite.tasks])
            table = read_data_table(self.data_path, used_names - set(self.secret_names))
            self._add_problems(table.problems)
            column_names = table.rows[0].values if table.rows else used_names
        for suite in suites:
            self._check_suite(suite, column_names)

    def _check_suite(self, suite: Suite, column_names: Collection[str]) -> None:
        self._add_problems(suite.problems)
        called_paths: set[Path] = set()
        for task in suite.tasks:
            self.flow_count += 1
            variables = strip_variable_names({**suite.variables, **self.variables, **task.variables})
            # A flow of a task receives the values that the earlier ones have read.
            names = set(column_names)
            for flow in (*task.setup, task.instruction, *task.teardown):
                names |= self._check_flow(flow, variables, names, called_paths, is_test=flow is task.instruction)
        for shared_path in suite.shared_paths:
            if shared_path.resolve() not in called_paths:
                self._check_unused_file(shared_path)

    def _check_flow(
        self,
        flow: Instruction,
        variables: Mapping[str, str],
        names: set[str],
        called_paths: set[Path],
        *,
        is_test: bool,
    ) -> set[str]:
        """Add the findings of `flow`, add its files to `called_paths`, and return the variables that it reads."""
        assert flow.path is not None
        environment = self._create_environment(flow.path, variables, names)
        parsed_flow, problems = analyze_flow(flow.text, environment, flow.path, flow.first_line)
        self._add_flow_problems(problems, flow.path)
        lines = list(walk_lines(parsed_flow.lines if parsed_flow else ()))
        called_paths.update(path.resolve() for path in {line.file.path for line in lines} if path)
        if is_test and parsed_flow and not problems and (action := _find_unchecked_action(parsed_flow.lines)):
            message = (
                f"No assertion follows the last action, on {action}, so the test passes whatever its result is. "
                'Add a step such as: Assert "Saved"'
            )
            self._findings[Finding(flow.path, action.number, "warning", message)] = None
        for line in lines:
            if line.command.is_description:
                message = (
                    f"The target on {line} is a description, so it needs a model unless it is a label. Quote a label."
                )
                self._findings[Finding(line.file.path or flow.path, line.number, "model", message)] = None
        return {
            line.command.variable
            for line in lines
            if not line.file.name and line.command.verb not in ("set", "for_each")
        } - {""}

    def _check_unused_file(self, path: Path) -> None:
        """Check a shared flow that no test runs. Its variables would come from a caller."""
        try:
            flow = read_instruction(path, path.name)
        except UsageError as error:
            self._add_problems([Problem(path, None, str(error))])
            return
        problems = analyze_flow(flow.text, self._create_environment(path, {}, ()), path, flow.first_line).problems
        self._add_flow_problems([problem for problem in problems if problem.kind != "variable"], path)

    def _create_environment(self, path: Path, variables: Mapping[str, str], names: Collection[str]) -> FlowEnvironment:
        return FlowEnvironment(
            has_model=False,
            can_check=False,
            variables={name: value for name, value in variables.items() if name not in names},
            secrets=dict.fromkeys(self.secret_names, ""),
            action_names=None,
            device_kind="",
            # Only a device has the list of apps.
            is_known_app=lambda name: not Command("open", name).has_descriptive_subject,
            directory=path.parent,
            runtime_names=names,
        )

    def _add_problems(self, problems: Sequence[Problem]) -> None:
        self._findings |= dict.fromkeys(Finding(p.path, p.line, "error", p.message) for p in problems)

    def _add_flow_problems(self, problems: Sequence[FlowProblem], path: Path) -> None:
        for file, line_number, message, kind in problems:
            # The finding names the file, and a sub-flow has a different relative name in each directory.
            message = message.replace(f" of {file.name} (", " (", 1) if file.name else message
            file_path = Path(os.path.normpath(file.path or path))
            self._findings[Finding(file_path, line_number, _SEVERITY_BY_KIND.get(kind, "error"), message)] = None


def _find_unchecked_action(lines: Sequence[FlowLine]) -> FlowLine | None:
    """Return the top-level line with the last action, unless an assertion or a read follows. Finally is ignored."""
    for line in reversed([line for line in lines if line.command.verb != "finally"]):
        verbs = [step.command.verb for step in walk_lines([line]) if step.command.verb not in _PASSIVE_VERBS]
        # A loop may return to its start page after its assertion.
        if {*(verbs if line.command.verb in BLOCK_VERBS else verbs[-1:])} & {*CHECK_VERBS, "read", "answer"}:
            return None
        if verbs:
            return line
    return None


def _load_path(path: Path, *, is_batch: bool) -> Suite:
    """Load a text file as one flow, unless one of its lines names a flow file."""
    if is_batch or path.is_dir() or path.suffix.lower() not in ("", *FLOW_SUFFIXES) or ".toml" in path.suffixes:
        return load_suite(path)
    try:
        flow = read_instruction(path, path.name)
    except UsageError as error:
        return Suite(problems=[Problem(path, None, str(error).partition(" To pass it as literal")[0])])
    if any(_list_task_lines(flow.text)):
        return load_suite(path)
    return Suite([TaskDefinition(flow.name, flow)])


def _list_task_lines(text: str) -> Iterator[str]:
    for line in map(str.strip, split_lines(text)):
        if line.lower() == "[[task]]" or (is_file_path(line) and parse_step_text(line).verb == "goal"):
            yield line
