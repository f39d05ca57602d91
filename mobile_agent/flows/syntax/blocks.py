"""Arranges the flat lines of one file into blocks, by their indentation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mobile_agent.flows.syntax.commands import BLOCK_VERBS
from mobile_agent.flows.syntax.formatter import format_line
from mobile_agent.flows.syntax.parser import BLOCK_INDENTATION, FlowLine, FlowProblem

MAX_NESTING_DEPTH = 10
MAX_BRANCH_COUNT = 100
# Editors show a tab and a full-width space with different widths. Two indentations must compare equally in all of them.
_TAB_AND_WIDE_SPACE_WIDTHS = ((2, 1), (4, 2), (8, 4))


def nest_lines(lines: Sequence[FlowLine], problems: list[FlowProblem]) -> tuple[FlowLine, ...]:
    """Return the top-level lines, each header with its body, and append each error to `problems`."""
    return _BlockParser(lines, problems).parse_body(None, depth=0)


def format_blocks(lines: Iterable[FlowLine], use_chinese: bool = False, indentation: str = "") -> str:
    """Return the text that `parse_flow` and `nest_lines` convert back to the commands of `lines`."""
    texts = []
    for line in lines:
        texts.append(f"{indentation}{format_line(line.command, use_chinese)}\n")
        if line.command.verb in BLOCK_VERBS:
            texts.append(format_blocks(line.body, use_chinese, indentation + BLOCK_INDENTATION))
            texts.append(format_blocks(filter(None, [line.otherwise]), use_chinese, indentation))
    return "".join(texts)


class _BlockParser:
    def __init__(self, lines: Sequence[FlowLine], problems: list[FlowProblem]) -> None:
        self._lines = lines
        self._problems = problems
        self._index = 0

    def parse_body(self, header: FlowLine | None, depth: int) -> tuple[FlowLine, ...]:
        """Consume the lines under `header`. Outside a block, indentation has no meaning."""
        body: list[FlowLine] = []
        while self._index < len(self._lines):
            line = self._lines[self._index]
            if header and header.source_clauses and line.number != header.number:
                break  # a block on one line ends with that line
            if header and self._compare_indentation(line, header) <= 0:
                break
            if header and body and self._compare_indentation(line, body[0]):
                self._report(line, f"The indentation of {line} matches no block. Align it with line {body[0].number}.")
            if line.command.verb in ("otherwise", "otherwise_if"):
                self._report(
                    line, f"There is no If for {line}. Put it directly after an If block, aligned with the If."
                )
            if body and body[-1].command.verb == "finally":
                self._report(
                    line, f"The step on {line} follows the Finally block. Move it above Finally, or indent it."
                )
            if header and line.command.verb == "finally":
                self._report(line, f"The Finally on {line} is inside a block. Move it to the end of the file.")
            body.append(self._parse_branches(depth))
        return tuple(body)

    def _parse_branches(self, depth: int) -> FlowLine:
        """Consume one step or block, and the Otherwise blocks that belong to it."""
        branches = [self._parse_block(depth)]
        while branches[-1].command.verb in ("if", "otherwise_if") and self._index < len(self._lines):
            line = self._lines[self._index]
            if not line.command.verb.startswith("otherwise") or self._compare_indentation(line, branches[0]):
                break
            branches.append(self._parse_block(depth))
        if len(branches) > MAX_BRANCH_COUNT:
            self._report(branches[0], f"The If on {branches[0]} has more than {MAX_BRANCH_COUNT} branches. Split it.")
        *earlier_branches, line = branches[:MAX_BRANCH_COUNT]
        for branch in reversed(earlier_branches):
            line = replace(branch, otherwise=line)
        return line

    def _parse_block(self, depth: int) -> FlowLine:
        line = self._lines[self._index]
        self._index += 1
        if line.command.verb not in BLOCK_VERBS:
            return line
        if depth >= MAX_NESTING_DEPTH:
            self._report(
                line, f"The block on {line} is nested more than {MAX_NESTING_DEPTH} deep. Move it to a sub-flow."
            )
            while self._index < len(self._lines) and self._compare_indentation(self._lines[self._index], line) > 0:
                self._index += 1
            return line
        if not (body := self.parse_body(line, depth + 1)):
            self._report(line, f"The block on {line} has no steps. Indent the steps that belong to it, by four spaces.")
        return replace(line, body=body)

    def _compare_indentation(self, line: FlowLine, reference: FlowLine) -> int:
        """Return the sign of the indentation of `line` minus that of `reference`."""
        signs = []
        for tab_width, wide_space_width in _TAB_AND_WIDE_SPACE_WIDTHS:
            width, reference_width = (
                len(x.indentation.replace("\u3000", " " * wide_space_width).expandtabs(tab_width))
                for x in (line, reference)
            )
            signs.append((width > reference_width) - (width < reference_width))
        if len(set(signs)) > 1:
            self._report(
                line,
                f"The indentation of {line} is ambiguous, because it and line {reference.number} mix tabs, spaces or "
                "full-width spaces. Indent both with the same character.",
            )
        return signs[1]

    def _report(self, line: FlowLine, message: str) -> None:
        """Report only the first error of a line, because the others follow from it."""
        if not (self._problems and self._problems[-1][:2] == (line.file, line.number)):
            self._problems.append(line.create_problem(message))
