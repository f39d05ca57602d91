"""Parses a batch file, which is either plain text with one task per line or TOML."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mobile_agent.batch.definitions import (
    MAX_TASKS,
    Instruction,
    Problem,
    Suite,
    TaskDefinition,
    find_tags,
    load_instruction,
    parse_tag_comment,
    parse_tags,
)
from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.parser import (
    COMMENT_PATTERN,
    INVISIBLE_CHARACTERS,
    LIST_MARKER_PATTERN,
    split_lines,
    strip_hints,
)
from mobile_agent.settings import VerbatimText
from mobile_agent.text_files import read_text

MAX_FILE_BYTES = 20_000_000
_UNSUPPORTED_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml", ".xml", ".rtf", ".html", ".py")
_TOML_TASK_HEADER = re.compile(r"^[ \t]*\[\[?\s*tasks?\s*\]", re.MULTILINE | re.IGNORECASE)
_TOML_KEY_PATTERN = re.compile(r"""\s*(?:\[+\s*["']?([\w$-]+)|["']?([\w$-]+)["']?\s*[=.])""")
_LIMIT_KEYS = {"max_steps", "max_seconds", "max_tokens"}

_TextList = Annotated[list[VerbatimText], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class _CommonKeys(BaseModel):
    model_config = ConfigDict(extra="forbid")
    variables: dict[str, VerbatimText] = {}
    tags: _TextList = []
    setup: _TextList = []
    teardown: _TextList = []


class _TaskTable(_CommonKeys):
    instruction: str
    name: VerbatimText = ""
    expect: _TextList = []
    max_steps: int | None = Field(None, gt=0)
    max_seconds: float | None = Field(None, gt=0)
    max_tokens: int | None = Field(None, gt=0)


def parse_batch_file(path: Path) -> Suite:
    """Return the tasks and the problems of the batch file at `path`."""
    try:
        if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
            data_hint = " Pass rows of data with --data." if path.suffix.lower() in (".csv", ".tsv") else ""
            raise UsageError(
                f"a batch file is not a {path.suffix} file. Write one task per line in a .txt file, or use TOML."
                + data_hint
            )
        text = read_text(path, MAX_FILE_BYTES)
    except UsageError as error:
        return Suite(problems=[Problem(path, None, str(error))])
    # Notepad saves batch.toml as batch.toml.txt.
    is_toml = ".toml" in map(str.lower, path.suffixes) or _TOML_TASK_HEADER.search(text)
    suite = _TomlParser(path, text).parse_suite() if is_toml else _parse_lines(path, text)
    if not (suite.tasks or suite.problems):
        message = "the file contains no tasks. Write one task per line, or one [[task]] table per task in TOML."
        suite.problems.append(Problem(path, None, message))
    if len(suite.tasks) > MAX_TASKS:
        suite.problems.append(
            Problem(path, None, f"it has more than {MAX_TASKS:,} tasks. Split it into several files.")
        )
    return suite


def _parse_lines(path: Path, text: str) -> Suite:
    suite, is_in_list, tags = Suite(is_line_per_task=True), False, frozenset[str]()
    for line_number, raw_line in enumerate(split_lines(text), 1):
        line = raw_line.strip().strip(INVISIBLE_CHARACTERS).strip()
        if not line or COMMENT_PATTERN.match(line):
            tags = tags if (comment_tags := parse_tag_comment(line)) is None else comment_tags
            continue
        list_marker = LIST_MARKER_PATTERN.match(line)
        if line.endswith((":", "：")) or (is_in_list and not list_marker):
            message = (
                "this appears to be a heading or part of a task, but each line is run as a complete task. "
                "Start a heading with #. Write a multi-line task in TOML, or in a separate file."
            )
            suite.problems.append(Problem(path, line_number, message))
            continue
        is_in_list = bool(list_marker)
        value = line[list_marker.end() if list_marker else 0 :]
        if value and (instruction := _load_value(suite, value, path, line_number, "the task")):
            suite.tasks.append(TaskDefinition(strip_hints(value), instruction, tags | find_tags(instruction)))
    return suite


def _load_value(suite: Suite, value: str, path: Path, line: int, subject: str) -> Instruction | None:
    """Return the instruction that `value` is or names, or add a problem to `suite` and return None."""
    try:
        instruction = load_instruction(value, path, line)
        if not instruction.text:
            raise UsageError(f"{subject} has an empty instruction. Write one, or remove it.")
    except UsageError as error:
        suite.problems.append(Problem(path, line, str(error)))
        return None
    return instruction


class _TomlParser:
    """Task number 0 denotes the top level of the file."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._text = text
        self._suite = Suite()
        self._source_lines = text.split("\n")
        # tomllib returns no positions, so the line of each key is found separately.
        self._key_lines: dict[tuple[int, str], int] = {}
        task_number = 0
        for line_number, line in enumerate(self._source_lines, 1):
            task_number += bool(_TOML_TASK_HEADER.match(line))
            if match := _TOML_KEY_PATTERN.match(line):
                key = match[1] or match[2]
                self._key_lines.setdefault((task_number, key), line_number)
                if match[1]:  # a table header may follow a task, and still belong to the top level
                    self._key_lines.setdefault((0, key), line_number)

    def parse_suite(self) -> Suite:
        try:
            values = tomllib.loads(self._text)
        except tomllib.TOMLDecodeError as error:
            message = (
                f"this is not valid TOML: {error.msg} (column {error.colno}). Start each task with [[task]], "
                "use ASCII quotes and punctuation, and write a backslash twice inside double quotes."
            )
            return Suite(problems=[Problem(self._path, error.lineno, message)])
        if not isinstance(task_values := values.pop("task", []), list):
            self._add_problem(0, "task", "task is invalid: start each task with [[task]], in double brackets.")
            task_values = []
        common = self._validate_table(_CommonKeys, values, 0) or _CommonKeys()
        self._suite.variables = common.variables
        setup, teardown = (self._load_values(0, key, getattr(common, key)) for key in ("setup", "teardown"))
        for task_number, value in enumerate(task_values, 1):
            if table := self._validate_table(_TaskTable, value, task_number):
                self._add_task(task_number, table, common.tags, setup, teardown)
        return self._suite

    def _add_task(
        self,
        task_number: int,
        table: _TaskTable,
        tags: list[str],
        setup: tuple[Instruction, ...],
        teardown: tuple[Instruction, ...],
    ) -> None:
        setup += self._load_values(task_number, "setup", table.setup)
        teardown = self._load_values(task_number, "teardown", table.teardown) + teardown
        for instruction in self._load_values(task_number, "instruction", [table.instruction]):
            definition = TaskDefinition(
                table.name or strip_hints(table.instruction),
                instruction,
                parse_tags(",".join([*tags, *table.tags])) | find_tags(instruction),
                setup,
                teardown,
                table.variables,
                tuple(table.expect),
                table.model_dump(include=_LIMIT_KEYS, exclude_none=True),
            )
            self._suite.tasks.append(definition)

    def _load_values(self, task_number: int, key: str, values: list[str]) -> tuple[Instruction, ...]:
        line = self._find_line(task_number, key)
        # TOML drops a line break that directly follows the opening quotes.
        line += bool(re.fullmatch(r"""[^=]*=\s*(?:"{3}|'{3})""", self._source_lines[line - 1]))
        subject = f"task {task_number}" if key == "instruction" else key
        instructions = (_load_value(self._suite, value, self._path, line, subject) for value in values)
        return tuple(instruction for instruction in instructions if instruction)

    def _validate_table[T: BaseModel](self, model: type[T], values: Any, task_number: int) -> T | None:
        try:
            return model.model_validate(values)
        except ValidationError as error:
            errors = error.errors()
        # A misspelled key causes both an unknown-key and a missing-key error. The first is more informative.
        has_unknown_key = any(details["type"] == "extra_forbidden" for details in errors)
        for details in errors:
            if not (has_unknown_key and details["type"] == "missing"):
                self._add_validation_problem(task_number, details)
        return None

    def _add_validation_problem(self, task_number: int, details: Mapping[str, Any]) -> None:
        keys = [str(part + 1 if isinstance(part, int) else part) for part in details["loc"]]
        reason = details["msg"].removeprefix("Value error, ")
        if details["type"] == "extra_forbidden":
            valid_keys = (
                ", ".join(_TaskTable.model_fields) if task_number else "tags, setup, teardown, [variables] and [[task]]"
            )
            reason = f"that key is unknown. Use {valid_keys}; other settings belong in the --config file"
        location = " ".join([f"task {task_number}", *keys] if task_number else keys)
        key = next((key for key in reversed(keys) if (task_number, key) in self._key_lines), "task")
        self._add_problem(task_number, key, f"{location} is invalid: {reason}.")

    def _add_problem(self, task_number: int, key: str, message: str) -> None:
        self._suite.problems.append(Problem(self._path, self._find_line(task_number, key), message))

    def _find_line(self, task_number: int, key: str) -> int:
        """Return the line of `key`, or else that of the task's header."""
        return self._key_lines.get((task_number, key)) or self._key_lines.get((task_number, "task"), 1)
