"""The one record of what the run has typed, and where. Pixels alone do not show that a text is in a field."""

from dataclasses import dataclass, field

from rapidfuzz import fuzz

from controller.actions import Action, Copy, HideKeyboard, Press, Rotate, Scroll, ScrollTo, SelectAll, Type
from mobile_agent.observation.models import Observation
from mobile_agent.safety.takeover import is_password_field
from perception.geometry import intersects_any
from perception.query.text_matching import find_whole_words
from perception.screen import Box, Element, Point, normalize_text

_NON_SUBMITTING_ACTIONS = (Type, SelectAll, Copy, HideKeyboard, Scroll, ScrollTo, Rotate)
_MIN_SIMILARITY = 80  # percent; allows for OCR errors, and for a field that formats its text
_HISTORY_LENGTH = 200


@dataclass
class TypedEntry:
    text: str
    app: str
    field_point: Point | None
    boxes: list[Box]  # of the elements that showed the text after it was typed
    existing_texts: frozenset[str]  # on the screen before it was typed
    is_password: bool
    may_be_submitted: bool = False
    is_sent: bool = False


@dataclass(repr=False)
class TypedTextTracker:
    """Its fields are plain data. Text that was read from a screen may contain a secret."""

    entries: list[TypedEntry] = field(default_factory=list)
    last_field: Point | None = None  # the point that was last tapped or typed at
    draft_fragments: list[str] = field(default_factory=list)  # typed into the current field since it got the focus
    has_draft_appeared: bool = False  # whether the last fragment changed the screen
    other_field_texts: list[str] = field(default_factory=list)  # normalized, of the other fields on the current page

    @property
    def draft(self) -> str:
        return "".join(self.draft_fragments)

    def record_text(self, action: Type, text: str, before: Observation, after: Observation, *, changed: bool) -> None:
        """Record an executed `Type` of `text`. `changed` is whether it changed the screen."""
        if not is_same_control(self.last_field, action.point, before):
            self.other_field_texts, self.draft_fragments = self.list_field_texts(), []
        self.draft_fragments = [text] if action.replace else [*self.draft_fragments, text]
        self.has_draft_appeared = changed or (self.has_draft_appeared and not text.strip())
        is_password = is_password_field(before.screen, action.point, self.last_field)
        self.last_field = action.point or self.last_field
        if text.strip():
            existing_elements = {(element.text, element.box) for element in before.screen.elements}
            new_elements = [e for e in after.screen.elements if (e.text, e.box) not in existing_elements]
            boxes = [element.box for element in new_elements if _shows_text(element, text)]
            existing_texts = frozenset(element.text for element in before.screen.elements)
            entry = TypedEntry(text, after.state.app, self.last_field, boxes, existing_texts, is_password)
            self.entries = [*self.entries[-_HISTORY_LENGTH:], entry]

    def record_input(self, action: Action, before: Observation) -> None:
        """Record any executed action. Typing, scrolling and closing the keyboard at most move a field."""
        closes_keyboard = isinstance(action, Press) and action.key == "back" and bool(before.state.keyboard)
        if action.changes_screen and not (closes_keyboard or isinstance(action, _NON_SUBMITTING_ACTIONS)):
            for entry in self.entries:
                entry.may_be_submitted = True

    def record_focus_change(self, point: Point | None, *, is_same_page: bool) -> None:
        self.other_field_texts = self.list_field_texts() if is_same_page else []
        self.last_field, self.draft_fragments = point, []

    def record_send(self, *, changed: bool) -> None:
        """Record a send. Without a change, its draft is still in the field."""
        self.other_field_texts = []
        if changed:
            self.draft_fragments = []
            for entry in self.entries:
                entry.is_sent = True

    def list_field_texts(self) -> list[str]:
        """Return the normalized text of each filled field on the current page, with the draft last."""
        return [*self.other_field_texts, *filter(None, [normalize_message(self.draft)])]

    def predict_field_texts(self, action: Type, text: str, observation: Observation) -> list[str]:
        """Return what `list_field_texts` would return if `text` were the whole content of the field of `action`."""
        is_same_field = is_same_control(self.last_field, action.point, observation)
        return [*(self.other_field_texts if is_same_field else self.list_field_texts()), normalize_message(text)]

    def find_typed_elements(self, observation: Observation) -> list[Element]:
        """Return the elements that show typed text which is still in its field, if no UI tree says so."""
        entries = [entry for entry in self.entries if entry.app == observation.state.app]
        return [
            element
            for element in observation.screen.elements
            if (element.role is None or not observation.screen.tree)
            and any(_is_in_field(element, entry) for entry in entries)
        ]

    def is_in_field(self, text: str, point: Point | None, observation: Observation) -> bool:
        """Return whether `text` was typed into the field at `point`, and is still there."""
        point, normalized_text = point or self.last_field, normalize_message(text)
        is_in_draft = self.has_draft_appeared and normalized_text in map(normalize_message, self.draft_fragments)
        if is_in_draft and is_same_control(self.last_field, point, observation):
            return True
        was_typed = any(
            (entry.app, normalize_message(entry.text)) == (observation.state.app, normalized_text)
            and is_same_control(entry.field_point, point, observation)
            for entry in self.entries
            if not entry.is_sent
        )
        # Elsewhere on the screen, the same text may be part of the next question, or be in another field.
        elements = observation.screen.elements
        fields = [e for e in elements if "editable" in e.states and is_same_control(e.point, point, observation)]
        candidates = fields or [e for e in elements if any(_is_in_field(e, entry) for entry in self.entries)]
        return was_typed and any(e.text != e.description and find_whole_words(text, e.text) for e in candidates)

    def is_in_other_plain_field(self, text: str, point: Point | None, observation: Observation) -> bool:
        """Return whether `text` was typed into a non-password field other than the field at `point`."""
        return any(
            not is_same_control(entry.field_point, point or self.last_field, observation)
            for entry in self.entries
            if normalize_message(entry.text) == normalize_message(text) and not (entry.is_password or entry.is_sent)
        )


def normalize_message(text: str) -> str:
    """Normalize `text` and strip its trailing punctuation, unless it consists of punctuation only."""
    return normalize_text(text).rstrip(".!。~") or normalize_text(text)


def is_same_control(first_point: Point | None, second_point: Point | None, observation: Observation) -> bool:
    """Return whether both points may target the same control. None matches any point."""
    if first_point is None or second_point is None:
        return True
    # The horizontal tolerance is large because a field is targeted either at its hint or at its center.
    x_tolerance, y_tolerance = observation.screen.size[0] * 0.4, min(observation.screen.size) / 20
    return abs(first_point[0] - second_point[0]) < x_tolerance and abs(first_point[1] - second_point[1]) < y_tolerance


def _shows_text(element: Element, text: str) -> bool:
    """Return whether `element` shows `text`, or one line of it."""
    shown, typed = normalize_text(element.text), normalize_text(text)
    is_long_enough = len(shown) >= min(len(typed) / 2, 4)
    return element.kind == "text" and is_long_enough and fuzz.partial_ratio(shown, typed) >= _MIN_SIMILARITY


def _is_in_field(element: Element, entry: TypedEntry) -> bool:
    if not _shows_text(element, entry.text):
        return False
    is_new_and_unsubmitted = not entry.may_be_submitted and element.text not in entry.existing_texts
    return is_new_and_unsubmitted or intersects_any(element.box, entry.boxes)
