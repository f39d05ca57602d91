"""Records the inputs to a handset as a route: the shortest equivalent sequence of Open-AutoGLM actions."""

import math
from typing import Any, Literal, NamedTuple
from xml.etree import ElementTree

from benchmarks.harness.peer_agent import format_action
from mobile_agent.virtual.apps.launcher import Launcher
from mobile_agent.virtual.ui.handset import LONG_PRESS_SECONDS, SHORT_SIDE_DP, Handset
from mobile_agent.virtual.ui.keycodes import KEYCODE_BACK, KEYCODE_ENTER, KEYCODE_PASTE
from mobile_agent.virtual.ui.system_bars import NAVIGATION_BAR_HEIGHT

# The vertical range of a swipe, as fractions of the screen height. It avoids a page's app bar and bottom bar.
_SWIPE_TOP, _SWIPE_BOTTOM = 0.1, 0.8
# From the bottom right corner of the screen to the keyboard's Enter key.
_ENTER_KEY_OFFSET_DP = (36, NAVIGATION_BAR_HEIGHT + 32)


class _Input(NamedTuple):
    kind: Literal["action", "scroll", "type"]
    value: Any  # a formatted action, a signed distance in pixels, or the field's text


class RouteRecorder:
    """A `Display` proxy that forwards every call to a handset and records the inputs.

    The route favors the peer: any method of opening an app is one Launch, consecutive scrolls become the fewest swipes
    that cover their distance, all text for one field is one Type, and there is no Wait.
    """

    def __init__(self, handset: Handset) -> None:
        self._handset = handset
        self._inputs: list[_Input] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._handset, name)

    @property
    def clipboard(self) -> str:
        return self._handset.clipboard

    @clipboard.setter
    def clipboard(self, text: str) -> None:
        self._handset.clipboard = text

    @property
    def has_typing(self) -> bool:
        return any(kind == "type" for kind, _ in self._inputs)

    @property
    def route(self) -> list[str]:
        route = []
        for kind, value in self._inputs:
            if kind == "scroll":
                route += self._format_swipes(value)
            else:
                route.append(format_action("Type", text=value) if kind == "type" else value)
        return route

    def tap(self, x: int, y: int) -> None:
        was_on_launcher = self._is_on_launcher
        self._handset.tap(x, y)
        if not was_on_launcher:
            self._record_action("Tap", element=self._normalize_point((x, y)))
        elif not self._is_on_launcher:
            self._record_launch()

    def swipe(self, start: tuple[int, int], end: tuple[int, int], seconds: float) -> None:
        if not self._is_on_launcher:
            if start == end:
                name = "Long Press" if seconds >= LONG_PRESS_SECONDS else "Tap"
                self._record_action(name, element=self._normalize_point(start))
            elif start[0] != end[0]:
                self._record_action("Swipe", start=self._normalize_point(start), end=self._normalize_point(end))
            else:
                self._record_scroll(end[1] - start[1])
        self._handset.swipe(start, end, seconds)

    def press_key(self, code: int) -> None:
        if code == KEYCODE_PASTE:
            self._record_typing(self._handset.clipboard)
        elif code == KEYCODE_BACK:
            self._record_action("Back")
        elif code == KEYCODE_ENTER:
            # The peer has no Enter action, so it taps the key on the keyboard.
            size = self._handset.size
            x, y = (side - dp * min(size) / SHORT_SIDE_DP for side, dp in zip(size, _ENTER_KEY_OFFSET_DP, strict=True))
            self._record_action("Tap", element=self._normalize_point((x, y)))
        self._handset.press_key(code)

    def type_text(self, text: str) -> None:
        self._record_typing(text)
        self._handset.type_text(text)

    def clear_text(self) -> None:
        if self._is_last_input("type"):
            self._inputs.pop()
        self._handset.clear_text()

    def launch_app(self, package: str) -> None:
        self._handset.launch_app(package)
        self._record_launch()

    def open_link(self, url: str) -> bool:
        if is_opened := self._handset.open_link(url):
            self._record_launch()
        return is_opened

    @property
    def _is_on_launcher(self) -> bool:
        return self._handset.foreground_activity.startswith(Launcher.package)

    def _is_last_input(self, kind: str) -> bool:
        return bool(self._inputs) and self._inputs[-1].kind == kind

    def _record_action(self, name: str, **arguments: object) -> None:
        self._inputs.append(_Input("action", format_action(name, **arguments)))

    def _record_typing(self, text: str) -> None:
        if text:
            # The peer's Type action clears the field first, so it must include the existing text.
            existing_text = self._inputs.pop().value if self._is_last_input("type") else self._read_focused_field()
            self._inputs.append(_Input("type", existing_text + text))

    def _record_scroll(self, distance: int) -> None:
        """Record a scroll, merged with the previous input if that was a scroll in the same direction."""
        if self._is_last_input("scroll") and self._inputs[-1].value * distance > 0:
            distance += self._inputs.pop().value
        self._inputs.append(_Input("scroll", distance))

    def _record_launch(self) -> None:
        app_name = self._handset.page.partition("/")[0]
        self._record_action("Launch", app=getattr(self._handset, app_name).package)

    def _normalize_point(self, point: tuple[float, float]) -> list[int]:
        """Convert pixels to the peer's coordinates, which range from 0 to 1000 on each axis."""
        width, height = self._handset.size
        return [round(1000 * point[0] / width), round(1000 * point[1] / height)]

    def _read_focused_field(self) -> str:
        field = ElementTree.fromstring(self._handset.dump_ui_tree().encode()).find(".//node[@focused='true']")
        return "" if field is None or field.get("text") == field.get("hint") else field.get("text", "")

    def _format_swipes(self, distance: int) -> list[str]:
        """Return the fewest equal swipes that scroll by `distance` pixels."""
        width, height = self._handset.size
        swipe_count = math.ceil(abs(distance) / ((_SWIPE_BOTTOM - _SWIPE_TOP) * height))
        start_y = height * (_SWIPE_BOTTOM if distance < 0 else 1 - _SWIPE_BOTTOM)
        start, end = (self._normalize_point((width / 2, y)) for y in (start_y, start_y + distance / swipe_count))
        return [format_action("Swipe", start=start, end=end)] * swipe_count
