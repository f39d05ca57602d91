"""Decides from the surrounding words whether an occurrence of a text is negated, in English and Chinese."""

import re

_NOT = r"(?:\b(?:not|never|cannot|without|no longer|unable|fail(?:ed|s|ure)?)|n't)"
_FILLERS = r"(?:be|been|being|get|yet|to|able|an?|the|your|all|even|quite|have|\w+ly)"
_CHINESE_NOT = "(?:[未没沒不无無非勿])"
_CHINESE_FILLERS = "(?:[有能法被可会會曾予再]|成功|完全|完成|正常|及时|全部|正确)"
# These negate the word that follows them, and nothing else: "not yet sent", "couldn't be saved", "non-refundable".
_DIRECT_PREFIX = re.compile(
    rf"(?:{_NOT}(?:\s+{_FILLERS})*\s*|\bno\s+|\b(?:non|un)-|{_CHINESE_NOT}{_CHINESE_FILLERS}*\s*)[\"'「]?$",
    re.IGNORECASE,
)
# These negate the predicate of their clause: "No changes were saved", "Nothing sent".
_NEGATIVE_SUBJECT = re.compile(r"\b(?:no|none|nothing|nobody|neither|not all)(?:\s+[\w']+){0,5}\s+$", re.IGNORECASE)
_PREDICATE = re.compile(
    r"(?:\w+ed|sent|paid|made|done|found|set|sold|taken|written|complete|available|successful(?:ly)?)\b", re.IGNORECASE
)
_CHINESE_NEGATIVE_SUBJECT = re.compile(r"[没沒]有\w{1,6}[被已]$")
_FAILURE_PREFIX = re.compile(r"\b(?:error|problem|trouble)(?:\s+(?:while|when|in|during))?\s+$", re.IGNORECASE)
_FAILURE_SUFFIX = re.compile(
    r"(?:\s+(?!and\b|or\b|but\b)[a-z]+){0,2}\s+(?:failed|failure|unsuccessful|declined|denied|rejected|refused"
    r"|expired|incomplete"
    r"|(?:not|cannot|\w+n't)(?: be| been)? (?:succe\w+|complete\w*|finish\w*|processed|go through))\b"
    r"|\s+(?:error|timed out)\b|\s*:\s*(?:no|false|never|failed|否|失[败敗])\W*$"
    r"|\s*[\u4e00-\u9fff]{0,4}(?:失[败敗效]|[未不没沒]有?成功|被拒|[过過]期|[无無未][法能]完成)"
    r"|\s*(?:不了|未完成|出[错錯]|错误|錯誤|异常|超时)",
    re.IGNORECASE,
)
_CONTEXT_LENGTH = 80  # characters; bounds the time that the patterns take on a long text


def is_directly_negated(prefix: str, text: str) -> bool:
    """Return whether `prefix` ends with a negation of `text`, so that together they state its opposite."""
    is_number_sign = text[:1].isdigit() and re.search(r"\bno\s+$", prefix[-4:], re.IGNORECASE)  # "Order No 123"
    return not is_number_sign and bool(_DIRECT_PREFIX.search(prefix[-_CONTEXT_LENGTH:]))


def is_negated(prefix: str, text: str, suffix: str) -> bool:
    """Return whether `text`, between `prefix` and `suffix`, is negated or is reported to have failed."""
    prefix, suffix = prefix[-_CONTEXT_LENGTH:], suffix[:_CONTEXT_LENGTH]
    return is_directly_negated(prefix, text) or bool(
        (_NEGATIVE_SUBJECT.search(prefix) and _PREDICATE.search(text))
        or _CHINESE_NEGATIVE_SUBJECT.search(prefix)
        or _FAILURE_PREFIX.search(prefix)
        or _FAILURE_SUFFIX.match(suffix)
    )
