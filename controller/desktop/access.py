"""Opening the screen, mouse and keyboard, and converting the libraries' errors to device errors."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from controller.desktop.backends.interface import DesktopBackend
from controller.errors import DeviceError, DeviceLost

# Maps `sys.platform` to the backend's module and class. Every other platform uses X11.
_BACKENDS = {"win32": ("windows", "WindowsBackend"), "darwin": ("macos", "MacOSBackend")}


def open_desktop() -> tuple[Any, DesktopBackend]:
    """Return the configured pyautogui module and this platform's backend, or raise DeviceError with the fix."""
    module_name, class_name = _BACKENDS.get(sys.platform, ("x11", "X11Backend"))
    if module_name == "x11":
        _require_x11()
    if not all(map(importlib.util.find_spec, ("mss", "pyautogui", "pyperclip"))):
        raise DeviceError(
            "--device desktop needs the extra [desktop]. "
            "In the project's directory, run: uv sync --inexact --extra desktop"
        )
    import mss

    # pyautogui imports mouseinfo, which exits the process if Tk is missing.
    sys.modules.setdefault("mouseinfo", None)  # type: ignore[arg-type]
    try:
        # On Windows only the first declaration of DPI awareness applies, and only mss declares it per monitor.
        mss.MSS().close()
        with redirect_stdout(None):
            pyautogui: Any = importlib.import_module("pyautogui")
    except Exception as error:  # noqa: BLE001 - each platform's libraries raise their own exception types
        advice = " Check DISPLAY, and that XAUTHORITY names a file that exists." if module_name == "x11" else ""
        raise DeviceError(f"Cannot connect to the display: {str(error).rstrip('.')}.{advice}") from None
    # pyautogui's fail-safe covers only the primary monitor, and would prevent the release of a pressed key.
    pyautogui.FAILSAFE, pyautogui.PAUSE = False, 0
    backend_class = getattr(importlib.import_module(f"controller.desktop.backends.{module_name}"), class_name)
    return pyautogui, backend_class(pyautogui)


def _require_x11() -> None:
    # XWayland accepts the connection, but returns black screenshots and passes no input to native programs.
    if os.environ.get("WAYLAND_DISPLAY") or os.environ.get("XDG_SESSION_TYPE") == "wayland":
        raise DeviceError(
            "This is a Wayland session, in which a program cannot capture or operate other programs. Log in with an "
            "X11 (Xorg) session, or set DISPLAY to a Xephyr or Xvfb display and unset WAYLAND_DISPLAY and "
            "XDG_SESSION_TYPE."
        )
    if not os.environ.get("DISPLAY"):
        raise DeviceError("DISPLAY is not set. Run this command in a desktop session, or under Xvfb.")


@contextmanager
def convert_display_errors() -> Iterator[None]:
    """Raise DeviceLost in place of any exception from mss or Xlib."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in ("mss", "Xlib"):
            raise
        raise DeviceLost(f"The connection to the display was lost: {error}. Check that the session is open.") from None
