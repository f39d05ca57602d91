"""Recognizes the texts that differ between runs: dates, times, identifiers and statuses."""

import re

_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_CHINESE_WEEKDAY = "(?:周|星期)[一二三四五六日天]"
_TIME_UNIT = r"(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|mo|months?|y|years?)"
_PATTERNS_BY_KIND = {
    "date": (
        rf"\b(?:{_WEEKDAY},? ?)?(?:{_MONTH} ?(?:\d{{4}}|{_DAY}(?:, ?\d{{4}})?)|{_DAY} ?{_MONTH}(?: \d{{4}})?)"
        r"(?![a-z\d])|(?<![\d.])(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)(?!\d)"
        rf"|(?:\d{{4}} ?年 ?\d\d? ?月(?: ?\d\d? ?日)?|\d\d? ?月 ?\d\d? ?日)(?: ?{_CHINESE_WEEKDAY})?"
    ),
    "time": (
        r"(?:[上下中]午|晚上|凌晨)? ?(?<!\d)\d\d?:\d\d(?::\d\d)?(?:\s?[ap]\.?m\b\.?)?|\b\d\d?\s?[ap]m\b"
        rf"|\b(?:\d+|an?|a few) ?{_TIME_UNIT} ago\b|\bjust now\b|\d+ ?(?:秒|分钟|小时|天|周|个月|年)前|刚刚"
    ),
    "id": r"#\d+|(?<![a-z\d.,$¥€£])(?:(?=[a-f-]*\d)[\da-f][\da-f-]{6,}|[a-z]{1,4}-?\d{4,}|\d{6,})(?![a-z\d])",
    "status": (
        r"^(?:on|off|enabled|disabled|(?:dis|not )?connected|connecting|online|offline|(?:in)?active|pending|paused"
        r"|running|syncing|(?:un)?available|delivered|unread|in progress"
        r"|[已未](?:开启|关闭|启用|连接|读|送达|完成)|已停用|在线|离线|(?:连接|进行|同步)中)[.…]*$"
    ),
}
_VOLATILE_TEXT = re.compile("|".join(f"(?P<{k}>{pattern})" for k, pattern in _PATTERNS_BY_KIND.items()), re.IGNORECASE)
_DAY_NAME = re.compile(rf"\b(?:{_WEEKDAY}|today|yesterday|tomorrow)\b|[今昨明前]天|{_CHINESE_WEEKDAY}", re.IGNORECASE)


def get_volatile_kinds(text: str) -> str:
    """Return the kinds of the volatile parts of `text`, such as "date time", or "" if it has none."""
    return " ".join(match.lastgroup or "" for match in _VOLATILE_TEXT.finditer(text))


def has_date_time_or_id(text: str) -> bool:
    return get_volatile_kinds(text) not in ("", "status")


def remove_volatile_parts(text: str) -> str:
    return " ".join(_VOLATILE_TEXT.sub(" ", text).split()).strip(" ,·•-–|:()（）")


def remove_slider_value(text: str) -> str:
    """Return the caption in a text such as "Volume: 30%"."""
    return re.sub(r"[\s:：(（]*[-+−]?\d.*", "", text)


def is_volatile(text: str) -> bool:
    """Return whether `text` has a volatile part or names a day. Such a name may also be a button, as "Today" is."""
    return bool(_VOLATILE_TEXT.search(text) or _DAY_NAME.search(text))
