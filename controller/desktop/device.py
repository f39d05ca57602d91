"""The desktop of this computer as a `Device`."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np

from controller.actions import (
    Action,
    Copy,
    DoubleTap,
    Drag,
    OpenApp,
    OpenLink,
    Paste,
    Press,
    Scroll,
    SelectAll,
    Tap,
    Target,
    Type,
)
from controller.concurrency import wait_until
from controller.desktop.access import convert_display_errors, open_desktop
from controller.desktop.actions import Hotkey, RightClick
from controller.desktop.backends.interface import Program, start_detached_process
from controller.desktop.host_terminal import HostTerminal
from controller.desktop.keys import can_open_launcher, normalize_key_names
from controller.device import App, DeviceState, Frame
from controller.errors import ActionFailed, UserAbortError
from controller.space import Point, Space

_LAUNCH_TIMEOUT = 30.0
_FOCUS_TIMEOUT = 0.5
_DRAG_STEP_COUNT = 15
# One wheel notch scrolls 50 to 120 pixels, depending on the program. More could skip content in a small window.
_SCROLL_NOTCH_COUNT = 4


class DesktopDevice:
    """Captures and operates the monitor that contains the focused window."""

    def __init__(self) -> None:
        self._pyautogui, self._backend = open_desktop()
        self.name = f"desktop@{socket.gethostname()}{os.environ.get('DISPLAY', '').removesuffix('.0')}"
        self.kind = f"a {self._backend.platform_name} desktop computer (tap is a left click, and back is Esc)"
        # An X connection is not thread-safe.
        self._display_lock = threading.RLock()
        self._host_terminal = HostTerminal(self._backend)
        self._monitors: list[Space] = []
        self._last_pointer_target: Point | None = None
        self._is_aborted = False
        # The handle of the window that was active when a launcher hotkey was pressed.
        self._window_before_launcher: int | None = None

    def capture(self) -> Frame:
        import mss

        with self._lock_display(), mss.MSS() as screen_capture:
            self._monitors = [
                Space(*(monitor[key] for key in Space._fields)) for monitor in screen_capture.monitors[1:]
            ]
            self._check_user_abort()
            self._host_terminal.hide_window()
            window_bounds = self._backend.get_active_window().bounds or Space(1, 1, *self._pyautogui.position())
            monitor = max(self._monitors, key=lambda monitor: _compute_overlap_area(monitor, window_bounds))
            # On a Retina display, the image may have more pixels than the monitor has points.
            return Frame(np.ascontiguousarray(np.asarray(screen_capture.grab(monitor._asdict()))[:, :, :3]), monitor)

    def state(self) -> DeviceState:
        with self._lock_display():
            window = self._backend.get_active_window()
            # The desktop's run dialog is often not a window, so the previous window is still reported as active.
            previous_handle = self._window_before_launcher
            is_launcher_open = previous_handle is not None and window.handle in (0, previous_handle)
            return DeviceState(window.app, window.title, None, window.runs_commands or is_launcher_open)

    def tree(self) -> None:
        return None

    def apps(self) -> list[App]:
        return [program.app for program in self._backend.programs]

    def find_app(self, name: str) -> App | None:
        program = self._find_program(name)
        return program.app if program else None

    def perform(self, action: Action, frame: Frame) -> None:
        if type(action) not in self._HANDLERS:
            raise ActionFailed(f"A desktop cannot {action.name}.")
        with self._lock_display():
            self._check_user_abort()
            self._HANDLERS[type(action)](self, action, frame)

    def close(self) -> None:
        with self._lock_display():
            self._is_aborted, self._last_pointer_target = False, None
            self._backend.close()
            self._host_terminal.show_window()

    @contextmanager
    def attending(self) -> Iterator[None]:
        """Keep the host terminal visible while the user responds to a prompt in it."""
        with self._host_terminal.prevent_hiding():
            with self._lock_display():
                self._host_terminal.show_window()
            yield

    @contextmanager
    def _lock_display(self) -> Iterator[None]:
        with self._display_lock, convert_display_errors():
            yield

    def _check_user_abort(self) -> None:
        """Raise UserAbortError if the user has moved the pointer into a corner of a monitor since `close`."""
        x, y = self._pyautogui.position()
        is_in_corner = any(x - m.left in (0, m.width - 1) and y - m.top in (0, m.height - 1) for m in self._monitors)
        # The flag persists, because the run may discard the result of the capture that detects the abort.
        self._is_aborted |= is_in_corner and (x, y) != self._last_pointer_target
        if self._is_aborted:
            raise UserAbortError(
                "Stopped, because the mouse is in a corner of the screen. Move it away before the next run."
            )

    def _move_to_target(self, target: Target, frame: Frame) -> Point:
        assert target.point is not None
        return self._move_pointer(frame.to_device(target.point))

    def _move_pointer(self, point: Point) -> Point:
        self._pyautogui.moveTo(*point)
        self._last_pointer_target = point
        return point

    def _click_target(self, target: Target, frame: Frame, button: str) -> None:
        point = self._move_to_target(target, frame)
        self._pyautogui.click(*point, button=button)

        def is_clicked_window_active() -> bool:
            bounds = self._backend.get_active_window().bounds or Space(0, 0)
            return _compute_overlap_area(bounds, Space(1, 1, *point)) > 0

        # The next call of `state` must report the clicked window, which may be a terminal.
        self._wait_unless_aborted(is_clicked_window_active, _FOCUS_TIMEOUT)

    def _double_click_target(self, action: DoubleTap, frame: Frame) -> None:
        self._backend.send_double_click(self._move_to_target(action, frame))

    def _drag_target(self, action: Drag, frame: Frame) -> None:
        assert action.to.point is not None
        end = frame.to_device(action.to.point)
        start = self._move_to_target(action, frame)
        self._pyautogui.mouseDown(button="left")
        try:
            # Programs start a drag only after several motion events, and accept a drop only after the pointer stops.
            for x, y in np.linspace(start, end, _DRAG_STEP_COUNT).round().astype(int).tolist():
                self._pyautogui.dragTo(x, y, button="left", mouseDownUp=False)
                time.sleep(0.02)
            self._last_pointer_target = end
            time.sleep(0.15)
        finally:
            self._pyautogui.mouseUp(button="left")

    def _scroll_window(self, action: Scroll, frame: Frame) -> None:
        if action.point:
            self._move_to_target(action, frame)
        else:
            # Wheel events go to the widget under the pointer, which may still be on a toolbar.
            bounds = self._backend.get_active_window().bounds or frame.space
            self._move_pointer((bounds.left + bounds.width // 2, bounds.top + bounds.height // 2))
        notch_count = _SCROLL_NOTCH_COUNT if action.direction in ("up", "right") else -_SCROLL_NOTCH_COUNT
        if action.direction in ("up", "down"):
            self._pyautogui.scroll(notch_count * self._backend.scroll_units_per_notch)
        else:
            self._backend.scroll_horizontally(notch_count)

    def _type_text(self, action: Type, _: Frame) -> None:
        if action.replace:
            self._press_keys(self._backend.shortcut_key, "a")
        if action.text:
            self._backend.paste_text(action.text, self._press_keys)
        elif action.replace:
            self._press_keys("backspace")

    def _press_keys(self, *key_names: str) -> None:
        keys = normalize_key_names(key_names, self._backend.system_key)
        # pyautogui ignores an unknown key, which would reduce a shortcut to a plain letter.
        if unknown_keys := [key for key in keys if not self._pyautogui.isValidKey(key)]:
            raise ActionFailed(
                f'There is no key "{unknown_keys[0]}". Use names such as enter, tab, esc, pagedown and f5.'
            )
        if can_open_launcher(keys):
            self._window_before_launcher = self._backend.get_active_window().handle
        elif keys == ["esc"]:
            self._window_before_launcher = None
        self._pyautogui.hotkey(*keys)

    def _find_program(self, name: str) -> Program | None:
        """Match `name` against IDs, then names, aliases and generic names. Return None unless the match is unique."""
        query = " ".join(name.lower().split())
        predicates: list[Callable[[Program], bool]] = [
            lambda program: query == program.app.id.lower(),
            lambda program: query in map(str.lower, program.app.names),
            lambda program: query in program.aliases,
            lambda program: query in program.generic_names,
        ]
        for predicate in predicates:
            if matches := list(filter(predicate, self._backend.programs)):
                return matches[0] if len(matches) == 1 else None
        return None

    def _open_app(self, action: OpenApp, _: Frame) -> None:
        if (program := self._find_program(action.app)) is None:
            raise ActionFailed(f'"{action.app}" is not the name of one installed app. List the apps to see them.')
        previous_window = self._backend.get_active_window()
        if previous_window.app == program.app.id:
            return
        self._backend.activate_program(program)
        # The window class of some programs differs from their ID, so any other window counts as the app's.
        if not self._wait_unless_aborted(
            lambda: self._backend.get_active_window().handle not in (0, previous_window.handle), _LAUNCH_TIMEOUT
        ):
            raise ActionFailed(f'"{action.app}" was started, but showed no window in {_LAUNCH_TIMEOUT:g} s.')
        self._window_before_launcher = None

    def _open_link(self, action: OpenLink, _: Frame) -> None:
        # Another scheme would pass the URL to an arbitrary program, and a file: URL would execute the file.
        if not action.url.lower().startswith(("http://", "https://")):
            raise ActionFailed("A desktop opens only http and https links.")
        previous_window = self._backend.get_active_window()
        start_detached_process((*self._backend.open_url_command, action.url))
        self._wait_unless_aborted(lambda: self._backend.get_active_window() != previous_window, _LAUNCH_TIMEOUT / 3)

    def _wait_unless_aborted(self, condition: Callable[[], bool], timeout: float) -> bool:
        """Call `wait_until`, checking for a user abort before each evaluation of `condition`."""

        def check_condition() -> bool:
            self._check_user_abort()
            return condition()

        return wait_until(check_condition, timeout)

    _HANDLERS: ClassVar[dict[type[Action], Callable[[DesktopDevice, Any, Frame], None]]] = {
        Tap: lambda self, action, frame: self._click_target(action, frame, "left"),
        DoubleTap: _double_click_target,
        RightClick: lambda self, action, frame: self._click_target(action, frame, "right"),
        Drag: _drag_target,
        Scroll: _scroll_window,
        Type: _type_text,
        SelectAll: lambda self, *_: self._press_keys(self._backend.shortcut_key, "a"),
        Copy: lambda self, *_: self._press_keys(self._backend.shortcut_key, "c"),
        Paste: lambda self, *_: self._press_keys(self._backend.shortcut_key, "v"),
        Press: lambda self, action, _: self._press_keys(action.key),
        Hotkey: lambda self, action, _: self._press_keys(*action.keys),
        OpenApp: _open_app,
        OpenLink: _open_link,
    }
    actions = tuple(_HANDLERS)


def _compute_overlap_area(first_bounds: Space, second_bounds: Space) -> int:
    right = min(first_bounds.left + first_bounds.width, second_bounds.left + second_bounds.width)
    bottom = min(first_bounds.top + first_bounds.height, second_bounds.top + second_bounds.height)
    left, top = max(first_bounds.left, second_bounds.left), max(first_bounds.top, second_bounds.top)
    return max(right - left, 0) * max(bottom - top, 0)
