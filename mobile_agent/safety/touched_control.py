"""Finds the control that a touch hits: its elements, its labels, and how it behaves."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from mobile_agent.safety.lexicon import ParsedText, parse_text
from mobile_agent.safety.page_context import parse_labels
from mobile_agent.safety.wording import find_commands
from perception.geometry import is_on_same_line
from perception.query.elements import find_elements_at
from perception.screen import TOGGLE_STATES, Box, Element, Point, Screen
from perception.ui_tree.parser import parse_tree

type ControlType = Literal["button", "row", "toggle", "tab", "text", "unknown"]

_MAX_ROW_MEMBER_COUNT = 6
_MAX_TAB_BAR_POSITION = 0.17  # of the screen's height
_TYPES_BY_ROLE: dict[str | None, ControlType] = {
    "button": "button",
    "key": "button",
    "list_row": "row",
    "toggle": "toggle",
    "tab": "tab",
    "text": "text",
}


@dataclass(frozen=True)
class TouchedControl:
    type: ControlType
    element: Element  # the smallest element at the touch point
    members: list[Element]  # the elements that belong to the same button or row
    labels: list[ParsedText]  # of the elements at the touch point, and of the first text of their row

    @property
    def may_be_button(self) -> bool:
        return self.type in ("button", "unknown")

    @property
    def text(self) -> str:
        return self.labels[0].text if self.labels else ""

    def has_tag(self, *tags: str) -> bool:
        return any(label.has_tag(*tags) for label in self.labels)


def find_touched_control(screen: Screen, point: Point) -> TouchedControl | None:
    """Return None if the touch only focuses a field or hits a decoration. A touch on no element has no label."""
    hits = find_elements_at(screen, point) or [Element(0, "icon", "", Box(*point, *point).expand(1), point)]
    if screen.tree is None and _may_be_misdetected_button(hits[0]):
        return TouchedControl("unknown", hits[0], hits[:1], parse_labels(hits[0]))
    targets = [element for element in hits if "editable" not in element.states]
    if not targets or (hits[0] not in targets and hits[0].box.contains(point)):
        return None
    if _is_decoration(screen, targets[0]):
        return None
    element, control_type = targets[0], _TYPES_BY_ROLE.get(targets[0].role, "unknown")
    if control_type == "button" and parse_labels(element):  # a container's description also names its other buttons
        targets = [target for target in targets if target is element or target.role == "button"]
    members = targets
    if element.states & TOGGLE_STATES:
        control_type = "toggle"
    elif control_type in ("row", "text", "unknown") and "clickable" in element.states and screen.tree:
        members = _find_container_members(screen, point) or targets
        if control_type != "row":
            control_type = "button" if sum(member.kind == "text" for member in members) <= 1 else "row"
    elif control_type == "unknown" and _is_in_tab_bar(screen, element):
        control_type = "tab"
    first_texts = [member for member in members if member.kind == "text"][:1]
    sources = dict.fromkeys([*targets, *first_texts] if len(members) <= _MAX_ROW_MEMBER_COUNT else targets)
    return TouchedControl(control_type, element, members, [label for e in sources for label in parse_labels(e)])


def _is_decoration(screen: Screen, element: Element) -> bool:
    """Return whether `element` has no node in the UI tree, and is behind a dialog or is the caption icon of a field."""
    if screen.tree is None or element.role is not None or "clickable" in element.states:
        return False
    fields = (other.box for other in screen.elements if "editable" in other.states)
    is_caption = any(is_on_same_line(box, element.box) and element.box.right <= box.left for box in fields)
    # The scrim of a dialog has no node, so no node outside the dialog shows that the dialog is modal.
    is_behind_dialog = screen.is_obscured(element) and not any(
        other.is_text_exact and screen.is_obscured(other) for other in screen.elements
    )
    return is_behind_dialog or (is_caption and element.kind == "icon")


def _may_be_misdetected_button(element: Element) -> bool:
    """Without a UI tree, a role is a prediction, and does not exempt a label that is nothing but a command."""
    if not (element.role in ("text_field", "tab", "toggle") or "editable" in element.states):
        return False
    return any(c.is_explicit and c.object_length <= 1 for c in find_commands(parse_text(element.text)))


def _is_in_tab_bar(screen: Screen, element: Element) -> bool:
    """Return whether `element` is one of several short texts in a row directly below the app bar."""
    if screen.overlay or element.region == "app_bar" or element.point[1] > screen.size[1] * _MAX_TAB_BAR_POSITION:
        return False
    row = [other for other in screen.elements if other.kind == "text" and is_on_same_line(other.box, element.box)]
    return element in row and len(row) > 1 and all(len(e.text) <= 12 and e.text.replace(" ", "").isalpha() for e in row)


def _find_container_members(screen: Screen, point: Point) -> list[Element]:
    """Return the elements inside the smallest clickable node at `point`, except for buttons of their own."""
    boxes = [box for box in _list_clickable_boxes(screen.tree or "", screen.size) if box.contains(point)]
    if not boxes:
        return []
    container = min(boxes, key=lambda box: box.area)
    return [
        element
        for element in screen.foreground_elements
        if container.contains(element.box.center) and (element.role != "button" or element.box.contains(point))
    ]


@lru_cache(maxsize=2)
def _list_clickable_boxes(tree: str, size: tuple[int, int]) -> list[Box]:
    return [node.box for node in parse_tree(tree, Box(0, 0, *size)) if "clickable" in node.states]
