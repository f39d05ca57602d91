"""Rewrites the many wordings of an assertion to the few that the grammar has rules for. Quoted texts are masked."""

import re
from typing import NamedTuple

from mobile_agent.flows.syntax.quoting import PLACEHOLDER_PATTERN, VARIABLE_PATTERN
from mobile_agent.flows.syntax.targets import BARE_FIELD_PATTERN, ROLE_SUFFIX_PATTERN

ASSERT_KEYWORD = r"(?:(?:assert|expect)(?: that)?(?: ?: ?| )|断言 ?:? ?)"
# 检查更新 and "Verify email" are actions that apps offer, and 验证码 is a noun.
_VERIFY_KEYWORD = (
    r"(?:(?:(?:verify|validate)(?: that)?|(?:check|confirm) that)(?: ?: ?| )"
    r"(?!(?:(?:my|your|the) )?(?:e-?mail|phone|account|identity)(?: address| number)?$)|expected(?: result)? ?: ?"
    r"|(?:验证(?!码|(?:手机号?|邮箱|身份)$)|校验|检查(?!(?:系统|软件|应用)?更新$|新版本$)"
    r"|(?:预期|期望)(?:结果)?) ?:? ?)"
)
_ENSURE_KEYWORD = r"(?:(?:ensure|make sure)(?: that)? |确保 ?:? ?)"
# These words also start an action, such as "Confirm the order", so they need a predicate about the screen.
_AMBIGUOUS_KEYWORD = rf"(?:{_ENSURE_KEYWORD}|(?:check(?: if| whether)?|confirm) |确认 ?:? ?)"
_KEYWORD_PATTERN = (
    rf"(?P<explicit>{ASSERT_KEYWORD})|(?P<wait>wait (?:for|until) |等(?:待|到) ?:? ?)"
    rf"|(?P<verify>{_VERIFY_KEYWORD})|(?P<ambiguous>{_AMBIGUOUS_KEYWORD})|"
)
_EXACT = rf"(?:{PLACEHOLDER_PATTERN}|{VARIABLE_PATTERN})"
_QUOTED_TARGET = rf"(?:the )?{_EXACT}(?: ?(?:{ROLE_SUFFIX_PATTERN}))?"
# "Your cart is empty" and 购物车为空 are messages of apps, so the subject must be quoted or a field.
VALUE_TARGET_PATTERN = (
    rf"(?:{_QUOTED_TARGET}|{BARE_FIELD_PATTERN}|the .+ (?:field|box)|.+输入框|(?:id|标识) ?:? ?{PLACEHOLDER_PATTERN})"
)
_SHOWN = r"(?:visible|shown|displayed|present|showing|there|on (?:the )?screen)(?: on (?:the )?(?:screen|page))?"
_SHOULD = r"(?:should|must|to)"
_SHOULD_NOT = r"(?:should not|shouldn't|must not|not to|to not|should no longer)"
_VIEWER = r"(?:(?:i|we|you|(?:the )?user) )?"
_HAS_VALUE = r"(?:shows?|displays?|reads?|says?|ha(?:s|ve) (?:the )?(?:text|value))"
_PAGE = r"(?:当前)?(?:[页界]面|屏幕)[上中里]?"
_SHOWS = r"(?:显示|出现|包含|存在|看到|看见|有)[了着]?"
_MODAL = r"应[该当]?"
_NOT = r"(?:不应[该当]?|不再|不会|不|没有?|未)"
_SHOULD_PATTERN = (
    rf"\b(?:should|must)(?: not|n't)? (?:be|see|show|display|contain|have|equal|appear|exist|disappear|match|read)\b"
    rf"|{_MODAL}(?:{_SHOWS}|可见|可用|消失|等于|大于|小于)|应[该当]?[为是]"
)
_SCREEN_PREDICATE = (
    rf".+ is (?:visible|gone)|(?:{_QUOTED_TARGET}) (?:is (?:enabled|disabled|(?:not )?empty)|contains .+)"
)
_TIMEOUT_PATTERN = (
    r"(?:,? ?(?:for up to|for|up to|within|最多) ?[\d.]+ ?(?:s|secs?|seconds?|秒钟?|mins?|minutes?|分钟))?$"
)
# The first pattern that matches the whole statement applies. A negation precedes the form that it negates.
_REWRITES = [
    (rf"{_VIEWER}(?:{_SHOULD_NOT}|do(?:es)? not|do(?:es)?n't|cannot|can't|no longer) sees? (.+)", r"\1 is gone"),
    (rf"{_VIEWER}(?:should|must|can|to) see (.+)", r"\1 is visible"),
    (r"(?:i|we|you|(?:the )?user) sees? (.+)", r"\1 is visible"),
    (rf"(?:the )?(?:screen|page|app) (?:{_SHOULD_NOT}|does not|doesn't) (?:show|display|contain) (.+)", r"\1 is gone"),
    (rf"(?:the )?(?:screen|page|app) (?:{_SHOULD} )?(?:show|display|contain)s? (.+)", r"\1 is visible"),
    (rf"(?:there is )?(?:no|not visible) ({_QUOTED_TARGET})", r"\1 is gone"),
    (rf"(?:there is|visible) ({_QUOTED_TARGET})", r"\1 is visible"),
    (rf"(.+?) (?:is not|isn't|is no longer|are not|{_SHOULD_NOT} be) {_SHOWN}", r"\1 is gone"),
    # "User does not exist" and "Post is hidden" are messages of apps, so their subject must be quoted.
    (rf"({_QUOTED_TARGET}) (?:(?:does not|doesn't) exist|is (?:hidden|absent|invisible))", r"\1 is gone"),
    (rf"(.+?) (?:(?:does not|doesn't) appear|{_SHOULD_NOT} (?:exist|appear)|has disappeared)", r"\1 is gone"),
    (rf"(.+?) {_SHOULD} (?:be (?:hidden|absent|invisible|gone)|disappear)", r"\1 is gone"),
    (rf"({_QUOTED_TARGET}) (?:(?:is still|{_SHOULD} still be) {_SHOWN}|still exists)", r"\1 is visible"),
    (rf"({_QUOTED_TARGET}) ?(?:仍然?|依然|还)(?:存在|可见|显示|在)", r"\1 is visible"),
    (rf"(.+?) (?:(?:is|are|{_SHOULD} be) {_SHOWN}|{_SHOULD} (?:appear|exist)|appears|exists)", r"\1 is visible"),
    (rf"(.+?) (?:is not|isn't|{_SHOULD_NOT} be) (?:enabled|clickable)", r"\1 is disabled"),
    (rf"(.+?) (?:is|{_SHOULD} be) (?:gr[ae]yed out|disabled)", r"\1 is disabled"),
    (rf"(.+?) (?:is|{_SHOULD} be) (?:clickable|enabled)", r"\1 is enabled"),
    (rf"(.+?) (?:is not|isn't|{_SHOULD_NOT} be) (?:on|checked)", r"\1 is off"),
    (r"(.+?) is (?:turned|switched) (on|off)", r"\1 is \2"),
    (rf"(.+?) {_SHOULD_NOT} (contain|equal) (.+)", r"\1 does not \2 \3"),
    (rf"(.+?) {_SHOULD} (contain|equal) (.+)", r"\1 \2s \3"),
    (rf"(.+?) {_SHOULD} match (.+)", r"\1 matches \2"),
    (rf"(.+?) {_SHOULD_NOT} be (.+)", r"\1 is not \2"),
    (rf"(.+?) {_SHOULD} be (.+)", r"\1 is \2"),
    (rf"(.+?) (?:{_SHOULD} )?{_HAS_VALUE} ({_EXACT})", r"\1 is \2"),
    # 显示设置 is itself a label, so an unquoted text needs the word for the page, or a modal verb.
    (rf"(?:{_PAGE}{_NOT}|不应[该当]?){_SHOWS} ?(.+)", r"\1 is gone"),
    (rf"(?:{_NOT}{_SHOWS}|没有|看不到) ?({_QUOTED_TARGET})", r"\1 is gone"),
    (rf"(?:{_PAGE}(?:{_MODAL})?|{_MODAL})能?{_SHOWS} ?(.+)", r"\1 is visible"),
    (rf"(?:能|可以)?{_SHOWS} ?({_QUOTED_TARGET})", r"\1 is visible"),
    (rf"({_QUOTED_TARGET}) ?{_NOT}(?:显示|出现|存在|可见)", r"\1 is gone"),
    (rf"(.+?) ?(?:不应[该当]?(?:显示|出现|存在|可见)|(?:{_MODAL}|已)?(?:消失|不存在|不可见))", r"\1 is gone"),
    (rf"({_QUOTED_TARGET}) ?已?(?:显示|出现)了?", r"\1 is visible"),
    (rf"(.+?) ?(?:{_MODAL}显示|(?:{_MODAL})?(?:出现|存在|可见))", r"\1 is visible"),
    (rf"(.+?) ?(?:{_MODAL})?(?:不可用|不可点击|[已被]禁用|已?置灰)", r"\1 is disabled"),
    (rf"(.+?) ?(?:{_MODAL})?(?:可用|可以?点击|已启用)", r"\1 is enabled"),
    (rf"({_QUOTED_TARGET}|.+?开关) ?(?:是|为|处于)(开启|打开|关闭)(?:的|状态)?", r"\1已\2"),
    (rf"({VALUE_TARGET_PATTERN}) ?(?:的?(?:内容|值))?(?:(?:不应[该当]?|不)[是为]|非)空的?", r"\1 is not empty"),
    (rf"({VALUE_TARGET_PATTERN}) ?(?:的?(?:内容|值))?(?:(?:{_MODAL})?[是为]空的?|已被?清空)", r"\1 is empty"),
    (rf"({_QUOTED_TARGET}) ?(?:{_MODAL}|已)?被?(?:勾选|选中)", r"\1 is on"),
    (rf"({_QUOTED_TARGET}) ?(?:未|没有)被?(?:勾选|选中|开启)", r"\1 is off"),
    (rf"(.+?) ?{_MODAL}((?:等于|大于|小于|包含|匹配).+)", r"\1\2"),
    (rf"([^$]+?) ?(?:不[是为]|不应[该当]?[是为]) ?({_EXACT})", r"\1 is not \2"),
    (rf"([^$]+?) ?(?:{_MODAL})?(?:显示为?|[是为]) ?({_EXACT}|[-$¥€£]?[\d.]+%?)", r"\1 is \2"),
]  # fmt: skip


class Statement(NamedTuple):
    """An assertion or a wait, in the grammar's own wording."""

    text: str
    original_text: str  # without the keyword and the timeout
    is_rewritten: bool
    is_explicit: bool  # its keyword has no other meaning, unlike "Verify" in a task for the agents


def parse_statement(masked_text: str) -> Statement | None:
    """Return the assertion or the wait that `masked_text` is, or None if it is another kind of step."""
    keyword = re.match(_KEYWORD_PATTERN, masked_text, re.IGNORECASE)
    assert keyword is not None  # the last alternative is empty
    body = masked_text[keyword.end() :]
    if not keyword.lastgroup and not re.search(
        rf"{_SHOULD_PATTERN}|^i (?:can |do not |don't )?see ", body, re.IGNORECASE
    ):
        return None
    timeout = re.search(_TIMEOUT_PATTERN, body, re.IGNORECASE)
    assert timeout is not None
    body = body[: timeout.start()]
    text = _rewrite_statement(body)
    if keyword.lastgroup == "wait" and re.search(r" to be ", body) and not _is_state_predicate(text):
        text = body
    if keyword.lastgroup == "ambiguous" and not re.fullmatch(_SCREEN_PREDICATE, text, re.IGNORECASE):
        return None
    if not keyword.lastgroup and (text == body or re.search(r"[,;]\s*\D", body)):
        return None
    prefix = "wait for " if keyword.lastgroup == "wait" else "assert "
    return Statement(prefix + text + timeout[0], body, text != body, keyword.lastgroup in ("explicit", "wait"))


def resembles_assertion(masked_text: str) -> bool:
    """Return whether `masked_text` starts with a word such as "Verify", or says what should be on the screen."""
    pattern = rf"{_VERIFY_KEYWORD}|[^,;:]*?(?:{_SHOULD_PATTERN})"
    return bool(re.match(pattern, masked_text, re.IGNORECASE))


def has_ensure_keyword(masked_text: str) -> bool:
    """Return whether `masked_text` may ask for a state to be checked, or for it to be brought about."""
    return bool(re.match(rf"{_ENSURE_KEYWORD}|check (?:if|whether) |check .+ (?:is|are) ", masked_text, re.IGNORECASE))


def _is_state_predicate(text: str) -> bool:
    return bool(re.search(rf" is (?:visible|gone|enabled|disabled|on|off|(?:not )?empty|{_EXACT})$", text))


def _rewrite_statement(body: str) -> str:
    for pattern, replacement in _REWRITES:
        if match := re.fullmatch(pattern, body, re.IGNORECASE):
            return match.expand(replacement)
    return body
