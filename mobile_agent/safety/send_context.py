"""Decides whether a page with an unchanged title has moved on to another question, item or recipient since a send."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from rapidfuzz import fuzz

from perception.geometry import get_vertical_gap, is_on_same_line
from perception.query.label_patterns import compile_alternatives
from perception.query.text_matching import normalize_label, normalize_ocr_text
from perception.screen import SYSTEM_REGIONS, Box, Screen, normalize_text

_MIN_OCR_SIMILARITY = 90  # percent, between an exact text and OCR's reading of it
_MAX_ANSWER_LENGTH = 12  # of a reply that two questions in a chat may share
_SCROLL_DISTANCE = 1 / 8  # of the screen height; a longer question moves a label by less

_QUESTION = compile_alternatives(r"[?؟]\W*$", r"^(?:question|step|page|q)\W*\d|第 ?\d+ ?[题步页]")
_PROGRESS = re.compile(r"(\d+) ?(?:/|[^\W\d]{1,4}) ?(\d+)")  # 2/5, 2 of 5, 2 von 5
_RECIPIENT_LABEL = compile_alternatives(r"^(?:to|recipients?|收件人|收信人|收款[人方]|发给)(?:$| ?:)")
_RELATIVE_TIME = compile_alternatives(r"\bago$|just now|[秒钟时]前$|刚刚")
_RETRY_QUESTION = compile_alternatives(
    r"(?:send|submit|post) (?:it )?again|already (?:sent|submitted)|(?:重复|再次)(?:提交|发送)"
)
_CONFIRMATION = compile_alternatives(
    r"thank|success|submitted|has been|\b(?:order|payment|transfer) (?:placed|confirmed|received|sent|complete)",
    r"成功|已(?:提交|支付|发送|下单)|[感谢]谢",
)
_STATUS = compile_alternatives(
    _CONFIRMATION.pattern,
    _RETRY_QUESTION.pattern,
    r"\b(?:sent|saved|posted|received|recorded|sending|submitting|processing|please wait|again)\b|(?:发送|提交|处理)中",
)


class PageText(NamedTuple):
    text: str
    box: Box
    is_exact: bool


@dataclass(frozen=True)
class PageContent:
    """What a page showed, as plain data."""

    height: int
    texts: tuple[PageText, ...]  # in reading order, without the system bars, the keyboard and the fields
    field_texts: tuple[str, ...]
    recipient: str | None  # None if no row names one
    selection: frozenset[str]  # the checked and the selected labels
    has_overlay: bool

    @classmethod
    def from_screen(cls, screen: Screen) -> Self:
        elements = [e for e in screen.elements if e.kind == "text" and e.region not in SYSTEM_REGIONS]
        labels = [e for e in elements if _RECIPIENT_LABEL.match(normalize_label(e.control_label or e.text))]
        recipient_row = "".join(e.text for e in elements if labels and is_on_same_line(e.box, labels[0].box))
        selected = (e for e in screen.elements if e.states & {"checked", "selected"})
        return cls(
            screen.size[1],
            tuple(
                PageText(normalize_label(e.text), e.box, e.is_text_exact)
                for e in elements
                if e.text and "editable" not in e.states
            ),
            tuple(e.text for e in elements if "editable" in e.states and e.text != e.description),
            normalize_ocr_text(recipient_row) if labels else None,
            frozenset(normalize_text(e.control_label or e.text or e.description) for e in selected),
            screen.overlay is not None,
        )

    def list_missing_texts(self, other: PageContent) -> list[PageText]:
        """Return the texts of this page that `other` does not show."""
        return [text for text in self.texts if not any(_is_same_text(text, candidate) for candidate in other.texts)]

    def is_contained_in(self, other: PageContent) -> bool:
        has_same_input = (self.field_texts, self.selection) == (other.field_texts, other.selection)
        return has_same_input and not self.list_missing_texts(other)

    def shows_new_text(self, text: str, baseline: PageContent, bottom: int) -> bool:
        """Return whether a text above `bottom` that `baseline` lacks shows the normalized `text`."""
        return any(is_copy(new.text, text) and new.box.bottom < bottom for new in self.list_missing_texts(baseline))


@dataclass(frozen=True)
class SendContext:
    content: PageContent  # before the send, without the texts that were typed
    input_top: int  # of the topmost filled field, or else of the button; a question is above it
    sent_text: str  # normalized; empty if nothing was typed
    is_feed: bool  # a chat or a list of comments, whose content changes by itself


def is_new_context(context: SendContext, current: PageContent) -> bool:
    """Return whether a send on `current` would answer another question, or reach another recipient, than `context`."""
    previous = context.content
    if None not in (previous.recipient, current.recipient) and previous.recipient != current.recipient:
        return True
    if context.is_feed:
        return _has_new_chat_question(context, current)
    removed, added = previous.list_missing_texts(current), current.list_missing_texts(previous)
    if _has_next_question(removed, added) and not any(_RETRY_QUESTION.search(text.text) for text in added):
        return True
    # Any other change may be the response to the send, so it counts only if nothing suggests that.
    if any(_STATUS.search(text.text) or is_copy(text.text, context.sent_text) for text in added):
        return False
    if previous.selection and current.selection and previous.selection != current.selection:
        return True
    return not _has_scrolled(context, current) and any(
        get_vertical_gap(old.box, new.box) < old.box.height and _get_letters(old) != _get_letters(new)
        for old in removed
        for new in added
        if old.box.center[1] < context.input_top and _get_letters(old) and _get_letters(new)
    )


def has_confirmation(baseline: PageContent, current: PageContent) -> bool:
    """Return whether `current` has a new text such as "Order placed"."""
    return any(_CONFIRMATION.search(text.text) for text in current.list_missing_texts(baseline))


def has_confirmation_dialog(baseline: PageContent, current: PageContent) -> bool:
    """Return whether a dialog has opened that does not report an earlier send, and so asks to confirm this one."""
    has_status = any(_STATUS.search(text.text) for text in current.list_missing_texts(baseline))
    return current.has_overlay and not baseline.has_overlay and not has_status


def _has_next_question(removed: list[PageText], added: list[PageText]) -> bool:
    if any(_QUESTION.search(text.text) for text in removed) and any(_QUESTION.search(text.text) for text in added):
        return True
    old_positions, new_positions = (
        {(int(index), int(total)) for text in texts for index, total in _PROGRESS.findall(text.text)}
        for texts in (removed, added)
    )
    # A character counter such as 3/200 only falls after a send.
    return any(old[0] < new[0] <= old[1] == new[1] for old in old_positions for new in new_positions)


def _has_new_chat_question(context: SendContext, current: PageContent) -> bool:
    """Return whether a short text answered the last message, a question, and another question has followed."""
    old_message, new_message = _get_last_message(context.content), _get_last_message(current)
    if not (old_message and new_message and 0 < len(context.sent_text) <= _MAX_ANSWER_LENGTH):
        return False
    is_other_message = not (_is_same_text(old_message, new_message) or is_copy(new_message.text, context.sent_text))
    return is_other_message and all(_QUESTION.search(message.text) for message in (old_message, new_message))


def _get_last_message(content: PageContent) -> PageText | None:
    """Skip the timestamps, and the row of the Send button, which is the last one."""
    texts = [text for text in content.texts if not is_on_same_line(text.box, content.texts[-1].box)]
    return next((text for text in reversed(texts) if not re.fullmatch(r"[\d:. ]+([AaPp][Mm])?", text.text)), None)


def _has_scrolled(context: SendContext, current: PageContent) -> bool:
    def get_distance(text: PageText) -> int:
        return min((abs(text.box.top - e.box.top) for e in current.texts if _is_same_text(text, e)), default=0)

    texts = (text for text in context.content.texts if text.box.center[1] < context.input_top)
    return any(get_distance(text) > _SCROLL_DISTANCE * current.height for text in texts)


def _is_same_text(first: PageText, second: PageText) -> bool:
    if first.is_exact == second.is_exact:
        return first.text == second.text or normalize_ocr_text(first.text) == normalize_ocr_text(second.text)
    has_same_digits = re.findall(r"\d+", first.text) == re.findall(r"\d+", second.text)
    return (
        has_same_digits and fuzz.ratio(normalize_text(first.text), normalize_text(second.text)) >= _MIN_OCR_SIMILARITY
    )


def is_copy(screen_text: str, sent_text: str) -> bool:
    """Return whether `screen_text` shows the normalized `sent_text`. A short one may be a word of any question."""
    shown = normalize_text(screen_text)
    if min(len(shown), len(sent_text)) > _MAX_ANSWER_LENGTH:
        return fuzz.partial_ratio(shown, sent_text) >= _MIN_OCR_SIMILARITY
    return bool(sent_text) and sent_text in (shown, shown.rstrip(".!。~"), shown.rpartition(":")[2])


def _get_letters(text: PageText) -> str:
    """Return `text` without what changes in a counter or a timestamp."""
    return "" if _RELATIVE_TIME.search(text.text) else re.sub(r"[\W\d]|s\b", "", text.text)
