"""The tasks of a suite as their files define them, and the problems in those files. No settings are applied yet."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.parser import INVISIBLE_CHARACTERS, split_lines, strip_instruction
from mobile_agent.text_files import count_leading_lines, parse_text_or_path, read_text

MAX_TASKS = 100_000
_MAX_REPORTED_PROBLEMS = 10
_TAG_COMMENT_PATTERN = re.compile(r"(?:#+|//)\s*(?:tags?|标签|標籤)\s*[:=](.*?)(?:\s#\s.*)?", re.IGNORECASE)
_TAG_PATTERN = re.compile(r"""[^\s,;、。@#\[\]"'“”‘’]+""")


@dataclass(frozen=True, slots=True)
class Problem:
    path: Path
    line: int | None  # 1-based; None if the problem concerns the whole file
    message: str

    def __str__(self) -> str:
        if self.line is not None:
            return f"{self.path}, line {self.line}: {self.message}"
        return self.message if str(self.path) in self.message else f"{self.path}: {self.message}"


@dataclass(frozen=True, slots=True)
class Instruction:
    """A flow or a sentence, and its location."""

    text: str  # without surrounding whitespace
    name: str  # the file name as it was written, or the text itself
    path: Path | None  # the file that contains `text`; None if it is a command-line argument
    first_line: int = 1  # the line of `path` on which `text` starts
    is_whole_file: bool = False


@dataclass(frozen=True, slots=True)
class TaskDefinition:
    name: str
    instruction: Instruction
    tags: frozenset[str] = frozenset()
    setup: tuple[Instruction, ...] = ()  # both are in the order of execution
    teardown: tuple[Instruction, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    expect: tuple[str, ...] = ()
    limits: Mapping[str, float] = field(default_factory=dict)


@dataclass
class Suite:
    """The content of a batch file or of a directory. `tasks` has the valid tasks, also if there are `problems`."""

    tasks: list[TaskDefinition] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    shared_paths: list[Path] = field(default_factory=list)  # the flow files of a directory that are not tasks
    problems: list[Problem] = field(default_factory=list)
    is_line_per_task: bool = False


def raise_problems(problems: Sequence[Problem]) -> None:
    """Raise one `UsageError` that lists `problems`, if there are any."""
    if problems:
        lines = [str(problem) for problem in problems[:_MAX_REPORTED_PROBLEMS]]
        omitted_count = len(problems) - len(lines)
        raise UsageError("\n".join(lines) + (f"\nThere are {omitted_count} more problems." if omitted_count else ""))


def load_instruction(value: str, path: Path | None = None, line: int = 1) -> Instruction:
    """Load `value`, which is text or a file name, and is written on `line` of `path`. Raise `UsageError` on failure."""
    source = parse_text_or_path(value.strip(), path.parent if path else Path())
    if isinstance(source, Path):
        return read_instruction(source, value.strip())
    return Instruction(strip_instruction(value), source, path, line + count_leading_lines(value))


def read_instruction(path: Path, name: str) -> Instruction:
    text = read_text(path)
    return Instruction(strip_instruction(text), name, path, 1 + count_leading_lines(text), is_whole_file=True)


def parse_tags(text: str) -> frozenset[str]:
    """Return the normalized tags in `text`, which separates them by commas or spaces."""
    return frozenset(_TAG_PATTERN.findall(unicodedata.normalize("NFKC", text).casefold()))


def parse_tag_comment(line: str) -> frozenset[str] | None:
    """Return the tags of a line such as `# tags: smoke, shop`, or None for any other line."""
    text = unicodedata.normalize("NFKC", line).strip().strip(INVISIBLE_CHARACTERS).strip()
    return parse_tags(match[1]) if (match := _TAG_COMMENT_PATTERN.fullmatch(text)) else None


def find_tags(instruction: Instruction) -> frozenset[str]:
    """Return the tags of every tag comment in `instruction`."""
    return frozenset(tag for line in split_lines(instruction.text) for tag in parse_tag_comment(line) or ())
