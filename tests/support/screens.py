"""Builds a `Screen` from a list of labels, without running perception."""

import numpy as np

from perception.screen import Box, Element, Screen


def make_label_screen(*labels, title="", has_overlay=False, states=None):
    """Return a screen with one label per row. `states` maps a label to its states. An overlay contains every label."""
    elements = []
    for number, label in enumerate(labels, 1):
        box = Box(440, 400 + 150 * number, 640, 450 + 150 * number)
        elements.append(Element(number, "text", label, box, box.center, frozenset((states or {}).get(label, ()))))
    overlay = Box(100, 450, 980, 2200) if has_overlay else None
    return Screen(np.full((2340, 1080, 3), 255, np.uint8), tuple(elements), title, overlay)
