"""Detects captchas and password fields, which may require a user takeover."""

import re
from collections.abc import Iterable

from mobile_agent.safety.lexicon import parse_text
from mobile_agent.safety.page_context import parse_labels
from perception.query.elements import find_elements_at
from perception.query.page_type import is_chat_page
from perception.screen import Element, Point, Screen, normalize_text


def has_captcha(screen: Screen) -> bool:
    return _has_tag(screen.elements, "captcha") and not is_chat_page(screen)


def has_password_label(screen: Screen) -> bool:
    return _has_tag(screen.elements, "credential")


def is_password_field(screen: Screen, point: Point | None, last_field: Point | None) -> bool:
    """Return whether text typed at `point`, or into the focused field if it is None, goes into a password field.

    Without a UI tree, the result depends on the hint at `point` or `last_field`.
    """
    if screen.tree:
        fields = (element for element in screen.elements if "password" in element.states)
        return any(field.box.contains(point) if point else "focused" in field.states for field in fields)
    field_point = point or last_field
    return (
        field_point is not None
        and not is_chat_page(screen)
        and _has_tag(find_elements_at(screen, field_point), "credential")
    )


def is_password_confirmation(screen: Screen, point: Point | None) -> bool:
    """Return whether the field at `point`, or else the focused field, repeats a password that is above it."""
    fields = find_elements_at(screen, point) if point else screen.focused_fields
    if not fields:
        return False
    above = [element for element in screen.elements if element.box.bottom <= fields[0].box.center[1]]
    if "password" in fields[0].states and any("password" in element.states for element in above):
        return True
    captions = [*fields, *sorted(above, key=lambda element: element.box.bottom)[-1:]]
    return any(_has_tag([caption], "repeat") and _has_tag([caption], "credential") for caption in captions)


def count_occurrences(text: str, sources: Iterable[str]) -> int:
    """Return the number of whole-token occurrences of `text` in `sources`.

    A keyword such as "password" counts only after a quotation mark or a colon. Elsewhere it is not a password value.
    """
    if text.isalpha() and parse_text(text).consists_of("credential"):
        return sum(
            normalize_text(source).count(f"{quote}{normalize_text(text)}") for source in sources for quote in "\"'“:"
        )
    token_pattern = re.compile(rf"(?<![A-Za-z0-9$]){re.escape(text)}(?![A-Za-z0-9])")
    return sum(len(token_pattern.findall(source)) for source in sources)


def _has_tag(elements: Iterable[Element], tag: str) -> bool:
    labels = (label for e in elements for label in (*parse_labels(e), parse_text(e.control_label)))
    return any(label.has_tag(tag) for label in labels)
