"""Reads user-supplied text files, and distinguishes a file path from literal text."""

import os
import re
from pathlib import Path

from mobile_agent.errors import UsageError

MAX_FILE_BYTES = 1_000_000
# Matches a path without spaces, or one that starts with a root, "." or "~". It does not match instructions such as
# "Open notes.txt" and 打开notes.txt.
_FILE_PATH_PATTERN = re.compile(
    r"(?!打开|查看|删除|找到)(?:(?:[.~]*|[a-z]:)[/\\].*|[\w~.:/\\-]+)\.(?:txt|md|flow)", re.IGNORECASE
)


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Return the UTF-8 content of `path` without a BOM. Raise UsageError if it is unreadable or exceeds `max_bytes`."""
    try:
        if path.stat().st_size > max_bytes:
            raise UsageError(f"{path} is larger than the limit of {max_bytes / 1e6:g} MB. Split or shorten it.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except FileNotFoundError:
        hint = " To pass it as literal text, end it with a period." if is_file_path(str(path)) else ""
        raise UsageError(f"There is no file {path}.{hint}") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise UsageError(f"{path} contains NUL bytes, so it is not UTF-8 text. Save it with the encoding UTF-8.")
    return text


def is_file_path(text: str) -> bool:
    """Return whether `text` has the format of the path of a text file."""
    return bool(_FILE_PATH_PATTERN.fullmatch(text))


def parse_text_or_path(value: str, directory: Path = Path()) -> str | Path:
    """Return `value` as a path relative to `directory` if it refers to a file, and unchanged otherwise.

    A value in the format of a file path counts even if the file is missing, so that a typo does not become the task.
    """
    # pathlib would raise an error for text such as "~5 items", and for text that exceeds the maximum path length.
    path = directory / os.path.expanduser(value)  # noqa: PTH111
    return path if os.path.isfile(path) or is_file_path(value) else value  # noqa: PTH113


def load_text(source: str | Path) -> str:
    """Return the content of `source` if it is a Path, or `source` itself, without surrounding whitespace."""
    return (read_text(source) if isinstance(source, Path) else source).strip()


def count_leading_lines(text: str) -> int:
    return text.count("\n", 0, len(text) - len(text.lstrip()))
