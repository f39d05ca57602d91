"""Recognizes a line that is worded as a condition or a loop, but is no valid header. It must not become a goal."""

import re

from mobile_agent.flows.syntax.grammar import normalize_step_text

_MAX_LENGTH = 500  # bounds the backtracking of the patterns
_CONDITION = (
    r"(?:(?:only|else|otherwise),? )?(?:if|elif|unless|while|until|in case|as long as|for ?(?:each|every)|for \S+ in"
    r"|when(?:ever)?(?! (?:is|are|was|were|do|does|did|will)\b))\b"
    r"|(?:否则,?)?(?:如果|若(?!干)|假如|倘若|要是|如有|除非|只要|一旦|遍历|每当|仅?当(?![前天日地面]).*[时后]"
    r"|对于?(?:.{1,20}[中里]的?)?每)"
)
_COUNT = (
    r"(?:(?:for )?(?:up to )?\S+ (?:more )?times?\b|twice|x ?\d+|\d+ ?x\b|[\d$一二两三四五六七八九十百几]\w* ?[次遍轮])"
)
_OTHER_LINES = r"(?:\b(?:following|below|these steps|next (?:\w+ )?(?:steps?|lines?))\b|以下|下列|下面|如下|接下来)"
_LOOP = r"(?:(?:repeat|loop|retry)\b|重复|循环|反复|重试)"
_BRANCH = r"(?:otherwise|else|finally|always|try|否则|不然|最后|最终|无论如何)"
_RUN = r"(?:do|run|perform|执行|运行)"
_CONDITION_PATTERN = re.compile(_CONDITION, re.IGNORECASE)
_HEADER_PATTERN = re.compile(
    rf"(?:{_CONDITION}|{_LOOP}|{_COUNT}|{_RUN}.*(?:{_CONDITION}|{_COUNT})).*:"
    rf"|.*(?:的话|时) ?:|{_BRANCH}(?:.*{_OTHER_LINES}.*)? ?:",
    re.IGNORECASE,
)
_HEADER_WITHOUT_COLON_PATTERN = re.compile(
    rf"{_BRANCH}|end ?(?:if|repeat|for|loop)"
    rf"|{_LOOP}(?:执行)?(?: this)? ?(?:{_COUNT}|(?:until|while|for each|直到)[^,]*)?"
    rf"|(?:{_CONDITION}|{_LOOP}|{_BRANCH}).*{_OTHER_LINES}.*"
    rf"|{_RUN}.*{_OTHER_LINES}.*(?:{_CONDITION}|{_COUNT}).*"
    rf"|{_RUN} (?:this|these|it|all(?: this)?) {_COUNT}|{_OTHER_LINES}.*(?:{_RUN}|{_LOOP}) ?{_COUNT}:?"
    r"|(?:every \d+ \w+|每隔? ?[\d一二两三四五六七八九十]+ ?(?:秒钟?|分钟|小时)) ?:?",
    re.IGNORECASE,
)
# A condition is complete if its action follows on the same line.
_CONSEQUENT_PATTERN = re.compile(
    r"(?:(?<!\d)[,:;]|[,:;](?!\d)|\b(?:then|tap|click)\b|[就则]|那么|点击)\s*(?!then$|那么$|[就则]$)[^\s,:;]"
)


def is_condition(text: str) -> bool:
    """Return whether `text` starts with a condition or an iteration, whether or not its action follows."""
    return bool(_CONDITION_PATTERN.match(normalize_step_text(text[:_MAX_LENGTH])))


def is_loop(text: str) -> bool:
    """Return whether `text` starts with a word such as "Repeat", which may also start an ordinary goal."""
    return bool(re.match(_LOOP, normalize_step_text(text[:_MAX_LENGTH]), re.IGNORECASE))


def is_block_header(text: str) -> bool:
    """Return whether `text` is a control keyword with its arguments and a final colon, such as "Repeat 3 times:"."""
    return _matches_line(_HEADER_PATTERN, text)


def is_control_line(text: str) -> bool:
    """Return whether `text` governs the lines under it. "If an ad appears, close it" does not: it is one goal."""
    is_incomplete = is_condition(text) and not _CONSEQUENT_PATTERN.search(normalize_step_text(text[:_MAX_LENGTH]))
    return is_incomplete or is_block_header(text) or _matches_line(_HEADER_WITHOUT_COLON_PATTERN, text)


def _matches_line(pattern: re.Pattern[str], text: str) -> bool:
    if len(text) > _MAX_LENGTH:
        return False
    text = re.sub(r"\s*\{$", ":", text.strip("*_`"))  # Markdown emphasis, and a brace instead of the colon
    # Normalization removes "Finally" and 最后, which are also connectives, so the original text is tried too.
    spellings = (normalize_step_text(text), text.replace("：", ":").rstrip(",，"))
    return any(pattern.fullmatch(spelling) for spelling in spellings)
