"""A custom `Device`: a panel with one switch. This example requires neither a model nor a phone."""

import numpy as np

from mobile_agent import Action, ActionFailed, Agent, App, DeviceState, Frame, Space, actions


class Panel:
    name = "panel-1"
    kind = "a wall panel with a touch screen"
    actions = (actions.Tap,)

    def __init__(self) -> None:
        self.is_on = False

    def capture(self) -> Frame:
        image = np.full((240, 320, 3), 230, np.uint8)
        image[80:160, 60:260] = (0, 200, 255) if self.is_on else (60, 60, 60)
        image[100:140, 200:240] = 255
        return Frame(image, Space(320, 240))

    def tree(self) -> str:
        attributes = f'text="Lamp" checkable="true" checked="{str(self.is_on).lower()}" clickable="true"'
        return f'<hierarchy><node class="android.widget.Switch" {attributes} bounds="[60,80][260,160]"/></hierarchy>'

    def perform(self, action: Action, frame: Frame) -> None:
        if not isinstance(action, actions.Tap) or action.point is None:
            raise ActionFailed(f"The panel supports only taps on a point, got {action.name}.")
        x, y = frame.to_device(action.point)
        self.is_on ^= 60 <= x < 260 and 80 <= y < 160

    def state(self) -> DeviceState:
        return DeviceState()

    def apps(self) -> list[App]:
        return []

    def find_app(self, name: str) -> App | None:
        return None

    def close(self) -> None:
        pass


panel = Panel()
result = Agent(panel, perception="tree").run("Tap Lamp")
print(result.status, panel.is_on)
