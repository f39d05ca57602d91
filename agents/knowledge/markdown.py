"""Splits loosely formatted Markdown into headings and statements.

A CommonMark parser would reject forms that knowledge files use, such as `#Title`, `•tip`, `1、tip` and one tip per line
without bullets, and it is several times slower on large files.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_HEADING = re.compile(r"([#＃]{1,6})\s*(.*?)[\s#]*$")
_LIST_NUMBER = r"[(（]?\d{1,5}(?:[.)] |[.)．] ?(?=\D)|[、）] ?)"
_BULLET = re.compile(rf"(?:[-*+–—] |[-－＊•·●▪◦] ?(?=\D)|{_LIST_NUMBER})(?:\[[ xX]\] )?")
_SEPARATOR_LINE = re.compile(r"[-=*_+|:\s]{3,}$")
_FIELD_PREFIX = re.compile(r"[^\s:：]{1,12}(?: \w+)?\s*[:：]")
_IGNORED_CONTENT = re.compile(r"<!--.*?-->|!\[[^\]\n]*\]\([^)\n]*\)|[\ufeff\u200b]", re.DOTALL)
_EMPHASIS = re.compile(r"\*\*(?=\S)([^*\n]+)\*\*|`([^`\n]+)`")
MIN_WRAPPED_LINE_BYTES = 70  # a shorter line is assumed to end intentionally


@dataclass
class Block:
    text: str
    heading_level: int = 0  # 0 for a statement
    indent: int | None = None  # None unless the block is a list item


def parse_blocks(source: str) -> Iterator[Block]:
    """Yield the blocks of `source`. A statement is a list item with its children, a table row or a wrapped line."""
    block: Block | None = None
    column_names: list[str] = []
    previous_line, is_in_code_fence, is_in_front_matter = "", False, False
    source = _EMPHASIS.sub(lambda match: match[1] or match[2], _IGNORED_CONTENT.sub("", source))
    for line_index, raw_line in enumerate(source.lstrip("\n").splitlines()):
        line = " ".join(raw_line.lstrip("> \t").split())
        indent, next_block = len(raw_line.expandtabs(4)) - len(raw_line.expandtabs(4).lstrip()), None
        if line.startswith(("```", "~~~")):
            is_in_code_fence = not is_in_code_fence
        elif not line:
            column_names = []
        elif is_in_code_fence and block and not block.heading_level:
            block.text += f" {line}"
        elif _SEPARATOR_LINE.match(line):
            if "|" in line and block:
                column_names, block = _split_cells(previous_line), None
            elif line_index == 0 or is_in_front_matter:
                is_in_front_matter = not is_in_front_matter
            elif block and block.text == previous_line and line[0] in "=-" and not _FIELD_PREFIX.match(previous_line):
                block.heading_level = 1 if line[0] == "=" else 2
        elif heading := _HEADING.match(line):
            next_block = Block(heading[2], len(heading[1]))
        elif column_names:
            next_block = Block(_format_table_row(column_names, _split_cells(line)))
        elif bullet := _BULLET.match(line):
            if block and block.indent is not None and indent > block.indent + 1:
                block.text += (" " if block.text.endswith(tuple(":：.。")) else "; ") + line[bullet.end() :]
            else:
                next_block = Block(line[bullet.end() :], indent=indent)
        elif block and not block.heading_level and _is_continuation(block, previous_line, line, indent):
            # Wrapped CJK text is joined without a space.
            block.text += line if min(previous_line[-1:], line[0]) >= "\u2e80" else f" {line}"
        else:
            next_block = Block(line)
        if next_block:
            if block and block.text:
                yield block
            block = next_block
        previous_line = line
    if block and block.text:
        yield block


def _is_continuation(block: Block, previous_line: str, line: str, indent: int) -> bool:
    """Return whether `line` continues `block`. Unlike in Markdown, adjacent lines may be separate statements."""
    if indent > (block.indent if block.indent is not None else 1):
        return block.indent is not None or previous_line.endswith((":", ">", "|")) or line[0].islower()
    if (
        not previous_line
        or previous_line.endswith(tuple(".!?。！？"))
        or _FIELD_PREFIX.match(line)
        or line.startswith("|")
    ):
        return False
    return (
        len(previous_line.encode()) >= MIN_WRAPPED_LINE_BYTES
        or previous_line.endswith(tuple(",，、"))
        or line[0].islower()
    )


def _split_cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip("|").split("|")]


def _format_table_row(column_names: list[str], cells: list[str]) -> str:
    if len(cells) == 2:
        return ": ".join(cells)
    return "; ".join(f"{column} = {cell}" for column, cell in zip(column_names, cells, strict=False) if cell)
