"""An in-process `Device` with a counter, which shows exactly how many actions have reached it."""

from uuid import uuid4

import cv2
import numpy as np

from controller.actions import Scroll, Tap
from controller.device import DeviceState, Frame
from controller.space import Space


def create_tap_flow(tap_count):
    return "\n".join(["Tap Add"] * tap_count)


class CounterDevice:
    """Each tap increments `tap_count`, and then calls `after_tap` with the new count. A scroll has no effect."""

    kind = "a counter"
    actions = (Tap, Scroll)

    def __init__(self, after_tap=lambda tap_count: None):
        self.name = f"counter-{uuid4()}"  # parallel tests must not share a lease
        self.tap_count = self.input_count = 0
        self.after_tap = after_tap

    def capture(self):
        image = np.full((480, 320, 3), 230, np.uint8)
        # Perception drops a node that covers blank pixels, so each label is drawn.
        origins = {"Panel": (24, 60), "Count": (24, 160), f"{self.tap_count} taps": (164, 160), "Add": (130, 340)}
        for text, origin in origins.items():
            cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0), 2)
        image[200:230, 20 : 40 + 24 * self.tap_count] = 0
        return Frame(image, Space(320, 480))

    def tree(self):
        return (
            '<hierarchy><node class="android.widget.TextView" text="Panel" bounds="[20,30][120,70]"/>'
            '<node class="android.widget.TextView" text="Count" bounds="[20,130][120,170]"/>'
            f'<node class="android.widget.TextView" text="{self.tap_count} taps" bounds="[160,130][280,170]"/>'
            '<node class="android.widget.Button" text="Add" clickable="true" bounds="[40,300][280,360]"/></hierarchy>'
        )

    def perform(self, action, frame):
        self.input_count += 1
        if isinstance(action, Tap):
            self.tap_count += 1
            self.after_tap(self.tap_count)

    def state(self):
        return DeviceState()

    def apps(self):
        return []

    def find_app(self, name):
        return None

    def close(self):
        pass

    def connect(self, capture):
        """Allows `run_task_on_phone` to take this device in place of a virtual phone."""
        return self
