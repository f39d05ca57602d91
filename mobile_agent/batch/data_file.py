"""Reads a CSV file whose columns are variables. Every value stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mobile_agent.batch.definitions import Problem
from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.parser import INVISIBLE_CHARACTERS
from mobile_agent.text_files import read_text

MAX_FILE_BYTES = 20_000_000
_MAX_HEADER_ROW = 20
_MAX_LISTED_NAMES = 12
_DELIMITERS = ",;\t|"
# `read_text` rejects NUL, so this delimiter keeps the comma in an unquoted "1,5" of a file with one column.
_NO_DELIMITER = "\0"
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".et")
_SAVE_ADVICE = 'In a spreadsheet, choose Save As and the file type "CSV UTF-8".'
_SEPARATOR_LINE_PATTERN = re.compile(r'"?sep=([^\n"])"?[,;\t ]*\n', re.IGNORECASE)
# Exporters write ="007" so that a spreadsheet keeps the leading zeros.
_TEXT_FORMULA_PATTERN = re.compile(r'="([^"]*)"')
# A spreadsheet saves a number of 12 or more digits, such as a phone number, in this form, and discards its digits.
_ROUNDED_NUMBER_PATTERN = re.compile(r"\d(?:[.,]\d+)?E\+[1-9]\d")
_TOTAL_LABEL_PATTERN = re.compile(r"(?:(?:grand |sub-? ?)?totals?|sum|[合总小]计|总和)[:：]?", re.IGNORECASE)
_UNIT_PATTERN = re.compile(r"[$€£¥￥元%]|[(（\[]\D+[)）\]]")


class DataRow(NamedTuple):
    number: int  # as a spreadsheet shows it
    values: dict[str, str]  # by variable name, in the order of the columns


@dataclass
class DataTable:
    rows: list[DataRow] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class _Record(NamedTuple):
    number: int
    line: int  # differs from `number` after a quoted line break
    cells: list[str]


def read_data_table(path: Path, variable_names: Collection[str]) -> DataTable:
    """Return the rows of the CSV file at `path`, with the columns that are among `variable_names`, and its problems."""
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        return DataTable(problems=[Problem(path, None, f"a data file is not a {path.suffix} file. {_SAVE_ADVICE}")])
    try:
        text = read_text(path, MAX_FILE_BYTES).lstrip("\ufeff").removesuffix("\x1a")
    except UsageError as error:
        # The bytes of a code page, such as GBK or Windows-1252, do not identify it, so none is guessed.
        is_encoding_error = isinstance(error.__context__, UnicodeDecodeError)
        return DataTable(problems=[Problem(path, None, f"{error} {_SAVE_ADVICE}" if is_encoding_error else str(error))])
    return _TableParser(path, text, variable_names).parse_table()


class _TableParser:
    def __init__(self, path: Path, text: str, variable_names: Collection[str]) -> None:
        separator_line = _SEPARATOR_LINE_PATTERN.match(text)
        self._path = path
        self._text = text[separator_line.end() :] if separator_line else text
        self._delimiters = separator_line[1] if separator_line else _NO_DELIMITER + _DELIMITERS
        self._first_line = 2 if separator_line else 1
        self._line = self._first_line  # of the record that is being read
        self._variable_names = sorted(variable_names)
        self._table = DataTable()

    def parse_table(self) -> DataTable:
        if not (match := self._find_header()):
            self._report_missing_header()
            return self._table
        delimiter, header = match
        # Spaces around a value are data, unless the header shows that the author pads the cells.
        is_padded = all(cell != cell.strip() for cell in header.cells[1:]) and len(header.cells) > 1
        # Strict mode detects a quote that is not closed, but also rejects padding after a closing quote.
        is_strict = not is_padded or self._text.count('"') % 2 == 1
        records = self._read_records(delimiter, is_padded=is_padded, is_strict=is_strict)
        try:
            header = next(islice(records, header.number - 1, None))
            indexes_by_name = self._map_columns(header)
            for record in records:
                if any(map(str.strip, record.cells)) and record.cells != header.cells:
                    self._add_row(record, header, indexes_by_name)
        except csv.Error as error:
            self._add_problem(self._line, f'invalid CSV: {error}. Close each quote, and write " inside quotes as "".')
        if not (self._table.rows or self._table.problems):
            self._add_problem(header.line, "the header has no rows below it. Add one row for each run.")
        return self._table

    def _find_header(self) -> tuple[str, _Record] | None:
        """Return the delimiter and the first row that name the most variables. Rows above that one are a title."""
        best_count, best_match = 0, None
        for delimiter in self._delimiters:
            with suppress(csv.Error):  # `parse_table` reports it if this is the file's delimiter
                for record in islice(self._read_records(delimiter), _MAX_HEADER_ROW):
                    column_count = sum(bool(self._match_variables(cell)) for cell in record.cells)
                    is_earlier = best_match is not None and record.number < best_match[1].number
                    if column_count > best_count or (column_count == best_count and is_earlier):
                        best_count, best_match = column_count, (delimiter, record)
        return best_match

    def _read_records(self, delimiter: str, *, is_padded: bool = False, is_strict: bool = False) -> Iterator[_Record]:
        reader = csv.reader(io.StringIO(self._text), delimiter=delimiter, skipinitialspace=is_padded, strict=is_strict)
        self._line = self._first_line
        for number, cells in enumerate(reader, 1):
            yield _Record(number, self._line, [cell.strip() for cell in cells] if is_padded else cells)
            self._line = self._first_line + reader.line_num

    def _match_variables(self, cell: str) -> list[str]:
        """Return the variables that the header `cell` names. "First name" names both $first_name and $FirstName."""
        title = unicodedata.normalize("NFKC", cell).strip().strip(INVISIBLE_CHARACTERS + '"${} ')
        if not (normalized_title := _normalize_name(title)):
            return []
        names = [name for name in self._variable_names if _normalize_name(name) == normalized_title]
        # Chinese has no spaces, so the reference in 输入$用户名并发送 is found together with the words after it.
        is_prefix = not title[-1].isascii() and any(name.startswith(title) for name in self._variable_names)
        return names or ([title] if is_prefix else [])

    def _map_columns(self, header: _Record) -> dict[str, int]:
        indexes_by_name: dict[str, int] = {}
        for index, cell in enumerate(header.cells):
            for name in self._match_variables(cell):
                if (first_index := indexes_by_name.setdefault(name, index)) != index:
                    message = f"columns {first_index + 1} and {index + 1} both set ${name}. Rename or remove one."
                    self._add_problem(header.line, message)
        return indexes_by_name

    def _add_row(self, record: _Record, header: _Record, indexes_by_name: dict[str, int]) -> None:
        # The messages omit the values, which may be passwords.
        column_count = max(index + 1 for index, cell in enumerate(header.cells) if cell.strip())
        cell_count = max(index + 1 for index, cell in enumerate(record.cells) if cell.strip())
        if cell_count > column_count or len(record.cells) < column_count:
            message = (
                f"the header has {column_count} columns, but this row has "
                f"{cell_count if cell_count > column_count else len(record.cells)}. Give each column a name and a "
                "cell, and put a value that contains the delimiter in double quotes. If this is no data, remove it."
            )
            self._add_problem(record.line, message)
            return
        if kind := _get_annotation_kind(record, header, column_count):
            message = (
                f'this appears to be a row of {kind}. Remove it or, if it is data, write its first value as ="...".'
            )
            self._add_problem(record.line, message)
        values = {}
        for name, index in indexes_by_name.items():
            cell = record.cells[index]
            if _ROUNDED_NUMBER_PATTERN.fullmatch(cell):
                message = (
                    f"${name} is {cell}, a long number whose digits the spreadsheet has discarded. Format the column "
                    f'as Text and enter the number again. To use this very text, write ="{cell}".'
                )
                self._add_problem(record.line, message)
            values[name] = formula[1] if (formula := _TEXT_FORMULA_PATTERN.fullmatch(cell)) else cell
        self._table.rows.append(DataRow(record.number, values))

    def _report_missing_header(self) -> None:
        names = ", ".join(f"${name}" for name in self._variable_names[:_MAX_LISTED_NAMES])
        message = (
            f"no row names a variable of the selected tasks, which use {names}. Write the names in the first row."
            if names
            else "the selected tasks use no variable, so every row would run the same steps. Write a column as $NAME."
        )
        self._add_problem(self._first_line, message)

    def _add_problem(self, line: int, message: str) -> None:
        self._table.problems.append(Problem(self._path, line, message))


def _get_annotation_kind(record: _Record, header: _Record, column_count: int) -> str:
    """Return "totals" or "units" if `record` describes the other rows, and otherwise "". Such a row has empty cells."""
    cells = [cell.strip() for cell in record.cells if cell.strip()]
    if len(cells) < column_count and _TOTAL_LABEL_PATTERN.fullmatch(cells[0]):
        return "totals"
    is_below_header = record.number == header.number + 1
    return "units" if len(cells) < column_count and is_below_header and all(map(_UNIT_PATTERN.fullmatch, cells)) else ""


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
