"""Screens whose pixels show their texts, and an in-process device that displays them."""

from uuid import uuid4
from xml.sax.saxutils import quoteattr

import cv2
import numpy as np

from controller.actions import Scroll, Tap
from controller.device import DeviceState, Frame
from controller.space import Space
from mobile_agent.observation.models import Observation
from perception.screen import Box, Element, Screen

WIDTH, HEIGHT = 416, 900


def make_text_observation(*labels):
    """Return an observation with each (text, left, top) of `labels` drawn. The first text is the title."""
    image, elements = np.full((HEIGHT, WIDTH, 3), 255, np.uint8), []
    for number, (text, left, top) in enumerate(labels, 1):
        drawn_text = text.encode("ascii", "replace").decode()
        (width, _), _ = cv2.getTextSize(drawn_text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
        cv2.putText(image, drawn_text, (left, top + 14), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0))
        box = Box(left, top, left + width, top + 20)
        elements.append(Element(number, "text", text, box, box.center))
    screen = Screen(image, tuple(elements), labels[0][0])
    return Observation(Frame(image, Space(WIDTH, HEIGHT)), screen, DeviceState(), None)


class TextPageDevice:
    """Shows the labels that `get_labels` returns for the texts tapped so far. A scroll has no effect."""

    kind = "a text page"
    actions = (Tap, Scroll)

    def __init__(self, get_labels):
        self.name = f"text-page-{uuid4()}"  # parallel tests must not share a lease
        self.tapped = []  # the texts in the row of each tap, joined by spaces
        self._get_labels = get_labels

    def capture(self):
        return self._observe().frame

    def tree(self):
        nodes = (
            '<node class="android.widget.TextView" text={} bounds="[{},{}][{},{}]"/>'.format(quoteattr(e.text), *e.box)
            for e in self._observe().screen.elements
        )
        return f"<hierarchy>{''.join(nodes)}</hierarchy>"

    def perform(self, action, frame):
        if isinstance(action, Tap):
            row = (e.text for e in self._observe().screen.elements if e.box.top <= action.point[1] < e.box.bottom)
            self.tapped.append(" ".join(row))

    def state(self):
        return DeviceState()

    def apps(self):
        return []

    def find_app(self, name):
        return None

    def close(self):
        pass

    def connect(self, **options):
        """Allows `run_task_on_phone` to take this device in place of a virtual phone."""
        return self

    def _observe(self):
        return make_text_observation(*self._get_labels(self.tapped))
