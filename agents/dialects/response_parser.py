"""Extracts JSON objects and function calls from response text. Nothing is completed, guessed or evaluated."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse

MAX_RESPONSE_LENGTH = 200_000
TRUNCATED_MESSAGE = "The reply was cut off, or its quotes and brackets do not match. Keep it short and complete."
# A call cannot start inside a word, or inside the string argument of a call whose start is missing.
CALL_START = r"""(?<![A-Za-z0-9_])(?<!=["'])"""

_REASONING_TAG = "(?:think|thinking|thought)"
_STRING_OR_BRACKET = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\[\](){}"']""", re.DOTALL)
_OBJECT_START = re.compile(r"""\{\s*(?:["'“]|\w+\s*:|\w*\Z)""")
_DATA_START = re.compile(rf"{_OBJECT_START.pattern}|\(\w+=")
_RESPONSE_KEY = re.compile(r"""["'](?:action|then|intent|notes|outcome|plan|arguments)["']\s*:""")
# Models write line breaks inside strings. A backslash that starts no escape sequence, as in C:\apps, is literal.
# In a string with such a path, the model did not escape its backslashes, so `\new` and `\table` are literal.
_UNESCAPED_WINDOWS_PATH = re.compile(r"(?<![A-Za-z0-9\\])(?:[A-Za-z]:\\(?!n)\w|[C-Fc-f]:\\n[a-z])")
_ESCAPES = {"\n": r"\n", "\r": r"\r", r"\/": "/"}
_JSON_CONSTANTS = {"true": True, "false": False, "null": None}
_AMBIGUOUS_QUOTES_MESSAGE = (
    "The end of the quoted text is ambiguous. Put a backslash before each quote inside the text."
)
_PARSE_ERRORS = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)

type FunctionCall = tuple[str, list[Any], dict[str, Any]]  # the name, positional arguments and keyword arguments


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the reasoning and the answer. A server may strip either think tag, and text to type may contain one."""
    text = re.sub(r"\[(/?)THINK\]", r"<\1think>", text) if text.lstrip().startswith("[THINK]") else text  # Mistral
    opening_tag = re.match(rf"\s*<{_REASONING_TAG}>", text)
    start = opening_tag.end() if opening_tag else 0
    if closing_tag := re.search(rf"</{_REASONING_TAG}>", text):
        reasoning, answer = text[start : closing_tag.start()], text[closing_tag.end() :]
        if opening_tag or (answer.strip() and not _is_inside_data(text, closing_tag.start())):
            return reasoning.strip(), answer.strip()
    if not opening_tag:
        return "", text.strip()
    answer_tag = re.search(r"<answer>|<tool_call>", text)
    end = answer_tag.start() if answer_tag else len(text)
    return text[start:end].strip(), text[end:].strip()


def strip_reasoning(response: ModelResponse) -> str:
    """Return the text of `response` without its reasoning, which may contain draft actions that must not run.

    Raise InvalidResponseError if the response is truncated or has no answer.
    """
    if response.is_truncated or len(response.text) > MAX_RESPONSE_LENGTH:
        raise InvalidResponseError(TRUNCATED_MESSAGE)
    reasoning, answer = split_reasoning(response.text)
    if (later_tag := re.search(rf"<{_REASONING_TAG}>", answer)) and not _is_inside_data(answer, later_tag.start()):
        reasoning, answer = split_reasoning(answer[later_tag.start() :])
    if not answer and not response.tool_calls:
        raise InvalidResponseError(
            "The reply held thoughts, but no answer." if reasoning or response.reasoning else "The reply was empty."
        )
    return answer


def extract_json_objects(text: str) -> list[dict[str, Any]]:
    """Return the top-level objects in `text`, which may use JSON or Python syntax."""
    values, position = [], 0
    remainder = ""  # `text` with a NUL character in place of each object
    while match := _OBJECT_START.search(text, position):
        remainder += text[position : match.start()] + "\0"
        position = _find_bracket_end(text, match.start())
        values.append(parse_literal(text[match.start() : position]))
    remainder += text[position:]
    # A nested object of a malformed response must not be accepted: the last action of a chain is often a finish.
    if (
        _RESPONSE_KEY.search(remainder)
        or re.search(r"\0\s*(\]\s*[,}]|,\s*\0)", remainder)
        or remainder.count("[") != remainder.count("]")
    ):
        raise InvalidResponseError(TRUNCATED_MESSAGE)
    return [value for value in values if isinstance(value, dict)]


def extract_calls(text: str, name_pattern: str) -> Iterator[FunctionCall]:
    """Yield each `name(...)` in `text` whose name matches `name_pattern`. Its arguments must be literals."""
    position, pattern = 0, re.compile(rf"{CALL_START}({name_pattern})\(")
    while match := pattern.search(text, position):
        position = _find_bracket_end(text, match.end() - 1)
        try:
            call = _parse_expression("f" + text[match.end() - 1 : position])
            assert isinstance(call, ast.Call)
            arguments = [_convert_node(node) for node in call.args]
            keywords = _build_dict((str(keyword.arg), _convert_node(keyword.value)) for keyword in call.keywords)
        except _PARSE_ERRORS:
            raise InvalidResponseError(
                f"The arguments of {match[1]}(...) are not plain values. Escape quotes in text."
            ) from None
        next_match = pattern.search(text, position)
        # In `type(text="a") b")` the text may continue to the second terminator.
        if re.search(r"""['"]\s*\)""", text[position : next_match.start() if next_match else None]):
            raise InvalidResponseError(_AMBIGUOUS_QUOTES_MESSAGE)
        yield match[1], arguments, keywords


def parse_call(text: str, name_pattern: str, text_argument_pattern: str) -> FunctionCall:
    """Parse the only call in `text` whose name matches `name_pattern`.

    Its last argument may contain unescaped quotes if that argument's name matches `text_argument_pattern`.
    """
    try:
        calls = list(extract_calls(text, name_pattern))
    except InvalidResponseError:
        calls = list(extract_calls(_escape_inner_quotes(text, text_argument_pattern), name_pattern))
    return require_single(calls, "action")


def parse_literal(source: str) -> Any:
    """Parse `source` as JSON or as a Python literal, or raise InvalidResponseError."""
    try:
        try:
            return json.loads(source, strict=False, object_pairs_hook=_build_dict)
        except ValueError:
            return _convert_node(_parse_expression(source))
    except _PARSE_ERRORS:
        raise InvalidResponseError("The reply is not valid JSON. Escape quotes in text, and add no comments.") from None


def require_single[T](candidates: Iterable[T], description: str) -> T:
    """Return the one distinct value of `candidates`, or raise an InvalidResponseError that mentions `description`."""
    values = list(candidates)
    if not values:
        raise InvalidResponseError(f"The reply held no {description} in the form asked for.")
    if any(value != values[0] for value in values):
        raise InvalidResponseError(f"The reply held more than one {description}. Give exactly one.")
    return values[0]


def flatten_to_text(value: Any) -> str:
    """Return a JSON value as valid Unicode text. The items of a list or an object are joined by semicolons."""
    if isinstance(value, dict | list):
        text = "; ".join(map(str, value.values() if isinstance(value, dict) else value))
    else:
        text = " ".join(str(value or "").split())
    return text.encode(errors="replace").decode()


def _escape_inner_quotes(text: str, text_argument_pattern: str) -> str:
    """Escape the quotes inside the first text argument. Raise unless exactly one terminator can end it."""
    opening = re.search(rf"""[(,]\s*(?:{text_argument_pattern})\s*=\s*(["'])""", text)
    if opening is None:
        return text
    quote, tail = opening[1], text[opening.end() :]
    masked_tail = re.sub(r"\\.", "__", tail, flags=re.DOTALL)  # same indexes as `tail`, without its escape sequences
    candidates = re.finditer(rf"{quote}\s*\)", masked_tail)
    terminator = next(
        (match for match in candidates if not _is_in_parenthesized_quote(masked_tail[: match.start()], quote)), None
    )
    if terminator is None:
        raise InvalidResponseError(TRUNCATED_MESSAGE)
    # A further argument, a further call, a closing tag or triple quotes: syntax that must not be typed as text.
    syntax_pattern = rf"{quote}\s*,\s*\w+\s*=|\w\s*=\s*{quote}|</(?:answer|{_REASONING_TAG})>|^{quote * 2}"
    ends_response = re.fullmatch(r"(?:\s|`|<[^<>]*>)*", tail[terminator.end() :])
    if re.search(syntax_pattern, masked_tail[: terminator.start()]) or not ends_response:
        raise InvalidResponseError(_AMBIGUOUS_QUOTES_MESSAGE)
    raw_value = tail[: terminator.start()]
    escaped_value = re.sub(rf"(\\.)|{quote}", lambda match: match[1] or f"\\{quote}", raw_value, flags=re.DOTALL)
    return f"{text[: opening.end()]}{escaped_value}{quote})"


def _is_in_parenthesized_quote(prefix: str, quote: str) -> bool:
    """Return whether `prefix` has an unclosed parenthesis and an unclosed quotation, like `results (for "tea`."""
    without_apostrophes = re.sub(r"(?<=[A-Za-z])'(?=[A-Za-z])", "", prefix)
    return prefix.count("(") > prefix.count(")") and without_apostrophes.count(quote) % 2 == 1


def _is_inside_data(text: str, index: int) -> bool:
    """Return whether `index` is inside an object or inside the arguments of a call."""
    position = 0
    while (match := _DATA_START.search(text, position)) and match.start() < index:
        try:
            position = _find_bracket_end(text, match.start())
        except InvalidResponseError:
            return True
    return position > index


def _find_bracket_end(text: str, start: int) -> int:
    """Return the index after the bracket that closes the one at `start`, or raise InvalidResponseError."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in ("'", '"'):  # an unterminated string
            break
        depth += (token[0] in "[({") - (token[0] in "])}")
        if depth == 0:
            return token.end()
    raise InvalidResponseError(TRUNCATED_MESSAGE)


def _parse_expression(source: str) -> ast.expr:
    def repair_escape(match: re.Match[str]) -> str:
        return _ESCAPES.get(match[0], match[0] if match[0][-1] in "\\'\"nrtbfuU" else f"\\{match[0]}")

    def repair_string(token: re.Match[str]) -> str:
        text = token[0]
        if _UNESCAPED_WINDOWS_PATH.search(text):
            text = re.sub(r"\\\\|\\(?=[nrtbfU]|u(?![0-9a-fA-F]{4}))", r"\\\\", text)
        return re.sub(r"\\.|\n|\r", repair_escape, text)

    source = _STRING_OR_BRACKET.sub(repair_string, source.strip())
    masked_source = _STRING_OR_BRACKET.sub(lambda token: "\0" if len(token[0]) > 1 else token[0], source)
    # Python would concatenate "say "" hi" or "press "r" now", and parse the end of "a "#tag" as a comment.
    if re.search(r"\0\s*(?:\w?\0|#)", masked_source):
        raise ValueError("adjacent strings")
    return ast.parse(source, mode="eval").body


def _convert_node(node: ast.expr | None) -> Any:
    """Return the value of a literal `node`. JSON's constants and unquoted object keys are accepted."""
    match node:
        case ast.Constant(str() as text):
            return text.encode("utf-16", "surrogatepass").decode("utf-16")  # JSON escapes an emoji as a surrogate pair
        case ast.Constant(int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Name(name) if name in _JSON_CONSTANTS:
            return _JSON_CONSTANTS[name]
        case ast.List(items) | ast.Tuple(items):
            return [_convert_node(item) for item in items]
        case ast.Dict(keys, values):
            names = [key.id if isinstance(key, ast.Name) else str(_convert_node(key)) for key in keys]
            return _build_dict(zip(names, map(_convert_node, values), strict=True))
    raise ValueError("not a literal")


def _build_dict(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return `pairs` as a dict, or raise InvalidResponseError if a key has two different values."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if fields.setdefault(key, value) is not value and fields[key] != value:
            raise InvalidResponseError(f'The reply gave "{key}" twice, with different values.')
    return fields
