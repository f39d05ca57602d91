"""The demo phone's `Display`: it renders the foreground app and dispatches input to it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from PIL.Image import Image

from mobile_agent.virtual.apps.calculator import Calculator
from mobile_agent.virtual.apps.chat import Chat
from mobile_agent.virtual.apps.crash_lab import CrashLab
from mobile_agent.virtual.apps.forms import Forms
from mobile_agent.virtual.apps.launcher import Launcher
from mobile_agent.virtual.apps.lights import Lights
from mobile_agent.virtual.apps.notes import Notes
from mobile_agent.virtual.apps.player import Player
from mobile_agent.virtual.apps.settings import Settings
from mobile_agent.virtual.apps.shop import Shop
from mobile_agent.virtual.apps.videos import Videos
from mobile_agent.virtual.apps.weather import Weather
from mobile_agent.virtual.ui.animation import LONG_PRESS_SECONDS, Clock, SlideTransition
from mobile_agent.virtual.ui.app import App, Page, SystemServices
from mobile_agent.virtual.ui.canvas import Canvas
from mobile_agent.virtual.ui.composition import can_accept_text, compose_screen, is_loading
from mobile_agent.virtual.ui.dump import serialize_hierarchy
from mobile_agent.virtual.ui.keycodes import (
    CHARACTER_BY_KEYCODE,
    KEYCODE_APP_SWITCH,
    KEYCODE_BACK,
    KEYCODE_BY_SHORTCUT,
    KEYCODE_COPY,
    KEYCODE_CUT,
    KEYCODE_DEL,
    KEYCODE_ENTER,
    KEYCODE_HOME,
    KEYCODE_PASTE,
    SELECT_ALL_KEYS,
)
from mobile_agent.virtual.ui.layout import LayoutEngine, LayoutNode
from mobile_agent.virtual.ui.options import HandsetOptions
from mobile_agent.virtual.ui.system_bars import NAVIGATION_BAR_HEIGHT, STATUS_BAR_HEIGHT
from mobile_agent.virtual.ui.view import Handler, View

SHORT_SIDE_DP = 411
MIN_HEIGHT_DP = 700  # non-scrolling pages need this height, so a landscape screen is scaled like a tablet
TOUCH_SLOP_DP = 8


@dataclass(frozen=True)
class RenderState:
    """All inputs of rendering, and so the key of the image cache.

    It is rebuilt on every call, so app state may be modified externally at any time.
    """

    view: View
    layout_engine: LayoutEngine
    size: tuple[int, int]
    is_dark: bool
    is_cursor_visible: bool

    def compute_layout(self) -> LayoutNode:
        return self.layout_engine.compute_layout(self.view, (0, 0, *self.size), (0, 0, *self.size))

    def render_image(self) -> Image:
        canvas = Canvas(self.size, self.layout_engine, self.is_dark, self.is_cursor_visible)
        return canvas.draw_tree(self.compute_layout())


class Handset:
    """A `Display` that runs the demo apps. `options` are fields of `HandsetOptions`."""

    def __init__(self, size: tuple[int, int] = (1080, 2340), *, clock: Clock = time.monotonic, **options: Any) -> None:
        self.size = size
        self.options = HandsetOptions(**options)
        self._system = system = SystemServices(self.options, clock)
        self.settings, self.notes, self.chat = Settings(system), Notes(system), Chat(system)
        self.calculator, self.shop, self.weather = Calculator(system), Shop(system), Weather(system)
        self.lights, self.videos, self.forms = Lights(system), Videos(system), Forms(system)
        self.player, self.crash_lab = Player(system), CrashLab(system)
        self.device_log = system.log
        self._natural_size = size
        optional_apps = (
            (self.forms, self.options.forms),
            (self.player, self.options.player),
            (self.crash_lab, self.options.crash_lab),
        )
        extra_apps = [app for app, is_installed in optional_apps if is_installed]
        apps = (
            self.settings,
            self.notes,
            self.chat,
            self.calculator,
            self.shop,
            self.weather,
            self.lights,
            self.videos,
            *extra_apps,
        )
        self._apps = {app.package: app for app in apps}
        self._installable_apps = self._apps | {app.package: app for app, _ in optional_apps}
        self._launcher = Launcher(system, self._apps.values(), self._switch_to_app)
        self._launcher.open_initial_pages()
        self._app: App = self._launcher
        self._page.load_end_time = system.now
        self._transition: SlideTransition | None = None
        # Four entries: the two phases of the blinking cursor, the previous page of a transition, and one spare.
        self._render_image = lru_cache(4)(RenderState.render_image)
        self.visited = [self._page.name]
        self.answers = system.answers
        self.taps: list[tuple[int, int]] = []
        self.clipboard = ""

    @property
    def page(self) -> str:
        """The name of the foreground page, such as "settings/about"."""
        return self._get_current_page().name

    @property
    def activities(self) -> list[str]:
        return [f"{app.package}/{app.activity}" for app in self._apps.values()]

    @property
    def app_labels(self) -> dict[str, str]:
        return {app.package: app.label for app in self._apps.values()}

    @property
    def foreground_activity(self) -> str:
        overlays = self._get_current_page().overlays
        return (overlays and overlays[-1].activity) or f"{self._app.package}/{self._app.activity}"

    @property
    def is_keyboard_shown(self) -> bool:
        return can_accept_text(self._get_current_page(), self._system)

    @property
    def is_secure(self) -> bool:
        return self._get_current_page().is_secure

    def render_screen(self) -> Image:
        self._advance_time()
        render_state = self._build_render_state()
        image = self._render_image(render_state)
        if not self._transition:
            return image
        insets = map(render_state.layout_engine.to_pixels, (STATUS_BAR_HEIGHT, NAVIGATION_BAR_HEIGHT))
        return self._transition.render_frame(image, self._system.now, *insets)

    def dump_ui_tree(self) -> str:
        page = self._get_current_page()
        if not self._app.has_tree:
            return serialize_hierarchy()
        window = self._build_render_state().compute_layout()
        if page.overlays and page.overlays[-1].is_separate_window and not is_loading(page, self._system):
            window = window.children[1].children[0]
        return serialize_hierarchy(window, self.foreground_activity.partition("/")[0])

    def tap(self, x: int, y: int) -> None:
        self.taps.append((x, y))
        if not self._seek_slider((x, y), x):
            self._dispatch_input(lambda: self._handle_touch(x, y, is_long_press=False))

    def swipe(self, start: tuple[int, int], end: tuple[int, int], seconds: float) -> None:
        dx, dy = end[0] - start[0], end[1] - start[1]
        if self._seek_slider(start, end[0]):
            return
        if max(abs(dx), abs(dy)) <= TOUCH_SLOP_DP * self._pixels_per_dp:
            self._dispatch_input(lambda: self._handle_touch(*start, is_long_press=seconds >= LONG_PRESS_SECONDS))
        else:
            self._dispatch_input(lambda: self._handle_drag(*start, dx, dy))

    def drag(self, path: Sequence[tuple[int, int]]) -> None:
        self._advance_time()
        dragged, destination = (
            next((node.view for node in self._find_touch_targets(*point) if node.view.on_drop), None)
            for point in (path[0], path[-1])
        )
        if dragged and dragged.on_drop and destination:
            self._dispatch_input(partial(dragged.on_drop, destination))
        else:
            self.swipe(path[0], path[-1], LONG_PRESS_SECONDS)

    def pinch(self, center: tuple[int, int], scale: float) -> None:
        self._advance_time()
        if handler := next(
            (node.view.on_pinch for node in self._find_touch_targets(*center) if node.view.on_pinch), None
        ):
            self._dispatch_input(partial(handler, scale))

    def press_key(self, code: int) -> None:
        self._dispatch_input(lambda: self._handle_key(code))

    def press_key_combination(self, codes: Sequence[int]) -> None:
        if tuple(codes) in KEYCODE_BY_SHORTCUT:
            self.press_key(KEYCODE_BY_SHORTCUT[tuple(codes)])
        elif self.is_keyboard_shown and (text_field := self._page.focused_field):
            text_field.is_selected = tuple(codes) == SELECT_ALL_KEYS and bool(text_field.text)

    def type_text(self, text: str) -> None:
        self._dispatch_input(lambda: self._insert_text(text))

    def clear_text(self) -> None:
        if self.is_keyboard_shown and self._page.focused_field:
            self._page.focused_field.text, self._page.focused_field.is_selected = "", False

    def launch_app(self, package: str) -> None:
        if app := self._apps.get(package):
            self._dispatch_input(lambda: self._switch_to_app(app))

    def stop_app(self, package: str) -> None:
        if app := self._apps.get(package):
            self._dispatch_input(app.stop_process)

    def install_app(self, package: str) -> bool:
        if app := self._installable_apps.get(package):
            self._apps[package] = app
            self.stop_app(package)
        return app is not None

    def clear_app_data(self, package: str) -> bool:
        if app := self._apps.get(package):
            self._dispatch_input(app.clear_data)
        return app is not None

    def get_permissions(self, package: str) -> dict[str, bool]:
        app = self._apps.get(package)
        return {name: name in app.granted_permissions for name in app.requested_permissions} if app else {}

    def set_permission(self, package: str, permission: str, *, is_granted: bool) -> None:
        granted_permissions = self._apps[package].granted_permissions
        if is_granted:
            granted_permissions.add(permission)
        elif permission in granted_permissions:
            granted_permissions.remove(permission)
            self.stop_app(package)

    def set_rotation(self, is_landscape: bool) -> None:
        if is_landscape == self._system.is_rotated:
            return
        if is_landscape:
            self._natural_size = self.size
        self.size = (max(self.size), min(self.size)) if is_landscape else self._natural_size
        self._system.is_rotated, self._transition = is_landscape, None

    def open_link(self, url: str) -> bool:
        for app in self._apps.values():
            if url.startswith((f"{app.name}:", f"https://{app.name}.example.com")):
                self.launch_app(app.package)
                return True
        return False

    @property
    def _pixels_per_dp(self) -> float:
        return min(self.size[0] / SHORT_SIDE_DP, self.size[1] / MIN_HEIGHT_DP)

    @property
    def _page(self) -> Page:
        return self._app.pages[-1]

    def _advance_time(self) -> None:
        self._system.advance_time(self._run_handler)

    def _get_current_page(self) -> Page:
        """Run the expired timers, and return the page that is then in the foreground."""
        self._advance_time()
        return self._page

    def _build_render_state(self) -> RenderState:
        page, system = self._page, self._system
        is_cursor_visible = can_accept_text(page, system) and system.uptime % 1 < 0.5
        view = compose_screen(page, system, self._insert_text, self._handle_key)
        layout_engine = LayoutEngine(self._pixels_per_dp, page.scroll_offset)
        return RenderState(view, layout_engine, self.size, self.options.dark, is_cursor_visible)

    def _dispatch_input(self, handler: Handler) -> None:
        self._advance_time()
        self._run_handler(handler)

    def _run_handler(self, handler: Handler) -> None:
        """Call `handler`. If it changes the foreground page, start the transition and the load delay of that page."""
        previous_app, previous_page, previous_state = self._app, self._page, self._build_render_state()
        handler()
        if not self._app.pages:
            self._app = self._launcher
        page = self._page
        if page is previous_page:
            return
        now, (slide_duration, load_duration) = self._system.now, self._system.sample_page_delays()
        is_reversed = page.load_end_time is not None and self._app in (previous_app, self._launcher)
        render_previous_image = partial(self._render_image, previous_state)
        self._transition = SlideTransition(render_previous_image, now, slide_duration, is_reversed)
        if page.load_end_time is None:
            page.load_end_time = now + slide_duration + load_duration if load_duration else now
        if page.name == self.options.dialog_before and page.name not in self.visited:
            self._app.show_dialog("What's new", "This version has a fresh look and starts faster.", {"Got it": None})
        self.visited.append(page.name)

    def _switch_to_app(self, app: App) -> None:
        del self._launcher.pages[1:]
        self._app = app
        if not app.pages:
            app.write_log("Started")
            app.open_initial_pages()

    def _find_touch_targets(self, x: int, y: int) -> list[LayoutNode]:
        """Return the nodes at (`x`, `y`) that no overlay blocks, topmost first."""
        targets = []
        for node in self._build_render_state().compute_layout().find_nodes_at(x, y):
            if node.view.background == "scrim":
                break
            targets.append(node)
        return targets

    def _seek_slider(self, start: tuple[int, int], end_x: int) -> bool:
        """Move the thumb of the slider at `start` to `end_x`. Return whether there is a slider."""
        self._advance_time()
        for node in self._find_touch_targets(*start):
            if node.view.on_seek:
                left, _, right, _ = LayoutEngine(self._pixels_per_dp).get_content_bounds(node.view, node.bounds)
                node.view.on_seek(min(max((end_x - left) / (right - left), 0), 1))
                return True
        return False

    def _handle_touch(self, x: int, y: int, is_long_press: bool) -> None:
        page = self._page
        for view in (node.view for node in self._find_touch_targets(x, y)):
            if view.field_state:
                page.set_focus(view.field_state, is_tap=page.is_focused_by_tap or not page.focused_field)
                return
            if handler := (is_long_press and view.on_long_press) or view.on_tap:
                handler()
                return

    def _handle_drag(self, x: int, y: int, dx: int, dy: int) -> None:
        for node in self._find_touch_targets(x, y):
            left, _, right, _ = node.bounds
            if node.view.on_slide and x - left < (right - left) / 4 and dx > (right - left) / 2:
                node.view.on_slide()
            elif node.view.is_scrollable and abs(dy) > abs(dx):
                scroll_offset = min(self._page.scroll_offset, node.max_scroll_offset) - dy
                self._page.scroll_offset = max(min(scroll_offset, node.max_scroll_offset), 0)

    def _insert_text(self, text: str) -> None:
        # A field may pass the focus on or close its page after any character.
        for character in text:
            if not (can_accept_text(self._page, self._system) and (text_field := self._page.focused_field)):
                return
            if text_field.is_selected:
                text_field.text, text_field.is_selected = "", False
            is_space = character == "\n" and text_field.max_lines == 1
            text_field.text = text_field.format_text(text_field.text + (" " if is_space else character))
            if text_field.on_input:
                text_field.on_input()

    def _handle_key(self, code: int) -> None:
        text_field = self._page.focused_field if can_accept_text(self._page, self._system) else None
        if code == KEYCODE_HOME:
            self._switch_to_app(self._launcher)
        elif code == KEYCODE_APP_SWITCH:
            self._switch_to_app(self._launcher)
            self._launcher.show_recent_apps()
        elif code == KEYCODE_BACK:
            self._handle_back_key()
        elif code == KEYCODE_PASTE:
            self._insert_text(self.clipboard)
        elif code in (KEYCODE_COPY, KEYCODE_CUT, KEYCODE_DEL) and text_field and text_field.is_selected:
            if code != KEYCODE_DEL and not text_field.is_password:
                self.clipboard = text_field.text
            if code != KEYCODE_COPY:
                text_field.text, text_field.is_selected = "", False
        elif code == KEYCODE_DEL and text_field:
            if not text_field.text and text_field.on_empty_delete:
                text_field.on_empty_delete()
                text_field = self._page.focused_field or text_field
            text_field.text = text_field.text[:-1]
        elif code == KEYCODE_ENTER and text_field and text_field.on_enter:
            text_field.on_enter()
        elif code == KEYCODE_ENTER and text_field and text_field.max_lines > 1:
            self._insert_text("\n")
        elif code in CHARACTER_BY_KEYCODE:
            self._insert_text(CHARACTER_BY_KEYCODE[code])

    def _handle_back_key(self) -> None:
        if self._page.overlays:
            self._app.dismiss_overlay()
        elif self._page.is_focused_by_tap:
            self._page.set_focus(None)
        elif self._page is not self._launcher.pages[0]:
            self._app.close_page()
