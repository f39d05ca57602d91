"""Decides whether a screen reports that a send or a payment has failed. A failure word alone is no such report."""

import re
from collections.abc import Collection

from mobile_agent.safety.send_context import SendContext, is_copy
from perception.geometry import get_vertical_gap, is_on_same_line
from perception.query.label_patterns import compile_alternatives
from perception.query.text_matching import get_normalized_labels
from perception.screen import Box, Screen, normalize_text

_FAILURE_WORD = compile_alternatives(
    r"not (?:sent|delivered)|failed|declined|unsuccessful|try again|retry|could(?:n['’]t| not)|失败|未发送|重试"
)
_SUBJECT = (
    r"(?:(?:your|the) )?(?:message|send(?:ing)?|delivery|submission|post|request|payment|transfer|transaction|card)"
)
# Matches a whole clause.
_FAILURE_STATUS = compile_alternatives(
    rf"(?:{_SUBJECT} )?(?:was |has )?(?:not (?:sent|delivered)|failed(?: to send)?|declined|unsuccessful)",
    r"(?:failed to|could(?:n['’]t| not)) (?:send|submit|post|deliver)(?: (?:your |the )?(?:message|form|comment))?",
    r"(?:please |tap to )?(?:try again|retry)(?: later)?",
    r"(?:消息)?(?:(?:发送|提交|发布|支付|付款|转账|交易)?失败|未发送)|(?:请|点击)?(?:稍后)?重试",
)
_CONTRADICTION = compile_alternatives(
    r"\b(?:processing|pending|paid|success\w*|thanks?|do not|don['’]t|never)\b",
    r"处理中|成功|已(?:支付|付款|提交)|请勿|不要",
)
_CLAUSE_SEPARATOR = re.compile(r"[.,;:!·•。]| [-–—] ")
_MAX_STATUS_GAP = 2  # between a message and its status, in heights of the status


def has_new_failure_word(baseline_labels: Collection[str], screen: Screen) -> bool:
    """Return whether a label that is not in `baseline_labels` mentions a failure or a retry, in any sense."""
    labels = get_normalized_labels(screen.elements)
    return any(_FAILURE_WORD.search(label) for label in labels if label not in baseline_labels)


def has_failure_status(context: SendContext, baseline_labels: Collection[str], screen: Screen) -> bool:
    """Return whether a label that is not in `baseline_labels` is a failure status of the send in `context`."""
    new_labels = [
        (label, element.box)
        for element in screen.elements
        for label in get_normalized_labels([element])
        if label not in baseline_labels and not is_copy(label, context.sent_text)
    ]
    if not context.is_feed:
        is_contradicted = any(_CONTRADICTION.search(label) for label, _ in new_labels)
        return not is_contradicted and any(any(_match_clauses(label, context)) for label, _ in new_labels)
    messages = [e.box for e in screen.elements if "editable" not in e.states and is_copy(e.text, context.sent_text)]
    return any(
        (matches := _match_clauses(label, context))
        and all(matches)
        and (not messages or _is_attached(box, max(messages, key=lambda message: message.top)))
        for label, box in new_labels
    )


def _match_clauses(label: str, context: SendContext) -> list[bool]:
    """Return whether each clause of `label` that has letters is a failure status, and not part of the sent text."""
    return [
        bool(_FAILURE_STATUS.fullmatch(clause.strip())) and normalize_text(clause) not in context.sent_text
        for clause in _CLAUSE_SEPARATOR.split(label)
        if any(map(str.isalpha, clause))
    ]


def _is_attached(status: Box, message: Box) -> bool:
    """Return whether `status` is beside `message`, or adjacent and aligned. An incoming message is further left."""
    is_aligned = status.left >= message.left - status.height or status.right >= message.right - status.height
    is_adjacent = get_vertical_gap(status, message) <= _MAX_STATUS_GAP * status.height
    return is_on_same_line(status, message) or (is_aligned and is_adjacent)
