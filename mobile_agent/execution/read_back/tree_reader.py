"""Reads a field back from the UI tree. It parses the raw XML, because a `Screen` has stripped texts."""

import re
from dataclasses import dataclass, replace
from xml.etree import ElementTree

from rapidfuzz.distance import Prefix

from controller.actions import Action, Press, Type
from mobile_agent.execution.read_back import comparison
from mobile_agent.execution.read_back.models import UNKNOWN_READING, FieldReading, TypedText
from mobile_agent.observation.models import Observation
from perception.geometry import get_bounding_box, is_on_same_line
from perception.screen import Box, Point

_FIELD_CLASS = re.compile("Edit|AutoComplete")
_PASSWORD_MASK = re.compile(r"[•●*·∙]+.?")  # the last character stays visible for a moment
_MIN_BOX_COUNT = 3
_MAX_BOX_LENGTH = 4
_MAX_BACKSPACE_COUNT = 40  # each is one device input


@dataclass(frozen=True, repr=False)
class TreeField:
    text: str  # an empty field reports its hint here, unless the dump has the `hint` attribute
    box: Box
    resource_id: str
    has_hint_attribute: bool
    is_focused: bool
    is_password: bool
    is_segmented: bool = False  # a row of boxes, such as those of a verification code


def read_field_from_tree(typed: TypedText, after: Observation) -> FieldReading:
    fields, previous_fields = list_fields(after), list_fields(typed.before) if typed.before.screen.tree else []
    previous_field = _find_target_field(previous_fields, typed.point)
    field = next((field for field in fields if field.is_focused), None)
    if not (field and (_is_masked(field) or comparison.resembles_typed_text(field.text, typed.text))):
        # A complete field may pass the focus on, and one that submits by itself opens another page.
        old_texts = [field.text for field in previous_fields] or typed.before.screen.text.split("\n")
        known_texts = set(map(comparison.get_alphanumerics, old_texts))
        changed_fields = (f for f in fields if comparison.get_alphanumerics(f.text) not in known_texts)
        if other := next((f for f in changed_fields if comparison.resembles_typed_text(f.text, typed.text)), None):
            field = other
        elif field is None or not _is_same_field(field, previous_field, typed.before, after):
            return UNKNOWN_READING
    if field.is_password and not field.text:
        return UNKNOWN_READING  # some Android versions dump no text for a password field
    visible_texts = [previous_field.text] if previous_field else _list_texts_in_field(typed, field)
    if _is_masked(field):
        return _compare_password(typed, field, previous_field, visible_texts)
    return _compare_text(typed, field, previous_field, visible_texts)


def get_raw_tree(observation: Observation) -> str | None:
    return observation.tree.result() if observation.tree and observation.tree.done() else None


def list_fields(observation: Observation) -> list[TreeField]:
    """Return the text fields in document order. A row of short boxes that has the focus counts as one field."""
    xml = get_raw_tree(observation) or ""
    try:
        # Starting at the root element omits any DOCTYPE, so no entity is expanded.
        nodes = ElementTree.fromstring(xml[xml.find("<hierarchy") :]).iter("node")
    except ElementTree.ParseError, UnicodeEncodeError:
        return []
    fields = [field for node in nodes if (field := _parse_field(node.attrib))]
    row = [f for f in fields if any(other.is_focused and is_on_same_line(f.box, other.box) for other in fields)]
    if len(row) < _MIN_BOX_COUNT or any(len(field.text) > _MAX_BOX_LENGTH for field in row):
        return fields
    text, box = "".join(field.text for field in row), get_bounding_box(field.box for field in row)
    joined = replace(row[0], text=text, box=box, is_focused=True, is_segmented=True)
    return [joined, *(field for field in fields if field not in row)]


def _parse_field(attributes: dict[str, str]) -> TreeField | None:
    bounds = re.findall(r"-?\d{1,9}", attributes.get("bounds", ""))
    is_editable = _FIELD_CLASS.search(attributes.get("class", "")) or attributes.get("editable") == "true"
    is_password = attributes.get("password") == "true"
    if not (is_editable or is_password) or len(bounds) != 4:
        return None
    text, hint = attributes.get("text", ""), attributes.get("hint")
    return TreeField(
        "" if text == hint else text,
        Box(*map(int, bounds)),
        attributes.get("resource-id", ""),
        has_hint_attribute=hint is not None,
        is_focused=attributes.get("focused") == "true",
        is_password=is_password,
    )


def _find_target_field(fields: list[TreeField], point: Point | None) -> TreeField | None:
    targets = [field for field in fields if point and field.box.contains(point)]
    return next(iter(targets or (field for field in fields if field.is_focused)), None)


def _is_same_field(field: TreeField, previous_field: TreeField | None, before: Observation, after: Observation) -> bool:
    if (before.state.app, before.screen.title) != (after.state.app, after.screen.title):
        return False
    return previous_field is None or previous_field.resource_id == field.resource_id


def _is_masked(field: TreeField) -> bool:
    return field.is_password and bool(_PASSWORD_MASK.fullmatch(field.text))


def _list_texts_in_field(typed: TypedText, field: TreeField) -> list[str]:
    """Return the texts that OCR found in the field before typing. The keyboard may have moved the field since."""
    box, point = field.box, typed.point
    if point and not box.contains(point):
        box = Box(box.left, point[1] - box.height // 2, box.right, point[1] + box.height // 2)
    texts = [e.text for e in typed.before.screen.elements if e.kind == "text" and box.contains(e.box.center)]
    return ["".join(texts)] if field.is_segmented else texts


def _compare_password(
    typed: TypedText, field: TreeField, previous_field: TreeField | None, visible_texts: list[str]
) -> FieldReading:
    """Dots show only the length of the text."""
    previous_length: int | None = None
    if typed.should_replace:
        previous_length = 0
    elif previous_field:
        previous_length = len(previous_field.text) if _is_masked(previous_field) else 0
    added_length = len(field.text) - (previous_length or 0)
    if added_length in (len(typed.text), len(typed.text.encode("utf-16-le")) // 2):
        return FieldReading("match", box=field.box, is_password=True)
    if previous_length is None and added_length > len(typed.text):
        return UNKNOWN_READING
    repair_actions: tuple[Action, ...] = ()
    if previous_length and 0 < added_length <= _MAX_BACKSPACE_COUNT:
        repair_actions = _build_retyping_actions(added_length, typed.text)
    elif previous_length == 0 or (previous_length is None and any(map(comparison.get_alphanumerics, visible_texts))):
        repair_actions = (Type(text=typed.text, replace=True),)
    can_repair = field.is_focused and not field.is_segmented
    return FieldReading("mismatch", box=field.box, is_password=True, repair_actions=repair_actions * can_repair)


def _compare_text(
    typed: TypedText, field: TreeField, previous_field: TreeField | None, visible_texts: list[str]
) -> FieldReading:
    actual, text = field.text, typed.text
    prefix, suffix = ("", "") if typed.should_replace else _split_previous_text(actual, text, previous_field)
    if not (typed.should_replace or prefix or suffix):
        prefix = comparison.find_previous_text(actual, text, visible_texts)
    arrived = actual.removeprefix(prefix).removesuffix(suffix)
    reading = FieldReading("mismatch", actual, prefix + text + suffix, field.box, field.is_password)
    # Text that remains after a field was cleared is its hint.
    is_cleared = not text and not field.has_hint_attribute
    if is_cleared or _has_arrived(typed, reading, arrived, visible_texts):
        return replace(reading, status="match")
    if not actual or (not typed.should_replace and (not arrived or actual in visible_texts)):
        return replace(reading, has_no_input=True)
    # Without an earlier tree, text that is neither typed nor recognized by OCR may be the field's previous text.
    has_hint = any(visible_texts) and not any(comparison.resembles_typed_text(actual, old) for old in visible_texts)
    is_known = typed.should_replace or previous_field or has_hint or comparison.has_only_typed_characters(arrived, text)
    if not (is_known and field.is_focused):
        return reading
    # Backspace leaves the previous text untouched, even if the second attempt also fails.
    has_one_key_per_character = set(arrived) <= set(text) and all(c.isascii() or c.isalpha() for c in arrived)
    can_erase = has_one_key_per_character and len(arrived) <= _MAX_BACKSPACE_COUNT
    if can_erase and (prefix or suffix or field.is_segmented):
        return replace(reading, repair_actions=_build_retyping_actions(len(arrived), text))
    replacement = Type(text=text, replace=True).model_copy(update={"text": reading.expected})
    return reading if field.is_segmented else replace(reading, repair_actions=(replacement,))


def _split_previous_text(actual: str, text: str, previous_field: TreeField | None) -> tuple[str, str]:
    """Return the previous text before and after the cursor, or two empty strings if it is unknown or was replaced."""
    if previous_field is None or len(actual) < len(previous := previous_field.text):
        return "", ""
    prefix = previous[: Prefix.similarity(actual, previous)]
    suffix = previous.removeprefix(prefix)
    may_be_hint = not previous_field.has_hint_attribute
    if not actual.endswith(suffix) or (
        may_be_hint and comparison.count_edits(actual, text) <= comparison.count_edits(actual, prefix + text + suffix)
    ):
        return "", ""
    # An insertion that starts like the text after the cursor extends the common prefix, so try each cursor index.
    cursor_indexes = range(len(prefix), max(len(prefix) - len(text), 0) - 1, -1)
    exact_indexes = (i for i in cursor_indexes if actual == previous[:i] + text + previous[i:])
    index = next(exact_indexes, len(prefix))
    return previous[:index], previous[index:]


def _has_arrived(typed: TypedText, reading: FieldReading, arrived: str, visible_texts: list[str]) -> bool:
    actual, text = reading.actual, typed.text
    # A field that selects its text on focus keeps only the typed text.
    if arrived and comparison.matches_typed_text(actual, text):
        return True
    if comparison.matches_typed_text(arrived, text) or comparison.matches_typed_text(actual, reading.expected):
        return True
    head, found, tail = arrived.partition(text) if text else ("", "", "")
    if not found or comparison.has_only_typed_characters(head + tail, text):
        return False
    # An address bar appends a completion, and OCR may have missed the previous text.
    is_completion = not (head or text[-1].isdigit() or tail in visible_texts)
    return is_completion or not (tail or typed.should_replace)


def _build_retyping_actions(backspace_count: int, text: str) -> tuple[Action, ...]:
    return (*[Press(key="backspace")] * backspace_count, Type(text=text))
