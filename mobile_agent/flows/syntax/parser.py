"""Parsing of an instruction into a `Flow`: list markers, comments, hints, a title and multi-line goals.

The lines are returned as a flat sequence. `blocks.nest_lines` arranges them by their indentation.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError

from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.commands import BLOCK_VERBS, Command
from mobile_agent.flows.syntax.control_lines import is_block_header, is_condition, is_control_line
from mobile_agent.flows.syntax.grammar import has_assertion_keyword, has_leading_verb, parse_command
from mobile_agent.flows.syntax.headers import parse_header
from mobile_agent.flows.syntax.hints import HINTS_VERSION, Hints
from mobile_agent.flows.syntax.quoting import (
    QUOTED_TEXT_PATTERN,
    VARIABLE_PATTERN,
    find_unpaired_quote,
    normalize_quote_pairs,
)

MAX_STEPS = 5000
MAX_LINE_LENGTH = 25_000
_MAX_UNQUOTED_LENGTH = 500
_MAX_HEADER_LENGTH = 5000  # a header may have a long list
_MAX_GOAL_LINES = 200
_MAX_DISPLAY_LENGTH = 120
_NUMERAL = r"(?:\d{1,4}|[一二三四五六七八九十]{1,3})"
LIST_MARKER_PATTERN = re.compile(
    rf"(?:(?:step ?\d+|步骤 ?{_NUMERAL}|第 ?{_NUMERAL} ?步)\s*[.:：．、,，)）-]?|[(（]{_NUMERAL}[)）]|[①-⑳]"
    rf"|{_NUMERAL}\s?(?:[.．:：](?!\d)|[。、)）\t])|[-*+–—－＊](?:\s+\[[ xX]\])?\s|[-－](?=[^\W\d])|[•·●▪◦・])\s*",
    re.IGNORECASE,
)
COMMENT_PATTERN = re.compile(r"[#＃]|//|```|[-=_*]{3,}$")
INVISIBLE_CHARACTERS = "\ufeff\u200b\u200e\u200f\u2060"
# Saved hints start with the key "of", also if they are truncated. Edited ones are a JSON object that ends the line.
_HINTS_JSON = r'\{\s*"of".*|\{\s*(?:".*)?\}\s*$'
# These two patterns also match quoted text, so that a `#` or a comma inside quotes is skipped.
_TRAILING_COMMENT_PATTERN = re.compile(
    rf"{QUOTED_TEXT_PATTERN}|\s[#＃](?:v(?P<version>\d{{1,4}})\s+(?P<hints>{_HINTS_JSON})|(?P<comment>\s.*))"
)
_CLAUSE_SEPARATOR_PATTERN = re.compile(
    rf"{QUOTED_TEXT_PATTERN}|\d[%％][,，] ?[\d.]+[%％]"
    r"|(?P<separator>(?<!\d),|,(?!\d{3})|[，;；。]|→|->|(?<!\d)\.\s|\s(?=\d+[.、)]\s?[^\d\s])"
    r"|\s(?=and (?:then|assert|verify|expect|check that) )|(?=并且?(?:断言|验证|检查)))"
)
_ENTER_SUFFIX_PATTERN = re.compile(
    r"(?: (?:and then|and|then) (?P<english>(?:press|hit) (?:the )?(?:enter|return)(?: key)?)"
    r"|(?:并且?|然后|后)(?P<chinese>回车|按下?回车键?))[.。]?$",
    re.IGNORECASE,
)
_HEADING_PATTERN = re.compile(
    r"(?:(?:(?:test )?steps|instructions|(?:please )?(?:do|follow) (?:the following|these)(?: steps)?"
    r"|(?:操作|测试)?(?:步骤|流程)(?:如下)?|请?(?:执行|按照?)以下步骤(?:操作|执行)?)\s*[:：]?"
    r"|(?:title|name|scenario|test(?: case)?|flow|标题|名称|场景|测试|(?:测试)?用例)\s*\d*\s*[:：].*)",
    re.IGNORECASE,
)
_COLONS = (":", "：")
_INLINE_SEPARATOR_PATTERN = re.compile(
    rf"{QUOTED_TEXT_PATTERN}|(?P<separator>[,，:：]\s*(?:then |[就则]|那么)?| then |[就则])"
)
_MAX_INLINE_SEPARATORS = 20
BLOCK_INDENTATION = "    "

# "model", "action" and "variable" mean that the step needs a model, a custom action or a variable that the run lacks.
type ProblemKind = Literal["error", "model", "action", "variable", "notice"]


class FlowFile(NamedTuple):
    """The file that contains a line. The instruction itself has an empty name, and a path only if it is in a file."""

    name: str = ""  # of a sub-flow, relative to the directory of the instruction
    path: Path | None = None


class FlowProblem(NamedTuple):
    file: FlowFile
    line_number: int
    message: str
    kind: ProblemKind = "error"


@dataclass(frozen=True)
class FlowLine:
    """A step and its position in the instruction."""

    number: int  # 1-based line number
    text: str  # without the list marker and the trailing comment
    command: Command
    marker: str = ""
    last_line_number: int = 0  # greater than `number` for a multi-line goal
    indentation: str = ""
    source_clauses: tuple[str, ...] = ()  # all steps of the source line, with their indentation, if it has several
    clause_index: int = 0  # the index of this step in `source_clauses`
    file: FlowFile = FlowFile()  # noqa: RUF009 - it is immutable
    # The lines under a header, or the lines of the file that a Run step names.
    body: tuple[FlowLine, ...] = field(default=(), compare=False)
    otherwise: FlowLine | None = field(default=None, compare=False)  # the next branch of an If
    secret_aliases: tuple[tuple[str, str], ...] = ()  # each parameter of this sub-flow that is a secret, and its name

    def __str__(self) -> str:
        text = self.text if len(self.text) <= _MAX_DISPLAY_LENGTH else self.text[:_MAX_DISPLAY_LENGTH] + "…"
        return f"line {self.number}{f' of {self.file.name}' if self.file.name else ''} ({text})"

    def create_problem(self, message: str) -> FlowProblem:
        return FlowProblem(self.file, self.number, message)


@dataclass(frozen=True)
class Flow:
    title: str
    lines: tuple[FlowLine, ...]
    may_start_with_title: bool = False  # the first of `lines` is formatted like a title, but could be a goal
    notices: tuple[str, ...] = ()  # about steps that run, but perhaps not as their author expects


def walk_lines(lines: Iterable[FlowLine]) -> Iterator[FlowLine]:
    """Yield `lines` and every line nested in them, in source order."""
    for line in lines:
        branch: FlowLine | None = line
        while branch:
            yield branch
            yield from walk_lines(branch.body)
            branch = branch.otherwise


def parse_flow(
    instruction: str,
    *,
    split_clauses: bool,
    file: FlowFile = FlowFile(),  # noqa: B008 - it is immutable
    first_line_number: int = 1,
    problems: list[FlowProblem] | None = None,
) -> Flow:
    """Parse `instruction`. With `split_clauses`, a line whose clauses all start with a verb becomes several steps.

    Such a line is always split if one of its clauses is an assertion, which must not become part of a goal.
    An error is appended to `problems` if that is given, and raised as `UsageError` otherwise.
    """

    def report_error(number: int, message: str) -> None:
        if problems is None:
            raise UsageError(message)
        problems.append(FlowProblem(file, number, f"{file.name}: {message}" if file.name else message))

    lines: list[FlowLine] = []
    for number, source_line in enumerate(split_lines(instruction), first_line_number):
        text = source_line.strip().strip(INVISIBLE_CHARACTERS).strip()
        if not text or COMMENT_PATTERN.match(text):
            continue
        visible_line = source_line.lstrip(INVISIBLE_CHARACTERS)
        indentation = visible_line[: len(visible_line) - len(visible_line.lstrip())]
        try:
            line = replace(_parse_line(number, text), indentation=indentation, file=file)
        except UsageError as error:
            report_error(number, str(error))
            line = replace(_parse_line(number, strip_hints(text)), indentation=indentation, file=file)
        if lines and _is_continuation(lines[-1], line, is_indented=source_line[0].isspace(), is_second=len(lines) == 1):
            goal_text = f"{lines[-1].text}\n{line.text}"
            lines[-1] = replace(lines[-1], text=goal_text, command=Command("goal", goal_text), last_line_number=number)
        elif line.text:
            lines.append(line)
        if len(lines) > MAX_STEPS:
            report_error(number, f"The instruction has more than {MAX_STEPS} steps. Split it into several flows.")
            break
    title = lines.pop(0).text if _has_title(lines) else ""
    may_start_with_title = not title and _is_formatted_like_title(lines)
    steps: list[FlowLine] = []
    has_if = False
    for line in lines:
        parts = _split_inline_block(line, requires_quotes=not split_clauses, accepts_otherwise=has_if)
        clauses = parts or _split_clauses(line, requires_assertion=not split_clauses, is_only_line=len(lines) == 1)
        is_single_task = not (split_clauses or file.name) and len(lines) == len(clauses) == 1
        steps += clauses if is_single_task else _expand_enter_suffixes(clauses)
        has_if |= (parts or [line])[0].command.verb == "if"
    return Flow(title, tuple(steps), may_start_with_title and steps[0].command.verb not in BLOCK_VERBS)


def parse_step_text(text: str) -> Command:
    """Parse the text of one step. Long unquoted text is a goal, and is not matched against the grammar."""
    masked_text = re.sub(QUOTED_TEXT_PATTERN, "x", text)
    if len(masked_text) <= _MAX_HEADER_LENGTH and (header := parse_header(text)):
        return header
    return parse_command(text) if len(masked_text) <= _MAX_UNQUOTED_LENGTH else Command("goal", text)


def split_lines(instruction: str) -> list[str]:
    """Split `instruction` at CR, LF and CRLF only, unlike `str.splitlines`."""
    return re.split(r"\r\n|[\r\n]", instruction)


def strip_instruction(text: str) -> str:
    """Return `text` without surrounding whitespace. An indented first header stays aligned with the other lines."""
    first_line = next((line for line in split_lines(text) if line.strip()), "")
    lines = parse_flow(first_line, split_clauses=True, problems=[]).lines if first_line[:1].isspace() else ()
    return (textwrap.dedent(text) if lines and lines[0].command.verb in BLOCK_VERBS else text).strip()


def strip_hints(instruction: str) -> str:
    """Return `instruction` without its `#v1` hints, for use in prompts and headings."""
    source_lines = []
    for source_line in split_lines(instruction):
        comment = _find_trailing_comment(source_line)
        source_lines.append(source_line[: comment.start()].rstrip() if comment and comment["version"] else source_line)
    return "\n".join(source_lines)


def _find_trailing_comment(text: str) -> re.Match[str] | None:
    matches = _TRAILING_COMMENT_PATTERN.finditer(text[:MAX_LINE_LENGTH])
    return next((match for match in matches if match["version"] or match["comment"]), None)


def _parse_line(number: int, text: str) -> FlowLine:
    marker = match[0] if (match := LIST_MARKER_PATTERN.match(text)) else ""
    text = text[len(marker) :]
    if len(text) > MAX_LINE_LENGTH:
        return FlowLine(number, text, Command("goal", text), marker, number)
    comment = _find_trailing_comment(text)
    text = text[: comment.start()].rstrip() if comment else text
    text, command = _parse_with_paired_quotes(text)
    if comment and comment["version"]:
        hints = _parse_hints(number, int(comment["version"]), comment["hints"], command.hinted_target)
        command = replace(command, hints=hints)
    return FlowLine(number, text, command, marker, number)


def _parse_with_paired_quotes(text: str) -> tuple[str, Command]:
    """Return `text` and its command. Mismatched quotes are paired only if `text` is invalid or a goal as written."""
    command, has_unpaired_quote = parse_step_text(text), bool(find_unpaired_quote(text))
    if has_unpaired_quote or (command.verb == "goal" and not command.is_quoted):
        paired_text = normalize_quote_pairs(text)
        if paired_text != text and not find_unpaired_quote(paired_text):
            paired_command = parse_step_text(paired_text)
            if has_unpaired_quote or paired_command.verb != "goal":
                return paired_text, paired_command
    return text, command


def _parse_hints(line_number: int, version: int, json_text: str, subject: str) -> Hints | None:
    """Return the hints in `json_text`, or None if their checksum does not match `subject`."""
    if version > HINTS_VERSION:
        raise UsageError(
            f"Line {line_number} was saved by a newer Mobile Agent (#v{version}). Upgrade to run this flow."
        )
    try:
        hints = Hints.model_validate_json(json_text)
    except ValidationError:
        raise UsageError(
            f"On line {line_number}, the hints after #v{version} are invalid. Delete them, or save the flow again."
        ) from None
    return hints if hints == hints.with_checksum(subject) else None


def _is_continuation(previous: FlowLine, line: FlowLine, *, is_indented: bool, is_second: bool) -> bool:
    """Return whether `line` continues the goal `previous`: inside open quotes, after a colon, or by indentation.

    `is_second` means that `previous` is the first line, where a trailing colon may mark a title instead.
    """
    if previous.command.verb != "goal" or is_block_header(previous.text):
        return False
    if len(previous.text) > MAX_LINE_LENGTH or line.number - previous.number > _MAX_GOAL_LINES:
        return False
    if re.search(r'(?<!\d)["“「]', re.sub(QUOTED_TEXT_PATTERN, "", previous.text)):
        return True
    if len(line.indentation) < len(previous.indentation) or line.command.verb in BLOCK_VERBS:
        return False
    follows_colon = previous.text.partition("\n")[0].endswith(_COLONS) and (bool(previous.marker) or not is_second)
    is_wrapped = is_indented and bool(previous.marker) and line.command.verb == "goal"
    return not line.marker and (follows_colon or is_wrapped)


def _has_title(lines: list[FlowLine]) -> bool:
    """Return whether the first of `lines` cannot be a step: it is a heading, or unmarked above a marked list."""
    if not _can_start_with_title(lines) or is_control_line(lines[0].text) or is_condition(lines[0].text):
        return False
    return bool(lines[1].marker or _HEADING_PATTERN.fullmatch(lines[0].text))


def _is_formatted_like_title(lines: list[FlowLine]) -> bool:
    """Return whether a list marker, a colon or a blank line sets the first of `lines` apart from the steps."""
    if not _can_start_with_title(lines):
        return False
    first_line, *body = lines
    is_single_spaced = len(body) == 1 or body[1].number == body[0].last_line_number + 1
    is_separated = body[0].number > first_line.last_line_number + 1 and is_single_spaced
    has_only_plain_steps = all(line.command.verb != "goal" for line in body)
    return bool(body[0].marker) or (has_only_plain_steps and (is_separated or first_line.text.endswith(_COLONS)))


def _can_start_with_title(lines: list[FlowLine]) -> bool:
    """Return whether the first of `lines` is a single unmarked line that is not explicitly a step."""
    if len(lines) < 2 or lines[0].marker:
        return False
    text, command = lines[0].text, lines[0].command
    if "\n" in text or command.is_quoted or command.variable or has_assertion_keyword(text):
        return False
    if _split_enter_suffix(lines[0]):
        return False
    # "Verify login works" is a common name for a test.
    is_test_name = command.is_tentative and bool(lines[1].marker) and not (command.state or command.literal_text)
    return command.verb == "goal" or is_test_name or (text.endswith(_COLONS) and command.is_description)


def _split_clauses(line: FlowLine, *, requires_assertion: bool, is_only_line: bool = False) -> list[FlowLine]:
    """Return one step per clause of `line`, or `[line]` unless every clause starts with a verb."""
    if len(line.text) > MAX_LINE_LENGTH or line.command.hints or line.command.verb in BLOCK_VERBS:
        return [line]
    separator_spans = [match.span() for match in _CLAUSE_SEPARATOR_PATTERN.finditer(line.text) if match.lastgroup]
    starts = [0, *(end for _, end in separator_spans)]
    if not separator_spans:
        return [line]
    ends = [*(start for start, _ in separator_spans), None]
    clause_texts = (line.text[start:end].strip() for start, end in zip(starts, ends, strict=True))
    clauses = [clause for text in clause_texts if (clause := _parse_line(line.number, text)).text]
    texts = tuple(clause.text for clause in clauses)
    commands = [clause.command for clause in clauses]
    # "Open Settings and check that Wi-Fi is on" is a task if it is the whole instruction.
    has_assertion = any(
        c.verb in ("assert", "compare", "check") and not (c.is_tentative and is_only_line) for c in commands
    )
    if len(clauses) < 2 or (requires_assertion and not has_assertion) or not all(map(has_leading_verb, texts)):
        return [line]
    if any(command.verb in BLOCK_VERBS for command in commands):
        return [line]
    return _link_clauses([replace(clause, indentation=line.indentation, file=line.file) for clause in clauses])


def _split_enter_suffix(line: FlowLine) -> list[FlowLine]:
    """Return the two steps of `Type "hi" and press Enter`, or [] for any other line."""
    if line.command.hints or "\n" in line.text or not (suffix := _ENTER_SUFFIX_PATTERN.search(line.text)):
        return []
    text = line.text[: suffix.start()].rstrip(" ,，")
    command = parse_step_text(text)
    has_other_clause = not command.is_quoted and re.search(r"[,;]|\b(?:and|then)\b|然后|并", command.subject)
    if command.verb != "type" or command.is_optional or has_other_clause:
        return []
    key_text = suffix["english"] or suffix["chinese"]
    return [replace(line, text=text, command=command), replace(line, text=key_text, command=parse_step_text(key_text))]


def _expand_enter_suffixes(clauses: list[FlowLine]) -> list[FlowLine]:
    """Return `clauses`, which are the steps of one source line, with each "and press Enter" as a separate step."""
    steps = [step for clause in clauses for step in _split_enter_suffix(clause) or [clause]]
    return _link_clauses(steps) if len(steps) > len(clauses) else clauses


def _link_clauses(clauses: list[FlowLine]) -> list[FlowLine]:
    texts = tuple(clause.indentation + clause.text for clause in clauses)
    return [replace(clause, source_clauses=texts, clause_index=index) for index, clause in enumerate(clauses)]


def _split_inline_block(line: FlowLine, *, requires_quotes: bool, accepts_otherwise: bool) -> list[FlowLine]:
    """Return the header and the steps of a line such as `If "Ad" appears, tap Close`, or [] for any other line.

    With `requires_quotes`, an unquoted condition is left to the agents, because it may be a description.
    """
    is_unparsed = line.command.verb == "goal" and not line.command.is_quoted
    if not is_unparsed or "\n" in line.text or len(line.text) > MAX_LINE_LENGTH:
        return []
    separators = [match for match in _INLINE_SEPARATOR_PATTERN.finditer(line.text) if match["separator"]]
    for separator in separators[:_MAX_INLINE_SEPARATORS]:
        header_text, step_text = line.text[: separator.start()] + ":", line.text[separator.end() :].strip()
        header = parse_step_text(header_text)
        if header.verb not in BLOCK_VERBS or (header.verb.startswith("otherwise") and not accepts_otherwise):
            continue
        if header.verb == "finally" and not separator["separator"].startswith(_COLONS):
            continue  # "Finally, ..." introduces an ordinary last step
        if condition := header.condition:
            is_exact = condition.is_quoted or re.search(VARIABLE_PATTERN, condition.subject)
            if not is_exact and (requires_quotes or condition.has_descriptive_subject):
                continue
        indentation = line.indentation + BLOCK_INDENTATION
        step = replace(line, text=step_text, command=parse_step_text(step_text), marker="", indentation=indentation)
        steps = _expand_enter_suffixes(_split_clauses(step, requires_assertion=False))
        if all(s.command.verb not in ("goal", *BLOCK_VERBS) and not s.command.is_description for s in steps):
            return _link_clauses([replace(line, text=header_text, command=header), *steps])
    return []
