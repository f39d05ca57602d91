"""The `Display` of a phone with one app, which is a full-screen WebView."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, tostring

from PIL import Image

from benchmarks.web_display.accessibility import build_web_view_nodes, create_node
from benchmarks.web_display.page import PIXELS_PER_DP, BrowserPage
from benchmarks.web_display.popups import Popup, ScriptDialog, create_picker
from controller.space import Point
from mobile_agent.virtual.ui import keycodes, system_bars
from mobile_agent.virtual.ui.animation import LONG_PRESS_SECONDS
from mobile_agent.virtual.ui.canvas import Canvas
from mobile_agent.virtual.ui.dump import serialize_hierarchy
from mobile_agent.virtual.ui.layout import LayoutEngine, LayoutNode, Rect
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import make_column, make_icon_badge, make_stack, make_text_view

WIDTH_DP, HEIGHT_DP = 360, 780
LAUNCHER_ACTIVITY = "com.android.launcher3/.Launcher"
TOUCH_SLOP_DP = 8
TAP_SECONDS = 0.03
HOLD_SECONDS = 0.6  # the pause at the start of a drag
MOVE_EVENT_COUNT = 12
MOVE_INTERVAL = 0.02
PINCH_RADIUS_DP = 50

_KEY_BY_KEYCODE = {
    **keycodes.CHARACTER_BY_KEYCODE,
    **{19: "ArrowUp", 20: "ArrowDown", 21: "ArrowLeft", 22: "ArrowRight", 57: "Alt", 59: "Shift", 61: "Tab"},
    **{66: "Enter", 67: "Backspace", 92: "PageUp", 93: "PageDown", 111: "Escape", 112: "Delete", 113: "Control"},
    **{122: "Home", 123: "End"},
}


@dataclass(frozen=True)
class WebApp:
    name: str
    package: str
    url: str
    ready_condition: str = "true"  # a JavaScript expression that is true when the app has started


class WebDisplay:
    """Starts `app` in `page`. The system bars, the keyboard and the pop-ups are drawn around and over its pixels."""

    size = (WIDTH_DP * PIXELS_PER_DP, HEIGHT_DP * PIXELS_PER_DP)
    is_secure = False

    def __init__(self, page: BrowserPage, app: WebApp) -> None:
        self._page, self._app = page, app
        self.clipboard = ""
        self.activities = [f"{app.package}/.MainActivity"]
        self._popup: Popup | None = None
        self._has_text_focus = self._is_keyboard_dismissed = self._is_running = self._is_in_foreground = False
        self._viewport: Rect | None = None
        self._polled_change_count = self._captured_change_count = -1
        self._page_image = Image.new("RGB", (1, 1), "white")
        self._screen: tuple[object, Image.Image] | None = None  # the inputs of the last rendering, and its result
        self._resize_viewport()
        self.launch_app(app.package)

    @property
    def foreground_activity(self) -> str:
        return self.activities[0] if self._is_in_foreground else LAUNCHER_ACTIVITY

    @property
    def is_keyboard_shown(self) -> bool:
        self._poll_page()
        return self._has_keyboard

    def render_screen(self) -> Image.Image:
        self._poll_page()
        change_count = self._page.change_count
        if change_count != self._captured_change_count and (image := self._page.capture_screenshot()):
            self._captured_change_count = change_count
            if image != self._page_image:
                self._page_image, self._screen = image, None
        layouts = self._layout_system_ui(), self._layout_popup()
        if not self._screen or self._screen[0] != layouts:
            self._screen = layouts, self._compose_screen(*layouts)
        return self._screen[1]

    def dump_ui_tree(self) -> str:
        self._poll_page()
        package = self.foreground_activity.partition("/")[0]
        if not self._is_in_foreground or self._popup:
            return serialize_hierarchy(self._layout_popup() or self._layout_system_ui(), package)
        web_view = create_node(
            "android.webkit.WebView", package, self._viewport, build_web_view_nodes(self._page, self._viewport, package)
        )
        hierarchy = Element("hierarchy", rotation="0")
        hierarchy.append(create_node("android.widget.FrameLayout", package, (0, 0, *self.size), [web_view]))
        return "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>" + tostring(hierarchy, "unicode")

    def tap(self, x: int, y: int) -> None:
        self._press_point((x, y), TAP_SECONDS)

    def swipe(self, start: Point, end: Point, seconds: float) -> None:
        if math.dist(start, end) <= TOUCH_SLOP_DP * PIXELS_PER_DP:
            self._press_point(start, max(seconds, 2 * LONG_PRESS_SECONDS) if seconds >= LONG_PRESS_SECONDS else seconds)
        else:
            points = _interpolate_path([start, end])
            self._move_finger([(seconds * index / (len(points) - 1), point) for index, point in enumerate(points)])

    def drag(self, path: Sequence[Point]) -> None:
        moves = [(HOLD_SECONDS + index * MOVE_INTERVAL, point) for index, point in enumerate(_interpolate_path(path))]
        # The finger rests before the release, so that the content does not fling.
        self._move_finger([(0, path[0]), *moves, (moves[-1][0] + 0.2, path[-1])], is_sequential=True)

    def pinch(self, center: Point, scale: float) -> None:
        if self._is_on_page(center):
            x, y = self._to_page_dp(center)
            factors = [scale ** (index / MOVE_EVENT_COUNT) / max(scale, 1) for index in range(MOVE_EVENT_COUNT + 1)]
            radii = [2 * PINCH_RADIUS_DP * factor for factor in factors]
            self._page.perform_touch(
                [(index * MOVE_INTERVAL, [(x - radius, y), (x + radius, y)]) for index, radius in enumerate(radii)]
            )

    def press_key(self, code: int) -> None:
        self._poll_page()
        if code in (keycodes.KEYCODE_HOME, keycodes.KEYCODE_APP_SWITCH):
            self._is_in_foreground = False
        elif not self._is_in_foreground:
            return
        elif code == keycodes.KEYCODE_BACK:
            self._handle_back_key()
        elif self._popup:
            if code == keycodes.KEYCODE_DEL:
                self._popup.delete_character()
            elif code in keycodes.CHARACTER_BY_KEYCODE:
                self._popup.insert_text(keycodes.CHARACTER_BY_KEYCODE[code])
        elif code in (keycodes.KEYCODE_COPY, keycodes.KEYCODE_CUT):
            if selected_text := self._page.call_hook("getSelectedText"):
                self.clipboard = selected_text
                if code == keycodes.KEYCODE_CUT:
                    self._page.press_key("Delete")
        elif code == keycodes.KEYCODE_PASTE:
            self._page.insert_text(self.clipboard)
        elif code in _KEY_BY_KEYCODE:
            self._page.press_key(_KEY_BY_KEYCODE[code])

    def press_key_combination(self, codes: Sequence[int]) -> None:
        self._poll_page()
        if code := keycodes.KEYCODE_BY_SHORTCUT.get(tuple(codes)):
            self.press_key(code)
        elif self._popup:
            self._popup.is_text_selected = tuple(codes) == keycodes.SELECT_ALL_KEYS
        elif self._is_in_foreground and all(code in _KEY_BY_KEYCODE for code in codes):
            self._page.press_key("+".join(_KEY_BY_KEYCODE[code] for code in codes).replace("Control", "ControlOrMeta"))

    def type_text(self, text: str) -> None:
        self._poll_page()
        if self._is_in_foreground and self._popup:
            self._popup.insert_text(text)
        elif self._is_in_foreground and self._has_text_focus:
            self._page.type_text(text)

    def clear_text(self) -> None:
        self._poll_page()
        if self._popup or self._has_text_focus:
            self.press_key_combination(keycodes.SELECT_ALL_KEYS)
            self.press_key(keycodes.KEYCODE_DEL)

    def launch_app(self, package: str) -> None:
        if package == self._app.package:
            if not self._is_running:
                self._page.load_url(self._app.url, self._app.ready_condition)
            self._is_running = self._is_in_foreground = True

    def stop_app(self, package: str) -> None:
        if package == self._app.package:
            self._poll_page()
            if self._popup:
                self._popup.on_result(None)
            self._is_running = self._is_in_foreground = False

    def open_link(self, url: str) -> bool:
        """Open `url` if it is an HTTP URL with the app's origin."""
        if not url.startswith("http://") or urlsplit(url).netloc != urlsplit(self._app.url).netloc:
            return False
        self.launch_app(self._app.package)
        self._page.send_command("Page.navigate", url=url)
        return True

    @property
    def _has_keyboard(self) -> bool:
        has_focus = bool(self._popup.focused_field) if self._popup else self._has_text_focus
        return self._is_in_foreground and has_focus and not self._is_keyboard_dismissed

    def _poll_page(self) -> None:
        """Update the pop-up, the keyboard and the viewport from the page, if it has changed."""
        page, change_count = self._page, self._page.change_count
        if change_count != self._polled_change_count and (state := page.call_hook("pollState")):
            self._polled_change_count, self._has_text_focus = change_count, state["has_text_focus"]
            self._is_keyboard_dismissed &= self._has_text_focus or bool(self._popup)
            if state["picker"]:
                self._popup = create_picker(state["picker"], self._close_picker)
        if (dialog := page.dialog) and not isinstance(self._popup, ScriptDialog):
            self._popup = ScriptDialog(dialog.type, dialog.message, dialog.default_value, self._close_dialog)
        if not self._popup:
            self._resize_viewport()

    def _resize_viewport(self) -> None:
        """Fit the page between the status bar and the keyboard, as Android's adjustResize mode does."""
        top, bottom = system_bars.STATUS_BAR_HEIGHT, self._get_content_bottom_dp()
        viewport = (0, top * PIXELS_PER_DP, self.size[0], bottom * PIXELS_PER_DP)
        if viewport != self._viewport:
            self._viewport, self._captured_change_count = viewport, -1
            self._page.set_viewport_size(WIDTH_DP, bottom - top)
            if self._has_keyboard:
                self._page.call_hook("waitForFrame")
                self._page.call_hook("revealFocusedField")

    def _get_content_bottom_dp(self) -> int:
        return HEIGHT_DP - system_bars.NAVIGATION_BAR_HEIGHT - system_bars.KEYBOARD_HEIGHT * self._has_keyboard

    def _close_picker(self, value: object) -> None:
        self._popup = None
        if value is not None:
            self._page.call_hook("setPickerValue", value)
            self._page.wait_for_frame()

    def _close_dialog(self, text: str | None) -> None:
        self._popup = None
        self._page.close_dialog(is_accepted=text is not None, text=text or "")

    def _handle_back_key(self) -> None:
        if self._has_keyboard:
            self._is_keyboard_dismissed = True
            self._poll_page()
        elif self._popup:
            self._popup.on_result(None)
        elif not self._page.go_back():
            self._is_in_foreground = False

    def _is_on_page(self, point: Point) -> bool:
        self._poll_page()
        return self._is_in_foreground and not self._popup and self._viewport[1] <= point[1] < self._viewport[3]

    def _to_page_dp(self, point: tuple[float, float]) -> tuple[float, float]:
        return point[0] / PIXELS_PER_DP, (point[1] - self._viewport[1]) / PIXELS_PER_DP

    def _press_point(self, point: Point, seconds: float) -> None:
        if self._is_on_page(point):
            position = self._to_page_dp(point)
            if self._is_keyboard_dismissed and self._page.call_hook("isEditableAt", *position):
                self._is_keyboard_dismissed = False
            self._page.perform_touch([(0, [position]), (seconds, [position])])
            return
        popup_layout = self._layout_popup()
        popup_nodes = popup_layout.find_nodes_at(*point) if popup_layout else []
        for view in (node.view for node in popup_nodes or self._layout_system_ui().find_nodes_at(*point)):
            if view.field_state:
                self._popup.focus_field(view.field_state)
                self._is_keyboard_dismissed = False
                return
            if view.on_tap:
                view.on_tap()
                return
        if popup_layout and not popup_nodes and point[1] < self._get_content_bottom_dp() * PIXELS_PER_DP:
            self._popup.on_result(None)

    def _move_finger(self, path: Sequence[tuple[float, tuple[float, float]]], *, is_sequential: bool = False) -> None:
        """Each entry of `path` is a time in seconds and a position."""
        start, end = path[0][1], path[-1][1]
        if self._is_on_page(start):
            self._page.perform_touch(
                [(offset, [self._to_page_dp(point)]) for offset, point in path], is_sequential=is_sequential
            )
        elif (popup_layout := self._layout_popup()) and popup_layout.find_nodes_at(*start):
            max_offset = max(node.max_scroll_offset for node in popup_layout.iter_nodes()) / PIXELS_PER_DP
            offset = min(self._popup.scroll_offset, max_offset) + (start[1] - end[1]) / PIXELS_PER_DP
            self._popup.scroll_offset = max(offset, 0)

    def _layout_system_ui(self) -> LayoutNode:
        launcher_icon = make_column(
            make_icon_badge("language", "primary", 64),
            make_text_view(self._app.name, 13, text_align=0.5),
            width=64,
            anchor=(0.1, 0.1),
            on_tap=partial(self.launch_app, self._app.package),
        )
        view = make_column(
            system_bars.make_status_bar(0, "muted"),
            View(weight=1) if self._is_in_foreground else make_stack(launcher_icon, weight=1),
            system_bars.make_keyboard(self.type_text, self.press_key) if self._has_keyboard else None,
            system_bars.make_navigation_bar(self.press_key, "muted"),
        )
        return LayoutEngine(PIXELS_PER_DP).compute_layout(view, (0, 0, *self.size), (0, 0, *self.size))

    def _layout_popup(self) -> LayoutNode | None:
        if not (self._popup and self._is_in_foreground):
            return None
        area = (0, self._viewport[1], self.size[0], self._get_content_bottom_dp() * PIXELS_PER_DP)
        engine = LayoutEngine(PIXELS_PER_DP, round(self._popup.scroll_offset * PIXELS_PER_DP))
        return engine.compute_layout(make_stack(self._popup.build_view()), area, area).children[0]

    def _compose_screen(self, system_layout: LayoutNode, popup_layout: LayoutNode | None) -> Image.Image:
        screen = self._draw_layout(system_layout)
        bottom = self._get_content_bottom_dp() * PIXELS_PER_DP
        if self._is_in_foreground:
            height = min(self._page_image.height, bottom - self._viewport[1])
            screen.paste(self._page_image.crop((0, 0, self._page_image.width, height)), self._viewport[:2])
        if popup_layout:
            screen.paste("black", (0, 0), Image.new("L", (self.size[0], bottom), 140))
            screen.paste(self._draw_layout(popup_layout).crop(popup_layout.bounds), popup_layout.bounds)
        return screen

    def _draw_layout(self, layout: LayoutNode) -> Image.Image:
        return Canvas(self.size, LayoutEngine(PIXELS_PER_DP), is_dark=False, is_cursor_visible=True).draw_tree(layout)


def _interpolate_path(path: Sequence[Point]) -> list[tuple[float, float]]:
    """Return `path` with intermediate points, in proportion to the length of each segment."""
    total_length = sum(math.dist(*segment) for segment in pairwise(path)) or 1
    points = [path[0]]
    for start, end in pairwise(path):
        count = max(math.ceil(MOVE_EVENT_COUNT * math.dist(start, end) / total_length), 1)
        points += [
            (start[0] + (end[0] - start[0]) * index / count, start[1] + (end[1] - start[1]) * index / count)
            for index in range(1, count + 1)
        ]
    return points
