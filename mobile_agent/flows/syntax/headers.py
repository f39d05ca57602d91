"""The English and Chinese grammar of the line that starts a block, such as `Repeat 3 times:`."""

import re
import unicodedata

from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.grammar import (
    has_placeholder_character,
    mask_quoted_texts,
    parse_count,
    parse_masked_text,
    unmask_value,
)
from mobile_agent.flows.syntax.quoting import PLACEHOLDER_PATTERN, VARIABLE_PATTERN

_MAX_CONDITION_LENGTH = 500
_NUMBER = r"\d{1,9}|one|two|three|four|five|six|seven|eight|nine|ten|[一两二三四五六七八九十]"
_COUNT = rf"(?:(?P<count>{_NUMBER}|{VARIABLE_PATTERN}) ?(?:times?|x|[次遍轮])|(?P<twice>twice))"
_LIMIT = rf"(?:[ ,(]*(?:at most|up to|max(?:imum)?|最多) ?(?P<count>{_NUMBER}) ?(?:times?|[次遍轮])\)?)?"
_REPEAT = r"(?:(?:repeat|loop)(?: the following(?: steps)?| this)?,? |(?:重复|循环)(?:执行)?(?:以下步骤)?,? ?)"
_CONDITION = r"(?P<condition>.+?)"
_THEN = r"(?:,? then|,? ?(?:的话|则|就|那么))?"
_VARIABLE = r"\$\{?(?P<variable>[^\W\d]\w*?)\}?"
# "Finally" and 最后 are also connectives, which masking removes, so these are matched against the original text.
_KEYWORD_HEADERS = {
    "otherwise": r"otherwise|else|否则|不然",
    "finally": r"finally|clean ?up(?=\s*:)|最后|最终|(?:清理|收尾)(?=\s*:)",
}
_HEADERS = [
    ("repeat", _REPEAT + _COUNT),
    ("repeat_until", rf"{_REPEAT}(?:until |直到 ?){_CONDITION}(?:为止)?{_LIMIT}"),
    ("repeat_until", rf"{_REPEAT}(?:at most|up to|最多) ?{_COUNT},? ?(?:until |直到 ?){_CONDITION}(?:为止)?"),
    ("repeat_while", rf"(?:{_REPEAT}?while |只要 ?){_CONDITION}{_LIMIT}"),
    ("for_each", rf"for(?: ?each| every)? {_VARIABLE} in (?P<items>.+)"),
    ("for_each", rf"(?:对于?|遍历) ?(?P<items>.+?) ?[中里]的?每一?[个项] ?{_VARIABLE}"),
    ("for_each", rf"(?:对于?每一?[个项]|遍历) ?{_VARIABLE} ?(?:在|属于|取值| in ) ?(?P<items>.+?)中?"),
    ("otherwise_if", rf"(?:(?:(?:otherwise|else),? if|elif) |否则,? ?如果 ?){_CONDITION}{_THEN}"),
    ("if", rf"(?:if |(?:如果|若|假如) ?){_CONDITION}{_THEN}"),
]
# In an assertion, 出现错误 may be the text itself. In a condition, it is the verb and its object.
_CONDITION_REWRITES = [
    (r"(?:没有?|未|不)(?:出现|看到|存在)了? ?(.+)", r"\1 is gone"),
    (r"(?:出现|看到|存在)了? ?(.+)", r"\1 is visible"),
    (r"(.+?) ?(?:没有?|未)出现", r"\1 is gone"),
]


def parse_header(text: str) -> Command | None:
    """Return the command of a block's header, or None if `text` is none. Only a list needs the final colon."""
    normalized_text = unicodedata.normalize("NFKC", text)
    for verb, pattern in _KEYWORD_HEADERS.items():
        if re.fullmatch(rf"(?:{pattern})\s*:?", normalized_text, re.IGNORECASE):
            return Command(verb)
    masked_text, quoted_texts = mask_quoted_texts(text)
    masked_text = masked_text.removesuffix(":").rstrip()
    for verb, pattern in _HEADERS:
        if (match := re.fullmatch(pattern, masked_text, re.IGNORECASE)) and not has_placeholder_character(text):
            # Only the colon shows where a list ends: "For each $x in A, B, tap it" has two items.
            has_action = verb == "for_each" and not (normalized_text.endswith(":") and ":" not in match["items"])
            return None if has_action else _create_header(verb, match.groupdict(""), quoted_texts)
    return None


def _create_header(verb: str, groups: dict[str, str], quoted_texts: list[str]) -> Command | None:
    if verb == "for_each":
        return _create_for_each(groups["variable"], groups["items"], quoted_texts)
    condition = _parse_condition(groups["condition"], quoted_texts) if "condition" in groups else None
    if "condition" in groups and condition is None:
        return None
    count = groups.get("count") or groups.get("twice") or "0"
    if count.startswith("$"):
        return Command(verb, text=unmask_value(count, quoted_texts) or "", condition=condition)
    return Command(verb, amount=parse_count(count), condition=condition)


def _create_for_each(variable: str, masked_list: str, quoted_texts: list[str]) -> Command | None:
    if re.fullmatch(VARIABLE_PATTERN, masked_list):
        return Command("for_each", text=unmask_value(masked_list, quoted_texts) or "", variable=variable)
    separator = rf" ?[,;、] ?(?:and )?|(?<={PLACEHOLDER_PATTERN}) ?(?:and|和)? ?(?={PLACEHOLDER_PATTERN})"
    masked_items = re.split(separator, re.sub(r"^[\[(【] ?| ?[\])】]$", "", masked_list))
    items = [unmask_value(item, quoted_texts) if item else None for item in masked_items]
    # One unquoted phrase, such as "the cart", describes a list and does not spell it out.
    if None in items or (len(items) == 1 and not re.fullmatch(PLACEHOLDER_PATTERN, masked_items[0])):
        return None
    return Command("for_each", variable=variable, items=tuple(item or "" for item in items))


def _parse_condition(masked_text: str, quoted_texts: list[str]) -> Command | None:
    """A condition is an assertion without its keyword. Bare words, as in "If logged out", are no text to search for."""
    if len(masked_text) > _MAX_CONDITION_LENGTH or re.search(
        r"[,;:](?! ?(?:\d|最多))|[就则]点|那么| then ", masked_text
    ):
        return None
    for pattern, replacement in _CONDITION_REWRITES:
        if match := re.fullmatch(pattern, masked_text):
            masked_text = match.expand(replacement)
            break
    command = parse_masked_text(f"assert {masked_text}", quoted_texts)
    if command is None or command.is_optional:
        return None
    has_predicate = command.state or command.operator or re.search(r" is visible\b| appears\b", masked_text)
    return command if has_predicate or command.is_quoted or command.literal_text else None
