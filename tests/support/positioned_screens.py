"""Screens built from texts at explicit positions."""

import numpy as np

from perception.screen import Box, Element, Screen


def make_positioned_screen(*labels, title="", overlay=None):
    """Return a phone screen of one pixel per dp, with a text element for each (text, left, top) of `labels`."""
    boxes = [(text, Box(left, top, left + 8 * len(text), top + 16)) for text, left, top in labels]
    elements = tuple(Element(n, "text", text, box, box.center) for n, (text, box) in enumerate(boxes, 1))
    return Screen(np.full((900, 416, 3), 255, np.uint8), elements, title, overlay)
