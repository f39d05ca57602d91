"""Assigns each element to a region of the screen, from the UI tree and from the layout."""

import re
from collections.abc import Sequence
from dataclasses import replace

from perception.geometry import is_on_same_line
from perception.layout.keyboard import Keyboard, find_keyboard, find_keypad_keys
from perception.query.label_patterns import SUBMIT_LABEL
from perception.scaled_image import MAX_STATUS_BAR_HEIGHT, NAVIGATION_BAR_HEIGHT, ScaledImage
from perception.screen import SYSTEM_REGIONS, Box, Element, Region
from perception.ui_tree.parser import Node

APP_BAR_HEIGHT = 64  # dp
_MAX_NAVIGATION_BUTTON_COUNT = 4  # Back, Home, Recents, and a keyboard switcher or an accessibility button
_MAX_CONTENT_DEPTH = 8  # of the node android:id/content; apps use the same ID for deeper nodes
_CLOCK = re.compile(r"\d\d?:\d\d(?: ?[AP]M)?")
_BAR_REGIONS_BY_RESOURCE_ID: dict[str, Region] = {
    "statusBarBackground": "status_bar",
    "status_bar": "status_bar",
    "navigationBarBackground": "navigation_bar",
    "navigation_bar_frame": "navigation_bar",
}


def assign_regions(
    screenshot: ScaledImage, elements: Sequence[Element], nodes: Sequence[Node], overlay: Box | None, title: Box | None
) -> list[Element]:
    """Return `elements` with `region` set, and with the role `key` on the keys of a keyboard or a keypad.

    On input, exactly the elements that have a node of the UI tree have a region. `title` is the box of the page title.
    """
    system_bars = _find_system_bars(screenshot, nodes)
    keyboard, keypad_keys = find_keyboard(elements, screenshot.bounds.height), find_keypad_keys(elements)
    bottom_glyphs, is_navigation_bar = _find_bottom_glyphs(screenshot, elements)
    content_top, content_bottom = _find_content_range(screenshot, elements, nodes)
    app_bar_bottom = (screenshot.status_bar_height + APP_BAR_HEIGHT) * screenshot.density

    def get_region(element: Element) -> Region | None:
        center, has_node = element.box.center, element.region is not None
        if element.region in SYSTEM_REGIONS:
            return element.region
        if screenshot.is_in_status_bar(element.box):
            return "status_bar"
        # An app may draw its own content under a translucent bar.
        if not has_node and (region := next((region for region, box in system_bars if box.contains(center)), None)):
            return region
        if element in bottom_glyphs:
            return "navigation_bar" if is_navigation_bar else None
        if keyboard and keyboard.top <= center[1] <= keyboard.bottom:
            # A dump also lists the nodes that the keyboard covers, and a word may be a toast in front of it.
            is_word = element.kind == "text" and sum(map(str.isalpha, element.text)) > 1
            return "keyboard" if element in keyboard.keys or not (has_node or is_word) else None
        is_suggestion = keyboard is not None and _may_be_suggestion(element, keyboard, elements)
        if not has_node and (is_suggestion or not content_top <= center[1] < content_bottom):
            return None
        if overlay and overlay.contains(center):
            return "overlay"
        is_in_title_row = title is not None and is_on_same_line(element.box, title) and center[1] < app_bar_bottom
        return "app_bar" if is_in_title_row else element.region or "content"

    keys = keypad_keys | (keyboard.keys if keyboard else set())
    return [
        replace(e, region=get_region(e), role="key" if e in keys and e.role != "text_field" else e.role)
        for e in elements
    ]


def _find_system_bars(screenshot: ScaledImage, nodes: Sequence[Node]) -> list[tuple[Region, Box]]:
    """Return the bars whose bounds the UI tree reports. The node of an open notification shade is too tall to count."""
    max_thickness = 1.5 * MAX_STATUS_BAR_HEIGHT * max(screenshot.density, min(screenshot.gray.shape) / 600)
    return [
        (region, node.box)
        for node in nodes
        if (region := _BAR_REGIONS_BY_RESOURCE_ID.get(node.resource_id))
        and min(node.box.width, node.box.height) < max_thickness
    ]


def _find_content_range(screenshot: ScaledImage, elements: Sequence[Element], nodes: Sequence[Node]) -> tuple[int, int]:
    """Return the y range outside which a text may belong to a system bar or a keyboard that has no known layout."""
    width, height = screenshot.bounds.width, screenshot.bounds.height
    # The status bar of a tablet or of a phone in landscape is not measured, but its clock marks it.
    clocks = [e for e in elements if e.box.bottom < 0.07 * min(width, height) and _CLOCK.fullmatch(e.text)]
    top = clocks[0].box.bottom if clocks and not screenshot.is_phone else 0
    # Android shrinks an activity's content view to the area above the keyboard. That of a dialog is smaller.
    content_boxes = (node.box for node in nodes if node.resource_id == "content" and node.index < _MAX_CONTENT_DEPTH)
    page_box = next((box for box in content_boxes if box.width > 0.9 * width and box.top < 0.15 * height), None)
    return top, page_box.bottom if page_box else height


def _find_bottom_glyphs(screenshot: ScaledImage, elements: Sequence[Element]) -> tuple[list[Element], bool]:
    """Return the glyphs without a node where a navigation bar would be, and whether they form one.

    OCR may recognize a navigation button as one character. A bottom bar with words belongs to the app.
    """
    bar_top = screenshot.bounds.bottom - NAVIGATION_BAR_HEIGHT * screenshot.density
    members = [element for element in elements if element.region is None and element.box.top > bar_top]
    if not screenshot.is_phone or any(element.kind == "text" and len(element.text) > 1 for element in members):
        return [], False
    has_back_button = any(element.text == "back" for element in members)
    return members, has_back_button and len(members) <= _MAX_NAVIGATION_BUTTON_COUNT


def _may_be_suggestion(element: Element, keyboard: Keyboard, elements: Sequence[Element]) -> bool:
    """Return whether `element` is in the keyboard's suggestion band. A row with a Send button belongs to the app."""
    return keyboard.suggestion_top <= element.box.center[1] < keyboard.top and not any(
        is_on_same_line(other.box, element.box) and SUBMIT_LABEL.match(other.text) for other in elements
    )
