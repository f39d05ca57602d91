"""Prevents a field that failed its read-back from being submitted, until it has been corrected."""

from dataclasses import dataclass

from rapidfuzz import fuzz

from controller.actions import (
    Action,
    AppAction,
    Copy,
    HideKeyboard,
    OpenLink,
    Pinch,
    Press,
    Rotate,
    Scroll,
    ScrollTo,
    SelectAll,
    TakeOver,
    Tap,
    Type,
)
from mobile_agent.errors import ActionRejectedError
from mobile_agent.observation.models import Observation
from mobile_agent.safety.lexicon import parse_text
from mobile_agent.safety.wording import is_dismissal
from perception.geometry import is_on_same_line
from perception.query import label_patterns
from perception.query.text_matching import get_normalized_labels
from perception.screen import Box, Element, normalize_text

_NAVIGATION_ACTIONS = (AppAction, OpenLink)
_VIEWING_ACTIONS = (Scroll, ScrollTo, Pinch, HideKeyboard, Rotate)
_NON_SUBMITTING_KEYS = ("back", "home", "recent", "esc", "escape", "del", "delete", "backspace")
_VISIBLE_TAIL_LENGTH = 12  # a long text scrolls, so that only its end is visible
_MIN_VISIBLE_SCORE = 80


@dataclass(repr=False)
class MistypedField:
    app_id: str
    title: str
    box: Box | None
    actual: str | None  # None if it is masked on the screen; empty if nothing arrived
    expected: str
    has_left_page: bool = False


class MistypedFieldGuard:
    def __init__(self) -> None:
        self._fields: list[MistypedField] = []

    def add_field(self, field: MistypedField) -> None:
        self._fields.append(field)

    def record_typing(self, observation: Observation, box: Box | None, content: str, *, is_replacement: bool) -> None:
        """Release the field at `box` if its `content` is now correct. Text that is appended corrects nothing."""

        def is_corrected(field: MistypedField) -> bool:
            is_same_field = box is None or field.box is None or is_on_same_line(box, field.box)
            has_moved = is_replacement and bool(field.actual) and not _shows_text(observation, field)
            is_correct = is_replacement or field.actual == "" or (bool(content) and content == field.expected)
            return field.app_id == observation.state.app and (is_same_field or has_moved) and is_correct

        self._fields = [field for field in self._fields if not is_corrected(field)]

    def record_execution(self, action: Action, after: Observation) -> None:
        if isinstance(action, TakeOver):
            self._fields.clear()
        elif not (isinstance(action, Type | Scroll | ScrollTo) or after.screen.overlay):  # a dialog may offer Save
            for field in self._fields:
                field.has_left_page |= (field.app_id, field.title) != (after.state.app, after.screen.title)

    def is_field_visible(self, observation: Observation) -> bool:
        return any(_is_on_screen(field, observation) for field in self._fields)

    def check_action(self, action: Action, target: Element | None, observation: Observation) -> None:
        """Raise `ActionRejectedError` if `action` could submit a mistyped field. Any button may be the one."""
        fields = [field for field in self._fields if _is_on_screen(field, observation)]
        if fields and _may_submit(action, target, fields):
            raise ActionRejectedError(
                "A field on this page does not contain the text that was typed, so nothing may be submitted. "
                "Type its whole text again with replace=true, or go back."
            )


def _is_on_screen(field: MistypedField, observation: Observation) -> bool:
    if field.app_id != observation.state.app:
        return False
    # An app may keep the draft or discard it when its page is closed.
    is_same_page = field.title == observation.screen.title
    return not field.has_left_page or (is_same_page and (field.actual is None or _shows_text(observation, field)))


def _shows_text(observation: Observation, field: MistypedField) -> bool:
    tail = normalize_text(field.actual or "")[-_VISIBLE_TAIL_LENGTH:]
    screen_text = normalize_text(observation.screen.text)
    return bool(tail) and fuzz.partial_ratio(tail, screen_text) >= _MIN_VISIBLE_SCORE


def _may_submit(action: Action, target: Element | None, fields: list[MistypedField]) -> bool:
    labels = get_normalized_labels([target] if target else [])
    is_field = target is not None and "editable" in target.states
    if isinstance(action, Press):
        return action.key.lower() not in _NON_SUBMITTING_KEYS
    if isinstance(action, Type | SelectAll | Copy):  # its target is tapped first
        if target is None or is_field:
            return False
        is_button = "clickable" in target.states or any(map(label_patterns.SUBMIT_LABEL.match, labels))
        return is_button or not any(field.box is None or is_on_same_line(field.box, target.box) for field in fields)
    if isinstance(action, Tap):
        leaves_page = any(is_dismissal(text) or text.has_tag("leave") for text in map(parse_text, labels))
        return not (is_field or leaves_page)
    return not isinstance(action, (*_NAVIGATION_ACTIONS, *_VIEWING_ACTIONS))
