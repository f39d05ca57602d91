"""Loads directories of Markdown files as app cards and general tips."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from agents.errors import SetupError
from agents.knowledge.markdown import Block, parse_blocks
from agents.llm.tokens import count_tokens, truncate_to_tokens

MAX_TOTAL_BYTES = 32 * 2**20
FILE_SUFFIXES = (".md", ".markdown", ".txt")
MAX_TIP_TOKENS = 200

_MAX_NAME_TOKENS = 8  # a longer value is a tip, not a name or an editor's metadata
_LIST_INTRODUCTION_LEVEL = 7  # a line that ends in a colon is treated as a heading below all Markdown levels
_FIELD_NAME_PATTERNS = {
    "package": r"packages?(?:[ _](?:names?|ids?))?|app[ _]ids?|(?:应用)?包名",
    "alias": r"alias(?:es)?|别名|别称",
    "name": r"(?:app[ _])?names?|app|title|应用(?:名称?)?|名称",
    "role": r"role|角色",
    "unused": r"tags|author|date|created|updated|version|layout|作者|日期",  # front matter that editors add
    "tips": r"(?:general )?(?:tips?|hints?)|(?:通用|操作|使用)?(?:提示|技巧|经验)",
}
_FIELD_GROUPS = "|".join(f"(?P<{key}>{pattern})" for key, pattern in _FIELD_NAME_PATTERNS.items())
_FIELD = re.compile(rf"(?:{_FIELD_GROUPS})\s*(?:[:：=][\s>|]*|$)", re.IGNORECASE)
_DOTTED_NAME = re.compile(r"(?:[A-Za-z]\w*[.．])+[A-Za-z]\w*", re.ASCII)
_SENTENCE = re.compile(r".{1,200}?(?:[.!?;] |[。！？；]|$)|.{1,200} |.{1,200}")
# Stricter than _DOTTED_NAME, for text outside a package field: tips.zh.md and www.example.com are not packages.
_PACKAGE = re.compile(r"(?<![\w.])(?:com|org|net|cn|io|me|tv)(?:\.\w+)+", re.ASCII)


@dataclass
class Card:
    """The knowledge about one app, or general tips if `packages` is empty."""

    packages: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)
    role: str = ""
    tips: list[str] = field(default_factory=list)


def load_cards(paths: Sequence[Path]) -> list[Card]:
    """Return the cards in `paths`, each of which is a directory or a file. Raise SetupError for invalid input."""
    files = list(dict.fromkeys(file for path in paths for file in _list_files(path.expanduser())))
    try:
        if (total_bytes := sum(file.stat().st_size for file in files)) > MAX_TOTAL_BYTES:
            raise SetupError(
                f"The knowledge files total {total_bytes:,} bytes, which is over {MAX_TOTAL_BYTES >> 20} MB. "
                "Pass a smaller directory to --knowledge."
            )
        return [card for file in files for card in _load_file(file)]
    except OSError as error:
        raise SetupError(f"Cannot read the knowledge file {error.filename}: {error.strerror}.") from None


def _list_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise SetupError(f"The knowledge directory {path} does not exist. Check the path passed to --knowledge.")
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in FILE_SUFFIXES
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        and not file.is_dir()
    ]
    if not files:
        raise SetupError(
            f"The knowledge directory {path} contains no {', '.join(FILE_SUFFIXES)} files. "
            "Check the path passed to --knowledge."
        )
    return files


def _load_file(file: Path) -> Iterator[Card]:
    try:
        source = file.read_text(encoding="utf-8-sig")
        if "\0" in source:
            raise ValueError
    except ValueError:
        raise SetupError(f"The knowledge file {file} is not UTF-8 text. Save it again as UTF-8.") from None
    blocks = list(parse_blocks(source))
    if len(blocks) > 1 and blocks[1].heading_level == 1 and _is_plain_label(blocks[0]):
        del blocks[0]  # a label above the title is neither a name nor a tip
    for section in _split_by_app(blocks):
        card = _parse_card(section)
        if not card.packages and _PACKAGE.fullmatch(file.stem):
            card.packages.append(file.stem)
        if not card.packages and (card.role or card.aliases):
            raise SetupError(
                f"The knowledge file {file} has a role or aliases, but no package. "
                "Add a line such as `package: com.example.notes`."
            )
        yield card


def _split_by_app(blocks: list[Block]) -> list[list[Block]]:
    """Split the `blocks` of a file about several apps at the heading that precedes each package."""
    start_indexes, heading_index = [], 0
    for index, block in enumerate(blocks):
        key, value = _parse_field(block, blocks[index + 1 : index + 2])
        if block.heading_level and not key:
            heading_index = index
        if key == "package":
            has_package = bool(block.heading_level or _parse_package_ids(value))
        else:
            has_package = bool(block.heading_level and _PACKAGE.search(block.text))
        if has_package and heading_index not in start_indexes:
            start_indexes.append(heading_index)
    if len(start_indexes) < 2:
        return [blocks]
    return [blocks[start:end] for start, end in pairwise([0, *start_indexes, len(blocks)])]


def _parse_card(blocks: list[Block]) -> Card:
    card = Card()
    headings: dict[int, str] = {}  # the enclosing headings of the current block, by level
    tips: list[tuple[tuple[str, ...], str]] = []  # the enclosing headings and the text of each tip
    pending_key = ""  # a field whose value is in the following blocks
    for index, block in enumerate(blocks):
        key, value = _parse_field(block, blocks[index + 1 : index + 2])
        if block.heading_level or block.indent is None:
            block_level = block.heading_level or _LIST_INTRODUCTION_LEVEL
            headings = {level: heading for level, heading in headings.items() if level < block_level}
        if key and not value and not (key == "unused" and block.heading_level):
            pending_key = key
        elif value and key != "tips" and not (key in ("name", "unused") and tips) and _set_field(card, key, value):
            pending_key = ""
        elif block.heading_level or (index == 0 and _is_plain_title(block, blocks[1:2])):
            pending_key, headings[block.heading_level or 1] = "", block.text
            if index == 0 or (block.heading_level == 1 and not card.names and not tips):
                card.packages += _PACKAGE.findall(block.text)
                card.names += _split_items(_PACKAGE.sub("", block.text), r"[()（）/|]")
        elif pending_key not in ("", "tips") and _set_field(card, pending_key, block.text):
            pending_key = "" if block.indent is None else pending_key
        elif block.indent is None and block.text.endswith((":", "：")):
            headings[_LIST_INTRODUCTION_LEVEL] = block.text[:-1]
        else:
            tips.append((tuple(headings.values()), value if key == "tips" else block.text))
    # On an app's card, a heading that contains the app's name is redundant.
    app_name = card.names[0] if card.packages and card.names else None
    for tip_headings, tip in tips:
        topics = [heading for heading in tip_headings if app_name is None or app_name not in heading]
        prefix = truncate_to_tokens(" > ".join(topics), 40)
        card.tips += [f"{prefix}: {chunk}" if prefix else chunk for chunk in _split_into_chunks(tip)]
    return card


def _parse_field(block: Block, next_blocks: Sequence[Block] = ()) -> tuple[str, str]:
    """Return the key in _FIELD_NAME_PATTERNS and the value, or two empty strings if `block` is not a field."""
    if (match := _FIELD.match(block.text)) is None:
        return "", ""
    key, value = match.lastgroup or "", block.text[match.end() :]
    # "- Date: always today" is a tip about a form, and a heading "Package" may be about parcels.
    is_tip = block.indent is not None and (key == "unused" or block.text.lower().startswith(("title", "名称")))
    is_package_heading = key == "package" and block.heading_level and not value
    is_topic = is_package_heading and not any(_DOTTED_NAME.search(next_block.text) for next_block in next_blocks)
    return ("", "") if is_tip or is_topic else (key, value)


def _set_field(card: Card, key: str, value: str) -> bool:
    """Store `value` in `card`. Return False if it is not valid for `key`, as in the tip "Package: see My orders"."""
    if key == "unused":
        return count_tokens(value) <= _MAX_NAME_TOKENS and not value.endswith((".", "。"))
    if key == "role":
        card.role = " ".join(filter(None, [card.role, value.strip("\"'")]))
        return True
    if key == "package" or (key == "name" and _PACKAGE.fullmatch(value)):
        package_ids = _parse_package_ids(value)
        card.packages += package_ids
        return bool(package_ids)
    names = _split_items(value)
    if count_tokens(max(names, key=len, default="")) > _MAX_NAME_TOKENS or value.endswith((".", "。")):
        return False
    (card.aliases if key == "alias" else card.names).extend(names)
    return True


def _split_items(value: str, separator_pattern: str = r"[,，、;；/|]") -> list[str]:
    return list(filter(None, (item.strip(" []\"'“”‘’「」") for item in re.split(separator_pattern, value))))


def _parse_package_ids(value: str) -> list[str]:
    """Return the Android package names in `value`, or else its one-word desktop program names."""
    dotted_names: list[str] = _DOTTED_NAME.findall(value.replace("．", "."))
    return dotted_names or [item for item in _split_items(value) if re.fullmatch(r"[\w-]+", item, re.ASCII)]


def _is_plain_label(block: Block) -> bool:
    """Return whether `block` is not a heading, a list item, a field or a sentence."""
    return not block.heading_level and block.indent is None and not re.search(r"[:：.。]", block.text)


def _is_plain_title(block: Block, next_blocks: list[Block]) -> bool:
    """Return whether `block` is a title without heading syntax, which is the case if a card field follows it."""
    matches = (_FIELD.match(next_block.text) for next_block in next_blocks)
    return block.indent is None and any(match and match.lastgroup in ("package", "alias", "role") for match in matches)


def _split_into_chunks(tip: str) -> list[str]:
    """Split `tip` at sentence boundaries into chunks of up to MAX_TIP_TOKENS, which are searched separately."""
    if count_tokens(tip) <= MAX_TIP_TOKENS:
        return [tip]
    chunks = [""]
    for sentence in _SENTENCE.findall(tip):
        if count_tokens(chunks[-1] + sentence) > MAX_TIP_TOKENS:
            chunks.append("")
        chunks[-1] += sentence
    return [chunk.strip() for chunk in chunks if chunk.strip()]
