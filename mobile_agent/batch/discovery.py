"""Finds the tests of a directory, and the set-up and tear-down flows that apply to each."""

import re
import unicodedata
from pathlib import Path

from mobile_agent.batch.definitions import Instruction, Problem, Suite, TaskDefinition, find_tags, read_instruction
from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.parser import COMMENT_PATTERN, split_lines

MAX_DEPTH = 32
_FLOW_SUFFIXES = (".txt", ".flow")
# A directory that contains one of these is a run, a batch run or a virtual environment. Its text files are no flows.
_GENERATED_DIRECTORY_MARKERS = {"run.json", "ledger.jsonl", "pyvenv.cfg"}
# Hidden files, an editor's lock files, documentation, and the copy that a repair writes next to its flow.
_IGNORED_NAME_PATTERN = re.compile(
    r"^(?:[.~]|readme\.|requirements\.txt$|node_modules$|__pycache__$|__macosx$)|\.repaired\b", re.IGNORECASE
)
# The repeated suffix is there because Notepad saves _setup.txt as _setup.txt.txt.
_SETUP_NAME_PATTERN = re.compile(r"_(?:set[-_ ]?up|前置)(?:\.txt|\.flow)+", re.IGNORECASE)
_TEARDOWN_NAME_PATTERN = re.compile(r"_(?:tear[-_ ]?down|后置)(?:\.txt|\.flow)+", re.IGNORECASE)


def discover_tests(directory: Path) -> Suite:
    """Return each flow below `directory` as a task, in an order that does not depend on the file system or the locale.

    A file or directory whose name starts with an underscore is shared by the tests, and is not a test itself.
    """
    suite = Suite()
    _scan_directory(suite, directory, directory, (), (), ancestors=())
    if not suite.tasks and not suite.problems:
        message = "this directory contains no tests. A test is a .txt or .flow file whose name does not start with _."
        suite.problems.append(Problem(directory, None, message))
    return suite


def _scan_directory(
    suite: Suite,
    root: Path,
    directory: Path,
    setup: tuple[Instruction, ...],
    teardown: tuple[Instruction, ...],
    ancestors: tuple[Path, ...],
) -> None:
    """Add the content of `directory` to `suite`. `setup` and `teardown` are those of its parent directories."""
    if (resolved_directory := directory.resolve()) in ancestors:
        return  # a symbolic link to a directory that is already being scanned
    if len(ancestors) > MAX_DEPTH:
        suite.problems.append(Problem(directory, None, f"it is nested more than {MAX_DEPTH} deep. Move its tests up."))
        return
    try:
        paths = sorted(directory.iterdir(), key=_get_sort_key)
    except OSError as error:
        suite.problems.append(Problem(directory, None, f"cannot read this directory: {error.strerror}."))
        return
    if any(path.name in _GENERATED_DIRECTORY_MARKERS for path in paths):
        return
    paths = [path for path in paths if not _IGNORED_NAME_PATTERN.search(path.name)]

    def read_hooks(name_pattern: re.Pattern[str]) -> list[Instruction]:
        flows = (_read_flow(suite, root, path) for path in paths if name_pattern.fullmatch(path.name))
        return [flow for flow in flows if flow]

    setup, teardown = (*setup, *read_hooks(_SETUP_NAME_PATTERN)), (*read_hooks(_TEARDOWN_NAME_PATTERN), *teardown)
    for path in paths:
        if path.is_dir():
            _scan_directory(suite, root, path, setup, teardown, (*ancestors, resolved_directory))
        elif path.suffix.lower() not in _FLOW_SUFFIXES:
            continue
        elif any(part.startswith("_") for part in path.relative_to(root).parts):
            suite.shared_paths.append(path)
        elif flow := _read_flow(suite, root, path):
            suite.tasks.append(TaskDefinition(flow.name, flow, find_tags(flow), setup, teardown))


def _read_flow(suite: Suite, root: Path, path: Path) -> Instruction | None:
    """Return the flow at `path`, or add a problem to `suite` and return None."""
    try:
        # macOS stores the name of a file in decomposed form.
        flow = read_instruction(path, unicodedata.normalize("NFC", path.relative_to(root).as_posix()))
    except UsageError as error:
        suite.problems.append(Problem(path, None, str(error)))
        return None
    if all(not line.strip() or COMMENT_PATTERN.match(line.strip()) for line in split_lines(flow.text)):
        suite.problems.append(Problem(path, 1, "the file has no steps. Write one, or remove the file."))
        return None
    return flow


def _get_sort_key(path: Path) -> tuple[list[str | int], str]:
    """Compare names without case or suffix, and their numbers by value, so that 2-cart precedes 10-pay."""
    parts = re.split(r"([0-9]+)", unicodedata.normalize("NFC", path.stem).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
