"""Converts Chromium's accessibility tree to the uiautomator nodes that Android's WebView derives from it."""

from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from benchmarks.web_display.page import PIXELS_PER_DP, BrowserPage
from mobile_agent.virtual.ui.layout import Rect, intersect_rects

_EDIT_TEXT, _SPINNER = "android.widget.EditText", "android.widget.Spinner"
# A node with one of these roles has its name as its text, and exposes no children.
_LEAF_CLASS_BY_ROLE = {
    "button": "android.widget.Button",
    "checkbox": "android.widget.CheckBox",
    "radio": "android.widget.RadioButton",
    "switch": "android.widget.ToggleButton",
    "slider": "android.widget.SeekBar",
    "progressbar": "android.widget.ProgressBar",
    "image": "android.widget.Image",
    "StaticText": "android.widget.TextView",
    **dict.fromkeys(("Date", "InputTime", "DateTime", "ColorWell"), _SPINNER),
    **dict.fromkeys(("tab", "option"), "android.view.View"),
}
_CONTAINER_CLASS_BY_ROLE = {
    "RootWebArea": "android.webkit.WebView",
    "tablist": "android.widget.TabWidget",
    "radiogroup": "android.widget.RadioGroup",
    "menuitem": "android.view.MenuItem",
    **dict.fromkeys(("list", "listbox"), "android.widget.ListView"),
    **dict.fromkeys(("table", "grid"), "android.widget.GridView"),
    **dict.fromkeys(("dialog", "alertdialog"), "android.app.Dialog"),
}
_CLICKABLE_ROLES = {"button", "checkbox", "radio", "switch", "link", "tab", "option", "menuitem", "combobox"}
_OMITTED_ROLES = {"InlineTextBox", "LineBreak"}


@dataclass(frozen=True)
class _DomNode:
    tag: str
    attributes: dict[str, str]
    bounds: Rect | None  # the visible part, in screen pixels
    is_clickable: bool
    is_scrollable: bool


def build_web_view_nodes(page: BrowserPage, viewport: Rect, package: str) -> list[Element]:
    """Return the WebView node of `page`, which covers `viewport`. The list is empty during a navigation."""
    tree = page.send_command("Accessibility.getFullAXTree")
    styles = ["overflow-x", "overflow-y", "position"]
    snapshot = page.send_command("DOMSnapshot.captureSnapshot", computedStyles=styles, includeDOMRects=True)
    metrics = page.send_command("Page.getLayoutMetrics")
    if not (tree and snapshot and metrics):
        return []
    converter = _TreeConverter(tree["nodes"], _read_dom_nodes(snapshot, metrics, viewport), package)
    return converter.convert_node(tree["nodes"][0])


def create_node(
    class_name: str, package: str, bounds: Rect, children: list[Element], values: dict[str, Any] | None = None
) -> Element:
    """Return a uiautomator node. `values` replaces the default attributes, and has booleans for flags."""
    flag_names = "checkable checked clickable enabled focusable focused scrollable long-clickable password selected"
    attributes = {
        **{"index": "0", "text": "", "resource-id": "", "class": class_name, "package": package, "content-desc": ""},
        **{name: name == "enabled" for name in flag_names.split()},
        "bounds": "[{},{}][{},{}]".format(*bounds),
        "hint": "",
        **(values or {}),
    }
    node = Element(
        "node", {name: str(value).lower() if isinstance(value, bool) else value for name, value in attributes.items()}
    )
    for index, child in enumerate(children):
        child.set("index", str(index))
        node.append(child)
    return node


def _read_dom_nodes(snapshot: dict[str, Any], metrics: dict[str, Any], viewport: Rect) -> dict[int, _DomNode]:
    """Return the rendered nodes of the main document by backend node ID."""
    strings, document, visual = snapshot["strings"], snapshot["documents"][0], metrics["cssVisualViewport"]
    nodes, layout = document["nodes"], document["layout"]
    scale = visual["scale"] * PIXELS_PER_DP
    layout_indexes = {node_index: index for index, node_index in reversed(list(enumerate(layout["nodeIndex"])))}
    clickable_indexes = set(nodes["isClickable"]["index"])
    is_page_scrollable = metrics["cssContentSize"]["height"] > visual["clientHeight"] + 1
    dom_nodes = {nodes["backendNodeId"][0]: _DomNode("#document", {}, viewport, False, is_page_scrollable)}
    # For each node, the clip of its children in normal flow, and that of its absolutely positioned descendants.
    clips: list[tuple[Rect | None, Rect | None]] = [(viewport, viewport)]
    for index in range(1, len(nodes["parentIndex"])):
        clip, absolute_clip = clips[nodes["parentIndex"][index]]
        if (layout_index := layout_indexes.get(index)) is not None:
            tag = strings[nodes["nodeName"][index]]
            styles = [strings[style] for style in layout["styles"][layout_index]]
            *overflows, position = styles if styles and tag != "#text" else ("visible", "visible", "static")
            clip = {"fixed": viewport, "absolute": absolute_clip}.get(position, clip)
            x, y, width, height = (length / PIXELS_PER_DP for length in layout["bounds"][layout_index])
            left, top = viewport[0] + (x - visual["pageX"]) * scale, viewport[1] + (y - visual["pageY"]) * scale
            rect = (round(left), round(top), round(left + width * scale), round(top + height * scale))
            bounds = clip and intersect_rects(rect, clip)
            has_clip = overflows != ["visible", "visible"] and tag not in ("HTML", "BODY", "#text")
            scroll_size, client_size = layout["scrollRects"][layout_index][2:], layout["clientRects"][layout_index][2:]
            is_scrollable = has_clip and any(
                overflow in ("auto", "scroll") and content_length > visible_length + 1
                for overflow, content_length, visible_length in zip(overflows, scroll_size, client_size, strict=False)
            )
            texts = [strings[text] if text >= 0 else "" for text in nodes["attributes"][index]]
            attributes = dict(zip(texts[::2], texts[1::2], strict=True))
            is_clickable = index in clickable_indexes and tag not in ("HTML", "BODY")
            dom_nodes[nodes["backendNodeId"][index]] = _DomNode(tag, attributes, bounds, is_clickable, is_scrollable)
            clip = bounds if has_clip and tag != "#text" else clip
            absolute_clip = absolute_clip if position == "static" else clip
        clips.append((clip, absolute_clip))
    return dom_nodes


class _TreeConverter:
    def __init__(self, nodes: list[dict[str, Any]], dom_nodes: dict[int, _DomNode], package: str) -> None:
        self._nodes = {node["nodeId"]: node for node in nodes}
        self._dom_nodes = dom_nodes
        self._package = package

    def convert_node(self, node: dict[str, Any]) -> list[Element]:
        """Return the uiautomator node for `node`, or those of its descendants if it is ignored or not visible."""
        role, name, value = (str(node.get(key, {}).get("value", "")).strip() for key in ("role", "name", "value"))
        dom_node = self._dom_nodes.get(node.get("backendDOMNodeId"))
        if role in _OMITTED_ROLES or (role == "StaticText" and not name):
            return []
        if node["ignored"] or not (dom_node and dom_node.bounds):
            return self._convert_children(node)
        states = {entry["name"]: entry["value"].get("value") for entry in node.get("properties", ())}
        checked_state = states.get("checked", states.get("pressed"))
        values = {
            "text": name,
            "resource-id": dom_node.attributes.get("id", ""),
            "checkable": checked_state is not None,
            "checked": checked_state == "true",
            "clickable": dom_node.is_clickable or role in _CLICKABLE_ROLES,
            "scrollable": dom_node.is_scrollable,
            "enabled": not states.get("disabled"),
            "password": dom_node.attributes.get("type") == "password",
            **{state: bool(states.get(state)) for state in ("focusable", "focused", "selected")},
        }
        children = []
        is_text_field = "editable" in states and (dom_node.tag in ("INPUT", "TEXTAREA") or states.get("focusable"))
        class_name = _EDIT_TEXT if is_text_field else _LEAF_CLASS_BY_ROLE.get(role)
        if role == "combobox" and dom_node.tag == "SELECT":
            class_name = _SPINNER
        if class_name in (_EDIT_TEXT, _SPINNER):
            hints = dict.fromkeys(filter(None, (name, dom_node.attributes.get("placeholder"))))
            text = str(node.get("value", {}).get("value", "")) if is_text_field else value
            values |= {"text": text, "hint": " ".join(hints), "clickable": True}
        elif not class_name:
            class_name, children = _CONTAINER_CLASS_BY_ROLE.get(role, "android.view.View"), self._convert_children(node)
            if role == "link":
                values |= {"text": "", "content-desc": name}
            elif role != "RootWebArea" and children and self._has_only_text(node):
                values["text"] = name or " ".join(child.get("text") for child in children)
                is_plain_text = role in ("generic", "paragraph", "heading")
                class_name, children = "android.widget.TextView" if is_plain_text else class_name, []
            elif role in ("cell", "row", "LayoutTableCell"):
                values["text"] = ""  # the name repeats the children
        return [create_node(class_name, self._package, dom_node.bounds, children, values)]

    def _list_children(self, node: dict[str, Any]) -> list[dict[str, Any]]:
        return [self._nodes[child_id] for child_id in node.get("childIds", ()) if child_id in self._nodes]

    def _convert_children(self, node: dict[str, Any]) -> list[Element]:
        return [element for child in self._list_children(node) for element in self.convert_node(child)]

    def _has_only_text(self, node: dict[str, Any]) -> bool:
        return all(
            self._has_only_text(child) if child["ignored"] else child["role"]["value"] in ("StaticText", "LineBreak")
            for child in self._list_children(node)
        )
