"""Loads a suite, and turns its definitions into the tasks of a batch: selected, with data rows, variables and keys."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mobile_agent.batch.data_file import DataRow, read_data_table
from mobile_agent.batch.definitions import (
    MAX_TASKS,
    Instruction,
    Suite,
    TaskDefinition,
    load_instruction,
    raise_problems,
)
from mobile_agent.batch.discovery import discover_tests
from mobile_agent.batch.ledger import HookPhase
from mobile_agent.batch.selection import Selection
from mobile_agent.batch.task_file import parse_batch_file
from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.parser import COMMENT_PATTERN, parse_flow, split_lines, strip_hints
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES, VARIABLE_PATTERN
from mobile_agent.flows.syntax.subflows import list_subflow_inputs
from mobile_agent.safety.secrets import Secrets
from mobile_agent.settings import Settings
from mobile_agent.variables import find_variable_names

_MAX_NAME_LENGTH = 200


@dataclass(frozen=True, slots=True)
class Hook:
    """A flow that runs before or after a task."""

    phase: HookPhase
    name: str  # redacted
    instruction: str
    path: Path | None = None  # as in `BatchTask`
    first_line: int = 1


@dataclass(frozen=True, slots=True)
class BatchTask:
    key: str  # a hash of the instruction, the expectations and the variables that they use; independent of `number`
    number: int  # the 1-based position in the batch
    name: str  # redacted
    instruction: str
    overrides: Mapping[str, Any]
    tags: frozenset[str] = frozenset()
    hooks: tuple[Hook, ...] = ()  # in the order of execution
    path: Path | None = None  # the file that contains `instruction`
    is_cancellable: bool = True
    first_line: int = 1  # the line of `path` on which `instruction` starts, if it is the whole file

    def apply_overrides(self, settings: Settings) -> Settings:
        """Return a copy of `settings` for this task."""
        # `save_flow` is cleared because every task would write to the same file.
        return settings.model_copy(update={**self.overrides, "save_flow": None})


@dataclass(frozen=True)
class SuiteOptions:
    selection: Selection = field(default_factory=Selection)
    setup: tuple[str, ...] = ()  # each is a file name or the text of a flow
    teardown: tuple[str, ...] = ()
    data_path: Path | None = None


def load_suite(path: Path) -> Suite:
    """Return the tasks of the batch file or directory at `path`, and every problem in it. This needs no device."""
    return discover_tests(path) if path.is_dir() else parse_batch_file(path)


def list_variable_names(definitions: Iterable[TaskDefinition]) -> set[str]:
    """Return the name of each variable that `definitions` refer to outside comments, and that a data row could set."""
    names = set()
    for definition in definitions:
        references = re.findall(VARIABLE_PATTERN, _join_steps(definition))
        names |= {reference.strip("${}") for reference in references} - _list_own_variables(definition)
    return names - BUILTIN_VARIABLES.keys()


def read_tasks(
    path: Path,
    settings: Settings,
    secrets: Secrets | None = None,
    options: SuiteOptions | None = None,
    show_notice: Callable[[str], None] = lambda _: None,
) -> list[BatchTask]:
    """Return the selected tasks of the suite at `path`, with `secrets` redacted from their names and hash inputs.

    A task's variables override a data row, which overrides `settings.variables` and then the file's [variables] table.
    """
    suite, secrets, options = load_suite(path), secrets or Secrets(), options or SuiteOptions()
    raise_problems(suite.problems)
    definitions = _apply_options(suite.tasks, options, settings.expect, is_directory=path.is_dir())
    options.selection.check_matches(definitions, show_notice)
    rows: list[DataRow] = []
    if options.data_path:
        _reject_single_flow(path, suite)
        selected_definitions = list(filter(options.selection.includes_task, definitions))
        rows = _read_rows(options.data_path, selected_definitions, settings.secrets)
    default_variables = strip_variable_names(suite.variables) | strip_variable_names(settings.variables)
    tasks: list[BatchTask] = []
    digest_counts = Counter[str]()
    for definition in filter(options.selection.includes_task, definitions):
        name, hooks = _format_name(definition.name, secrets.redact), _create_hooks(definition, secrets.redact)
        column_names = _find_used_columns(definition, rows)
        if len(tasks) + (len(rows) if column_names else 1) > MAX_TASKS:
            raise UsageError(f"{path} gives more than {MAX_TASKS:,} tasks. Select fewer tasks, or split the data file.")
        for row in rows if column_names else [None]:
            variables = default_variables | (row.values if row else {}) | strip_variable_names(definition.variables)
            digest = _hash_task(definition, variables, column_names, secrets.redact_literals)
            digest_counts[digest] += 1
            task = BatchTask(
                f"{digest}-{digest_counts[digest]}",
                len(tasks) + 1,
                f"{name} [row {row.number}]" if row else name,  # a value of the row could be a password
                definition.instruction.text,
                {"variables": variables, "expect": definition.expect, **definition.limits},
                definition.tags,
                hooks,
                definition.instruction.path,
                first_line=_get_first_line(definition.instruction),
            )
            tasks.append(task)
    return tasks


def _apply_options(
    definitions: Sequence[TaskDefinition], options: SuiteOptions, expected_texts: tuple[str, ...], *, is_directory: bool
) -> list[TaskDefinition]:
    """Return `definitions` with `expected_texts`, inside the flows of --setup and --teardown."""
    setup, teardown = _load_hook_option("--setup", options.setup), _load_hook_option("--teardown", options.teardown)
    hook_paths = {hook.path.resolve() for hook in (*setup, *teardown) if hook.path}

    def is_option_file(flow: Instruction) -> bool:
        return bool(hook_paths and flow.is_whole_file and flow.path and flow.path.resolve() in hook_paths)

    # A file of the directory that an option names is not a test, and does not run twice as a hook.
    return [
        replace(
            definition,
            expect=(*expected_texts, *definition.expect),
            setup=(*setup, *(flow for flow in definition.setup if not is_option_file(flow))),
            teardown=(*(flow for flow in definition.teardown if not is_option_file(flow)), *teardown),
        )
        for definition in definitions
        if not (is_directory and is_option_file(definition.instruction))
    ]


def _load_hook_option(option: str, values: Iterable[str]) -> list[Instruction]:
    flows = list(map(load_instruction, values))
    if not all(flow.text for flow in flows):
        raise UsageError(f"{option} has an empty instruction. Give a flow, or omit the option.")
    return flows


def _create_hooks(definition: TaskDefinition, redact: Callable[[str], str]) -> tuple[Hook, ...]:
    phases: dict[HookPhase, tuple[Instruction, ...]] = {"setup": definition.setup, "teardown": definition.teardown}
    return tuple(
        Hook(phase, _format_name(strip_hints(flow.name), redact), flow.text, flow.path, _get_first_line(flow))
        for phase, flows in phases.items()
        for flow in flows
    )


def _get_first_line(flow: Instruction) -> int:
    return flow.first_line if flow.is_whole_file else 1


def _reject_single_flow(path: Path, suite: Suite) -> None:
    """Raise `UsageError` if `path` may be one flow, whose steps would otherwise each run separately for every row."""
    if suite.is_line_per_task and sum(not task.instruction.is_whole_file for task in suite.tasks) > 1:
        raise UsageError(
            f"--data would run each line of {path} as a separate task. If the file is one flow, run: mobile-agent "
            f"batch {path.parent} --name {path.name} --data FILE. If each line is a task, write them in TOML."
        )


def _read_rows(path: Path, definitions: Sequence[TaskDefinition], secret_rules: Iterable[str]) -> list[DataRow]:
    secret_names = {rule.partition("@")[0] for rule in secret_rules}
    table = read_data_table(path, list_variable_names(definitions) - secret_names)
    raise_problems(table.problems)
    return table.rows


def _find_used_columns(definition: TaskDefinition, rows: Sequence[DataRow]) -> set[str]:
    if not rows:
        return set()
    return set(find_variable_names(_join_steps(definition), rows[0].values)) - _list_own_variables(definition)


def _list_own_variables(definition: TaskDefinition) -> set[str]:
    """Return the variables that `definition` sets itself, in its table or by reading a value."""
    names = set(strip_variable_names(definition.variables))
    for flow in (*definition.setup, definition.instruction, *definition.teardown):
        with suppress(UsageError):  # the run reports an invalid flow
            names |= {line.command.variable for line in parse_flow(flow.text, split_clauses=True).lines}
    return names


def _join_steps(definition: TaskDefinition) -> str:
    """Return all the text of `definition` in which a variable is expanded."""
    flows = (*definition.setup, definition.instruction, *definition.teardown)
    lines = (line for flow in flows for line in split_lines(flow.text) if not COMMENT_PATTERN.match(line.strip()))
    subflow_inputs = (list_subflow_inputs(flow.text, flow.path.parent if flow.path else Path()) for flow in flows)
    return "\n".join([*lines, *definition.expect, *(f"${{{name}}}" for names in subflow_inputs for name in names)])


def strip_variable_names(variables: Mapping[str, str]) -> dict[str, str]:
    return {name.removeprefix("$"): value for name, value in variables.items()}


def _format_name(text: str, redact: Callable[[str], str]) -> str:
    return " ".join(redact(text).split())[:_MAX_NAME_LENGTH]


def _hash_task(
    definition: TaskDefinition, variables: dict[str, str], column_names: Collection[str], redact: Callable[[str], str]
) -> str:
    """Return the digest in a task's key. Ledgers store it, so a change would make a resumed batch repeat its tasks.

    Hooks and tags given outside the instruction are omitted: correcting a set-up must not rerun the successful tasks.
    """
    instruction, expected_texts = definition.instruction.text, definition.expect
    used_names = [*find_variable_names("\n".join([instruction, *expected_texts]), variables), *column_names]
    content = [strip_hints(instruction), expected_texts, {name: variables[name] for name in used_names}]
    serialized_content = json.dumps(content, sort_keys=True, ensure_ascii=False)
    return hashlib.sha256(redact(serialized_content).encode(errors="replace")).hexdigest()[:16]
