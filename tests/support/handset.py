"""Drives a `Display` without adb, by the labels in its UI dump, and provides a fake clock."""

import re
from xml.etree import ElementTree


class FakeClock:
    now = 0.0

    def __call__(self):
        return self.now


def get_nodes(display):
    return [node.attrib for node in ElementTree.fromstring(display.dump_ui_tree()).iter("node")]


def get_texts(display):
    return [node["text"] for node in get_nodes(display) if node["text"]]


def parse_bounds(node):
    return tuple(map(int, re.findall(r"\d+", node["bounds"])))


def get_center(node):
    left, top, right, bottom = parse_bounds(node)
    return (left + right) // 2, (top + bottom) // 2


def find_node(display, label):
    """Return the only node whose text, description or hint equals `label`."""
    matches = [node for node in get_nodes(display) if label in (node["text"], node["content-desc"], node.get("hint"))]
    assert len(matches) == 1, f"label={label!r} matches {len(matches)} nodes, expected 1. Texts: {get_texts(display)}"
    return matches[0]


def tap_labels(display, *labels):
    for label in labels:
        display.tap(*get_center(find_node(display, label)))


def scroll_to_label(display, label):
    width, height = display.size
    while label not in (previous_texts := get_texts(display)):
        display.swipe((width // 2, height * 7 // 10), (width // 2, height * 3 // 10), 0.3)
        assert get_texts(display) != previous_texts, f"reached the end of the list without finding label={label!r}"
