"""Merges UI tree nodes with detected elements. The tree supplies exact text and states, and the pixels visibility."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from rapidfuzz import fuzz

from perception.geometry import get_containment_ratio, is_on_same_line
from perception.layout.reading_order import MAX_ELEMENT_COUNT
from perception.scaled_image import ScaledImage
from perception.screen import TOGGLE_STATES, Box, Element, Point, State
from perception.ui_tree.hit_testing import HitTester
from perception.ui_tree.parser import Node

# Whether OCR found a node's text in the screenshot, the pixels rule the text out, or neither applies.
type _TextEvidence = Literal["confirmed", "absent", "unverified"]

INHERITED_STATES: frozenset[State] = TOGGLE_STATES | {"clickable", "selected", "disabled"}
MIN_TEXT_NODE_SIZE = 3  # dp
MAX_STACKED_NODE_COUNT = 20  # with identical bounds
MIN_TEXT_SIMILARITY = 70  # percent; below it, an OCR result and a node's text count as different texts


def merge_tree_nodes(
    screenshot: ScaledImage,
    detected_elements: Sequence[Element],
    nodes: Sequence[Node],
    overlay: Box | None,
    has_ocr: bool,
) -> list[Element] | None:
    """Return an element for each visible node, plus the detected elements that correspond to no node.

    Return None if no node yields an element, or if the tree describes a different screen.
    """
    nodes = _remove_clamped_nodes(screenshot, nodes)
    hit_tester, detections = HitTester(screenshot, nodes, overlay), _Detections(detected_elements)
    candidates = [node for node in nodes if node.text or node.description or "clickable" in node.states]
    candidates = [node for node in candidates if not screenshot.is_in_status_bar(node.box)][-2 * MAX_ELEMENT_COUNT :]
    text_nodes = _remove_redundant_nodes([node for node in candidates if node.text or "editable" in node.states])
    textless_nodes = [node for node in candidates if not node.text and "editable" not in node.states]
    elements_by_node, evidence_counts = _merge_text_nodes(screenshot, text_nodes, hit_tester, detections)
    buttons = [node for node in textless_nodes if node.is_leaf and "clickable" in node.states]
    blank_button_count = sum(_is_uniform(screenshot, node.box) for node in buttons)
    if _is_different_screen(evidence_counts, blank_button_count, len(buttons) - blank_button_count, has_ocr):
        return None
    ancestors = _AncestorSet(list(elements_by_node))
    for node in reversed(textless_nodes):  # children precede their parents
        point = hit_tester.find_tap_point(node)
        if point and (element := _create_textless_element(screenshot, node, point, detections, ancestors)):
            elements_by_node[node] = element
            ancestors.add_ancestors(node)
    if not elements_by_node:
        return None
    unmatched_elements = [hit_tester.add_clickable_state(element) for element in detections.list_unmatched()]
    return _propagate_row_states(elements_by_node) + unmatched_elements


def _remove_clamped_nodes(screenshot: ScaledImage, nodes: Sequence[Node]) -> list[Node]:
    """Remove the off-screen nodes whose bounds were clamped to the edge of the screen or of their list.

    A long web page has thousands, which would displace the visible nodes and count as evidence against the tree.
    """
    # Nested wrappers share their bounds too, but also their last descendant, so they count once.
    stack_sizes = Counter(box for box, _ in {(node.box, node.last_descendant_index) for node in nodes})
    min_text_size = MIN_TEXT_NODE_SIZE * screenshot.density
    return [
        node
        for node in nodes
        if stack_sizes[node.box] <= MAX_STACKED_NODE_COUNT
        and not (node.text and min(node.box.width, node.box.height) < min_text_size)
    ]


def _remove_redundant_nodes(nodes: Sequence[Node]) -> list[Node]:
    """Of a parent and a child with the same text, such as a table cell and its content, remove the stateless one."""
    candidates, redundant_nodes = set(nodes), set()
    for node in nodes:
        if (parent := node.parent) in candidates and parent and parent.text == node.text:
            if not parent.states and parent.role == "text":
                redundant_nodes.add(parent)
            elif not node.states and node.role == "text":
                redundant_nodes.add(node)
    return [node for node in nodes if node not in redundant_nodes]


def _merge_text_nodes(
    screenshot: ScaledImage, nodes: Sequence[Node], hit_tester: HitTester, detections: _Detections
) -> tuple[dict[Node, Element], Counter[_TextEvidence]]:
    """Return the element of each visible node, and the number of node texts in each category of evidence."""
    elements_by_node: dict[Node, Element] = {}
    evidence_counts: Counter[_TextEvidence] = Counter()
    for node in nodes:
        ocr_elements = [element for element in detections.find_within(node.box) if element.kind == "text"]
        matches = [element for element in ocr_elements if _is_text_match(element.text, node.text)]
        is_field = "editable" in node.states
        point = hit_tester.find_tap_point(node)
        # Visible text is a more reliable tap point than the center of its node, which a keyboard may occlude.
        if matches and not is_field and (point is None or hit_tester.is_unoccluded(node, matches[0].point)):
            point = matches[0].point
        if point is None and not matches:
            continue
        is_readable = bool(node.text) and "password" not in node.states
        is_absent = (
            is_readable and not matches and (_is_uniform(screenshot, node.box) or _has_other_text(node, ocr_elements))
        )
        evidence_counts["absent" if is_absent else "confirmed" if matches else "unverified"] += is_readable
        if is_field or not is_absent:
            elements_by_node[node] = _create_text_element(node, point or node.box.center, matches, detections)
    return elements_by_node, evidence_counts


def _is_different_screen(
    evidence_counts: Counter[_TextEvidence], blank_button_count: int, visible_button_count: int, has_ocr: bool
) -> bool:
    """Return whether most nodes are absent from the screenshot. A correct dump also lists a few invisible nodes."""
    present_count = evidence_counts["confirmed"] if has_ocr else evidence_counts["unverified"]
    absent_count = evidence_counts["absent"]
    if not present_count:
        return absent_count + blank_button_count > visible_button_count / 2 or (has_ocr and absent_count > 0)
    return absent_count > present_count + (present_count > 1)


class _Detections:
    """The elements detected in the screenshot, and which of them have been matched to a node."""

    def __init__(self, elements: Sequence[Element]) -> None:
        self._elements = elements
        self._centers = np.array([element.box.center for element in elements]).reshape(-1, 2)
        self._matched_elements: set[Element] = set()

    def find_within(self, box: Box) -> list[Element]:
        """Return the elements whose center is inside `box`."""
        inside_mask = ((self._centers >= box[:2]) & (self._centers < box[2:])).all(1)
        return [self._elements[index] for index in np.flatnonzero(inside_mask)]

    def mark_matched(self, elements: Sequence[Element]) -> None:
        self._matched_elements.update(elements)

    def list_unmatched(self) -> list[Element]:
        return [element for element in self._elements if element not in self._matched_elements]


class _AncestorSet:
    """The ancestors of the nodes that have an element."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._ancestors: set[Node] = set()
        for node in nodes:
            self.add_ancestors(node)

    def add_ancestors(self, node: Node) -> None:
        while node.parent and node.parent not in self._ancestors:
            node = node.parent
            self._ancestors.add(node)

    def __contains__(self, node: Node) -> bool:
        return node in self._ancestors


def _extract_alphanumerics(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text[:2000]).casefold()))


def _is_text_match(ocr_text: str, node_text: str) -> bool:
    shorter_text, longer_text = sorted((_extract_alphanumerics(ocr_text), _extract_alphanumerics(node_text)), key=len)
    if not shorter_text:
        return ocr_text == node_text
    if 3 * len(shorter_text) < len(longer_text) and len(shorter_text) < 10:
        # A substring this short occurs in any long text: a keyboard's letters would match every node behind them.
        return len(shorter_text) > 1 and (
            longer_text.startswith(shorter_text)
            or longer_text.endswith(shorter_text)
            or shorter_text == _extract_alphanumerics(node_text)
        )
    return fuzz.partial_ratio(shorter_text, longer_text) >= MIN_TEXT_SIMILARITY


def _has_other_text(node: Node, ocr_elements: Sequence[Element]) -> bool:
    """Return whether `ocr_elements`, none of which matches `node`, show that different text is drawn in its box.

    Only Latin and Chinese node text can be ruled out, because OCR misreads symbols and other scripts.
    """
    characters = _extract_alphanumerics(node.text)
    supported_count = sum(character < "\u0250" or "\u4e00" <= character <= "\u9fff" for character in characters)
    return supported_count >= 2 and sum(len(_extract_alphanumerics(element.text)) for element in ocr_elements) >= 2


def _is_uniform(screenshot: ScaledImage, box: Box) -> bool:
    patch = screenshot.to_dp(box).crop(screenshot.dp_gray)
    return not patch.size or int(patch.max()) - int(patch.min()) < 8


def _create_text_element(node: Node, point: Point, matches: Sequence[Element], detections: _Detections) -> Element:
    description = node.description if node.description != node.text else ""
    inner_elements = detections.find_within(node.box)
    if "editable" in node.states:
        field_texts = [e for e in inner_elements if e.kind == "text" and not _is_keyboard_key(e, inner_elements)]
        detections.mark_matched(field_texts)
        if not node.text and "password" not in node.states:
            description = description or " ".join(element.text for element in field_texts)
    elif matches:
        node_text = _extract_alphanumerics(node.text)
        fragments = [e for e in inner_elements if e.kind == "text" and _extract_alphanumerics(e.text) in node_text]
        detections.mark_matched([*matches, *fragments])
        if node.states & TOGGLE_STATES:  # the icon is the node's checkbox or radio button
            detections.mark_matched([element for element in inner_elements if element.kind == "icon"])
    elif len(inner_elements) <= 3:  # they are the node's text, misrecognized or classified as icons
        detections.mark_matched([e for e in inner_elements if get_containment_ratio(e.box, node.box) > 0.8])
    return _add_structure(Element(0, "text", node.text, node.box, point, node.states, description), node)


def _add_structure(element: Element, node: Node) -> Element:
    """Return `element` with the properties that only its `node` knows."""
    # A clickable container whose content has no element of its own is one button.
    role = node.role or ("button" if "clickable" in node.states else None)
    labels = {"text_field": node.hint or element.description, "toggle": node.text or node.description}
    return replace(
        element,
        region=node.region,
        role=role,
        resource_id=node.resource_id,
        control_label=labels.get(role or "", ""),
        is_text_exact=element.text == node.text and element.kind == "text",
    )


def _is_keyboard_key(element: Element, neighbors: Sequence[Element]) -> bool:
    return len(element.text) == 1 and sum(len(neighbor.text) == 1 for neighbor in neighbors) >= 5


def _create_textless_element(
    screenshot: ScaledImage, node: Node, point: Point, detections: _Detections, ancestors: _AncestorSet
) -> Element | None:
    """Return the element for a node without text, or None if the node is a container or is invisible."""
    if node in ancestors or node.box.area > screenshot.bounds.area / 2:
        return None
    if _is_uniform(screenshot, node.box) and not (node.states & TOGGLE_STATES):
        return None
    inner_elements = [element for element in detections.find_within(node.box) if element.box.area <= 2 * node.box.area]
    if node.box.width > 8 * node.box.height and not (inner_elements or node.description or node.states & TOGGLE_STATES):
        return None  # a row that is clipped at the edge of its list
    texts = [element for element in inner_elements if element.kind == "text"]
    if len(texts) > 1 and (not node.description or any(_is_keyboard_key(element, texts) for element in texts)):
        return None  # a canvas, web view or keyboard, whose individual texts are the targets
    matches = texts if len(texts) == 1 else [] if texts or len(inner_elements) > 3 else inner_elements
    detections.mark_matched(matches)
    largest_match = max(matches, key=lambda element: element.box.area, default=None)
    kind, text = (largest_match.kind, largest_match.text) if largest_match else ("icon", "")
    description = node.description or (
        node.parent.description if node.parent and node.parent.last_descendant_index == node.index else ""
    )
    if kind == "icon" and not text and not description:
        description = node.resource_id.replace("_", " ")
    return _add_structure(Element(0, kind, text, node.box, point, node.states, description), node)


def _find_row_node(node: Node) -> Node | None:
    """Return the nearest clickable ancestor of `node`, or else its parent if that has fewer than 8 descendants."""
    ancestor = node.parent
    for _ in range(12):
        if ancestor is None or "clickable" in ancestor.states:
            break
        ancestor = ancestor.parent
    if ancestor and "clickable" in ancestor.states:
        return ancestor
    return node.parent if node.parent and node.parent.last_descendant_index - node.parent.index < 8 else None


def _propagate_row_states(elements_by_node: dict[Node, Element]) -> list[Element]:
    """Return the elements, with the role and states of each row, and those of its only switch, copied to its labels."""
    members_by_row: dict[Node, list[Node]] = {}
    for node in sorted(elements_by_node, key=lambda node: node.index):
        if row := _find_row_node(node):
            members_by_row.setdefault(row, []).append(node)
    for row, members in members_by_row.items():
        switches = [node for node in members if node.states & TOGGLE_STATES]
        labels = [node for node in members if node.text and "clickable" not in node.states]
        for node in members:
            if "clickable" not in node.states:
                states = node.states | (row.states & INHERITED_STATES)
                role = row.role if row.role in ("list_row", "tab", "button") else elements_by_node[node].role
                elements_by_node[node] = replace(elements_by_node[node], states=states, role=role)
        if len(switches) == 1 and labels:
            switch, label = switches[0], labels[0]
            if "clickable" in row.states or is_on_same_line(switch.box, label.box):
                states = elements_by_node[label].states | (switch.states & TOGGLE_STATES)
                elements_by_node[label] = replace(elements_by_node[label], states=states)
    return list(elements_by_node.values())
