"""The desktop backend for X11."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from Xlib import X, Xutil
from Xlib.display import Display
from Xlib.error import XError
from Xlib.protocol.event import ClientMessage

from controller.desktop.backends.desktop_entries import load_desktop_entries
from controller.desktop.backends.interface import DesktopBackend, Program, Window
from controller.desktop.backends.x11_clipboard import X11Clipboard
from controller.errors import DeviceError
from controller.space import Space

_TERMINAL_CLASS = re.compile(
    r"term\b|termin|konsole|console|rxvt|alacritty|kitty|tilix|tilda|uake|ghostty|ptyxis|^st\b"
)
# Run dialogs, and editors with an integrated terminal.
_LAUNCHER_CLASS = re.compile(
    r"^rofi|dmenu|krunner|gmrun|xfrun|appfinder|ulauncher|albert|^code|codium|^cursor|jetbrains|emacs"
)
# This source indication marks an activation as the user's request, which bypasses focus-stealing prevention.
_USER_REQUEST_SOURCE = 2


class X11Backend(DesktopBackend):
    platform_name = "Linux"
    open_url_command = ("gio", "open")

    def __init__(self, pyautogui: Any) -> None:
        super().__init__(pyautogui)
        if missing_programs := [program for program in ("xclip", "gio") if not shutil.which(program)]:
            raise DeviceError(
                f"--device desktop needs {' and '.join(missing_programs)}. "
                "On Debian or Ubuntu, run: apt-get install xclip libglib2.0-bin"
            )
        # Xlib prints a warning if the display requires no authorization.
        with redirect_stdout(None):
            self._display = Display()
        self._root_window = self._display.screen().root
        self._clipboard = X11Clipboard(self._display)
        if not self._get_property(self._root_window, "_NET_SUPPORTED"):
            raise DeviceError(
                "This display has no window manager to report the active window. Start one, such as openbox."
            )

    def list_installed_programs(self) -> list[Program]:
        return load_desktop_entries()

    def get_active_window(self) -> Window:
        # A window can close between any two requests.
        with suppress(XError):
            for window in self._list_windows("_NET_ACTIVE_WINDOW"):
                geometry, origin = window.get_geometry(), self._root_window.translate_coords(window, 0, 0)
                title = self._get_property(window, "_NET_WM_NAME") or self._get_property(window, "WM_NAME")
                is_launcher = any(map(_LAUNCHER_CLASS.search, self._get_window_classes(window)[-1:]))
                bounds = Space(geometry.width, geometry.height, origin.x, origin.y)
                runs_commands = is_launcher or self._is_terminal(window)
                return Window(window.id, self._get_app_id(window), _decode_text(title), bounds, runs_commands)
        return Window()

    def activate_program(self, program: Program) -> None:
        for window in reversed(self._list_windows("_NET_CLIENT_LIST_STACKING")):
            with suppress(XError):
                if self._get_app_id(window) == program.app.id:
                    self.show_window(Window(window.id))
                    return
        super().activate_program(program)

    def hide_window(self, window: Window) -> None:
        self._send_client_message(window, "WM_CHANGE_STATE", Xutil.IconicState)

    def show_window(self, window: Window) -> None:
        self._send_client_message(window, "_NET_ACTIVE_WINDOW", _USER_REQUEST_SOURCE)

    def is_host_terminal(self, window: Window) -> bool:
        """Return whether this process or one of its ancestors owns `window`."""
        x_window = self._display.create_resource_object("window", window.handle)
        owner_ids = list(self._get_property(x_window, "_NET_WM_PID"))
        process_id = os.getpid()
        with suppress(OSError):
            while process_id not in owner_ids:
                process_id = int(Path(f"/proc/{process_id}/stat").read_bytes().rpartition(b")")[2].split()[1])
        return process_id in owner_ids

    def paste_text(self, text: str, press_keys: Callable[..., None]) -> None:
        window_classes = []
        with suppress(XError):
            active_windows = self._list_windows("_NET_ACTIVE_WINDOW")
            window_classes = [name for window in active_windows for name in self._get_window_classes(window)]
        if self._has_terminal_class(window_classes):
            # In a terminal, Ctrl+V is a control character. Terminals differ in the selection that Shift+Insert reads.
            self._clipboard.paste_text(text, ("CLIPBOARD", "PRIMARY"), lambda: press_keys("shift", "insert"))
        else:
            self._clipboard.paste_text(text, ("CLIPBOARD",), lambda: press_keys("ctrl", "v"))

    def close(self) -> None:
        self._clipboard.restore_content()
        super().close()

    def _send_client_message(self, window: Window, message_type: str, value: int) -> None:
        data = (32, [value, X.CurrentTime, 0, 0, 0])
        message = ClientMessage(window=window.handle, client_type=self._display.intern_atom(message_type), data=data)
        self._root_window.send_event(message, event_mask=X.SubstructureRedirectMask | X.SubstructureNotifyMask)
        self._display.sync()

    def _get_app_id(self, window: Any) -> str:
        window_classes = self._get_window_classes(window)
        program = self.find_program_by_alias(*window_classes)
        return program.app.id if program else window_classes[-1] if window_classes else ""

    def _has_terminal_class(self, window_classes: list[str]) -> bool:
        program = self.find_program_by_alias(*window_classes)
        # Only the last name is searched, because a browser puts its profile path or a URL in the first.
        return bool(program and program.runs_commands) or any(map(_TERMINAL_CLASS.search, window_classes[-1:]))

    def _is_terminal(self, window: Any) -> bool:
        if self._has_terminal_class(self._get_window_classes(window)):
            return True
        # Regardless of its window class, a terminal has the master side of a pseudo-terminal open.
        for process_id in self._get_property(window, "_NET_WM_PID"):
            for descriptor in Path(f"/proc/{process_id}/fd").glob("*"):
                with suppress(OSError):
                    if descriptor.readlink().name == "ptmx":
                        return True
        return False

    def _get_window_classes(self, window: Any) -> list[str]:
        """Return the instance name and the class name from WM_CLASS, in lowercase."""
        return [name for name in _decode_text(self._get_property(window, "WM_CLASS")).lower().split("\0") if name]

    def _list_windows(self, root_property: str) -> list[Any]:
        handles = self._get_property(self._root_window, root_property)
        return [self._display.create_resource_object("window", handle) for handle in handles if handle]

    def _get_property(self, window: Any, name: str) -> Any:
        response = window.get_full_property(self._display.intern_atom(name), X.AnyPropertyType, 4096)
        return response.value if response else b""


def _decode_text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="replace")
