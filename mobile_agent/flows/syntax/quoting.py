"""Quoting and escaping of the text in a step. A backslash is no escape character, so paths are typed as written."""

import re
import unicodedata

QUOTED_TEXT_PATTERN = (
    r'"(?:[^"]|"")*"|[“”„][^“”]*[”“]|＂[^＂]*＂|「[^」]*」|『[^』]*』'
    r"|(?<![A-Za-z0-9])['‘](?:[^'‘’]|(?<=[A-Za-z])['’](?=[A-Za-z]))*+['’](?![A-Za-z0-9])"
)
# The grammar replaces each quoted text by one private-use character, so that its content cannot match a keyword.
FIRST_PLACEHOLDER = 0xF0000
PLACEHOLDER_PATTERN = "[\U000f0000-\U000ffffd]"
# A name is either ASCII or non-ASCII, so that the name in `$content并发送` ends after "content".
VARIABLE_NAME_PATTERN = r"(?:[A-Za-z_][A-Za-z0-9_]*|[^\W\x00-\x7f]+[0-9]*)"
VARIABLE_PATTERN = rf"\$(?:\{{[^\W\d]\w*\}}|{VARIABLE_NAME_PATTERN})"
# A template is expanded exactly once, by its consumer, so a literal `$` is represented as a variable until then.
BUILTIN_VARIABLES = {"dollar": "$"}
_CHARACTER_ESCAPE_PATTERN = re.compile(r"\$\{(?:newline|U\+((?:10|[0-9A-F])?[0-9A-F]{4}))\}")
_DOUBLE_QUOTE_PAIR_PATTERN = re.compile(r'["“”＂]([^"“”＂]*)["“”＂]')
# These are no quotes: an inch mark, the mark in a Hebrew abbreviation, and the apostrophe of '90s or rock 'n roll.
_UNPAIRED_QUOTE_PATTERN = re.compile(
    r'[“„「」『』]|(?<![\d½¼¾א-ת])["”＂]'
    r"|(?:(?<=[\s:：\u4e00-\u9fff])|^)['‘](?!\d\ds?\b|(?i:n|em|till?|tis|twas|cause|s|t)\b)(?=[\w$¥€£])"
)


def find_unpaired_quote(text: str) -> str:
    """Return the first quotation mark of `text` that belongs to no pair, or "" if there is none."""
    match = _UNPAIRED_QUOTE_PATTERN.search(re.sub(QUOTED_TEXT_PATTERN, "x", text))
    return match[0] if match else ""


def normalize_quote_pairs(text: str) -> str:
    """Pair the double quotes of `text` from left to right, whatever their shape: an IME produces “X" and "X”."""
    return _DOUBLE_QUOTE_PAIR_PATTERN.sub(r"“\1”", text)


def escape_template(text: str) -> str:
    """Return the template that expands to exactly `text`."""
    return re.sub(r"\$(?=\{|[^\W\d])", "${dollar}", text)


def quote_template(template: str) -> str:
    """Return `template` as a quoted, single-line string. A template that is only a variable is left unquoted."""
    if re.fullmatch(VARIABLE_PATTERN, template):
        name = template.strip("${}")
        return f"${name}" if re.fullmatch(VARIABLE_NAME_PATTERN, name) else template
    return '"' + "".join(map(_escape_character, template.replace('"', '""'))) + '"'


def unquote_template(quoted_text: str) -> str:
    """Return `quoted_text` without its quotation marks and with its character escapes decoded."""
    content = quoted_text[1:-1].replace('""', '"') if quoted_text[0] == '"' else quoted_text[1:-1]
    return _CHARACTER_ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)) if match[1] else "\n", content)


def _escape_character(character: str) -> str:
    if character == "\n":
        return "${newline}"
    is_unsafe = unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
    return f"${{U+{ord(character):04X}}}" if is_unsafe else character
