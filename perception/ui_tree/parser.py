"""Parses a uiautomator dump into a flat list of the nodes that intersect the screen."""

import logging
import re
from dataclasses import dataclass
from xml.parsers import expat

from perception.geometry import intersect_boxes
from perception.screen import Box, Region, Role, State
from perception.ui_tree.roles import infer_region, infer_role

MAX_XML_LENGTH = 32_000_000  # characters
MAX_NODE_COUNT = 50_000
BOUNDS_PATTERN = re.compile(r"\[(-?\d{1,9}),(-?\d{1,9})\]\[(-?\d{1,9}),(-?\d{1,9})\]")
TEXT_FIELD_CLASSES = ("EditText", "AutoCompleteTextView", "SearchAutoComplete")
_LOGGER = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Node:
    index: int  # in drawing order: a node is drawn over those with a lower index
    last_descendant_index: int  # equal to `index` for a leaf
    parent: Node | None
    box: Box
    text: str
    description: str
    states: frozenset[State]
    resource_id: str  # without the package prefix
    class_name: str
    hint: str
    role: Role | None
    region: Region

    @property
    def is_leaf(self) -> bool:
        return self.last_descendant_index == self.index


def parse_tree(xml: str, screen_bounds: Box) -> list[Node]:
    """Return the nodes, clipped to `screen_bounds`, or an empty list if `xml` is malformed or exceeds the limits."""
    start, end = xml.find("<hierarchy"), xml.rfind("</hierarchy>")
    if not 0 <= start < end or len(xml) > MAX_XML_LENGTH or xml.count("<node") > MAX_NODE_COUNT:
        _LOGGER.debug("Ignored a UI dump of %d characters: it is incomplete or exceeds the limits", len(xml))
        return []
    nodes: list[Node] = []
    stack: list[Node | None] = [None]

    def handle_start_tag(_tag: str, attributes: dict[str, str]) -> None:
        parent = stack[-1]
        match = BOUNDS_PATTERN.fullmatch(attributes.get("bounds", ""))
        box = intersect_boxes(Box(*map(int, match.groups())), screen_bounds) if match else None
        if box and box.area and attributes.get("visible-to-user") != "false":
            nodes.append(_create_node(len(nodes), parent, box, attributes))
            stack.append(nodes[-1])
        else:
            stack.append(parent)

    def handle_end_tag(_tag: str) -> None:
        if node := stack.pop():
            node.last_descendant_index = len(nodes) - 1

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = handle_start_tag, handle_end_tag
    try:
        # Starting at the root element skips any DOCTYPE, so no entity is expanded.
        parser.Parse(xml[start:end] + "</hierarchy>", True)
    except expat.ExpatError, UnicodeEncodeError:
        _LOGGER.debug("Ignored a UI dump of %d characters: it is not well-formed XML", len(xml))
        return []
    return nodes


def _create_node(index: int, parent: Node | None, box: Box, attributes: dict[str, str]) -> Node:
    def is_set(name: str) -> bool:
        return attributes.get(name) == "true"

    class_name, resource_id = attributes.get("class", ""), attributes.get("resource-id", "").split("/")[-1]
    is_editable = class_name.endswith(TEXT_FIELD_CLASSES) or is_set("editable") or is_set("password")
    flags: dict[State, bool] = {
        "clickable": is_editable or is_set("clickable") or is_set("checkable"),
        "editable": is_editable,
        "focused": is_editable and is_set("focused"),
        "password": is_set("password"),
        "checked": is_set("checked"),
        "unchecked": is_set("checkable") and not is_set("checked"),
        "selected": is_set("selected"),
        "disabled": attributes.get("enabled") == "false",
    }
    text, hint = attributes.get("text", "").strip(), attributes.get("hint", "").strip()
    description = attributes.get("content-desc", "").strip() or hint
    if class_name.endswith("WebView"):  # its text is the title of the page, which it does not draw
        text = description = ""
    if is_set("password") and text != hint:
        text = "•" * len(text)
    states = frozenset(state for state, is_active in flags.items() if is_active)
    role = infer_role(class_name, parent.class_name if parent else "", states, has_text=bool(text))
    region = infer_region(attributes.get("package", ""), resource_id, parent.region if parent else "content")
    return Node(index, index, parent, box, text, description, states, resource_id, class_name, hint, role, region)
