"""Serializes a layout tree as the XML of `uiautomator dump`."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from mobile_agent.virtual.ui.layout import LayoutNode
from mobile_agent.virtual.ui.view import View

_XML_DECLARATION = "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>"
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def serialize_hierarchy(window: LayoutNode | None = None, package: str = "") -> str:
    """Return the XML of `window`, or an empty hierarchy if `window` is None."""
    root = Element("hierarchy", rotation="0")
    if window:
        _append_node(root, window, package)
    xml = tostring(root, "unicode", short_empty_elements=window is not None)
    return _XML_DECLARATION + _INVALID_XML_CHARACTER.sub(".", xml)


def _get_class_name(view: View) -> str:
    if view.is_scrollable:
        return "androidx.recyclerview.widget.RecyclerView"
    if view.widget_class:
        return f"android.widget.{view.widget_class}"
    if view.text:
        return "android.widget.Button" if view.on_tap else "android.widget.TextView"
    if view.icon:
        return "android.widget.ImageButton" if view.on_tap else "android.widget.ImageView"
    return "android.widget.FrameLayout" if view.axis == "stack" else "android.widget.LinearLayout"


def _append_node(parent: Element, node: LayoutNode, package: str) -> None:
    view, (left, top, right, bottom) = node.view, node.visible_bounds
    flags = {
        "checkable": view.is_checked is not None,
        "checked": view.is_checked,
        "clickable": view.is_clickable,
        "enabled": True,
        "focusable": view.is_clickable,
        "focused": view.cursor_index is not None,
        "scrollable": node.max_scroll_offset,
        "long-clickable": view.on_long_press or view.field_state,
        "password": view.field_state and view.field_state.is_password,
        "selected": False,
    }
    attributes = {
        "index": str(len(parent)),
        "text": view.text,
        "resource-id": view.resource_id and f"{package}:id/{view.resource_id}",
        "class": _get_class_name(view),
        "package": package,
        "content-desc": view.description,
        **{name: "true" if value else "false" for name, value in flags.items()},
        "bounds": f"[{left},{top}][{right},{bottom}]",
        "hint": view.field_state.hint if view.field_state else "",
    }
    element = SubElement(parent, "node", attributes)
    for child in node.children:
        if child.view.is_in_tree:
            _append_node(element, child, package)
