"""The desktop backend for macOS."""

from pathlib import Path
from typing import Any

import AppKit
import Quartz

from controller.desktop.backends.interface import DesktopBackend, Program, Window
from controller.device import App
from controller.errors import DeviceError
from controller.space import Point, Space

_APP_DIRECTORIES = ("/Applications", "/System/Applications", "~/Applications")
_COMMAND_RUNNING_APPS = {
    "terminal", "iterm", "warp", "alacritty", "kitty", "wezterm", "ghostty", "hyper", "tabby",
    "script editor", "automator", "visual studio code", "cursor", "emacs",
}  # fmt: skip


class MacOSBackend(DesktopBackend):
    platform_name = "macOS"
    system_key = shortcut_key = "command"
    scroll_units_per_notch = 5
    open_url_command = ("open",)

    def __init__(self, pyautogui: Any) -> None:
        super().__init__(pyautogui)
        # Without these permissions, macOS returns the wallpaper as the screenshot and discards input, with no error.
        for permission, is_granted in (
            ("Screen Recording", Quartz.CGPreflightScreenCaptureAccess()),
            ("Accessibility", Quartz.CGPreflightPostEventAccess()),
        ):
            if not is_granted:
                raise DeviceError(
                    f"The macOS permission {permission} is missing. "
                    f"In System Settings > Privacy & Security > {permission}, "
                    "enable the app that runs this command, such as Terminal, and restart that app."
                )

    def list_installed_programs(self) -> list[Program]:
        directories = [Path(directory).expanduser() for directory in _APP_DIRECTORIES]
        bundles = [
            path for directory in directories for pattern in ("*.app", "*/*.app") for path in directory.glob(pattern)
        ]
        programs = []
        for path in (*bundles, Path("/System/Library/CoreServices/Finder.app")):
            display_name = str(AppKit.NSFileManager.defaultManager().displayNameAtPath_(str(path)))
            names = tuple(dict.fromkeys([path.stem, display_name.removesuffix(".app")]))
            programs.append(Program(App(path.stem, names), ("open", "-a", str(path))))
        return programs

    def get_active_window(self) -> Window:
        # NSWorkspace's frontmost app is not updated in a process without an event loop. This list is in z-order.
        for window in Quartz.CGWindowListCopyWindowInfo(Quartz.kCGWindowListOptionOnScreenOnly, Quartz.kCGNullWindowID):
            if window["kCGWindowLayer"] == 0:
                owner = AppKit.NSRunningApplication.runningApplicationWithProcessIdentifier_(
                    window["kCGWindowOwnerPID"]
                )
                bundle_url = owner and owner.bundleURL()
                app_id = Path(bundle_url.path()).stem if bundle_url else str(window.get("kCGWindowOwnerName", ""))
                bounds = Space(*(int(window["kCGWindowBounds"][key]) for key in ("Width", "Height", "X", "Y")))
                title = str(window.get("kCGWindowName", ""))
                return Window(window["kCGWindowNumber"], app_id, title, bounds, app_id.lower() in _COMMAND_RUNNING_APPS)
        return Window()

    def hide_window(self, window: Window) -> None:
        for app in _find_running_apps(window.app):
            app.hide()

    def show_window(self, window: Window) -> None:
        for app in _find_running_apps(window.app):
            app.unhide()
            app.activateWithOptions_(AppKit.NSApplicationActivateIgnoringOtherApps)

    def send_double_click(self, point: Point) -> None:
        # The second click must have the click state 2, which pyautogui does not set.
        self._pyautogui.click(*point)
        for event_type in (Quartz.kCGEventLeftMouseDown, Quartz.kCGEventLeftMouseUp):
            event = Quartz.CGEventCreateMouseEvent(None, event_type, point, Quartz.kCGMouseButtonLeft)
            Quartz.CGEventSetIntegerValueField(event, Quartz.kCGMouseEventClickState, 2)
            Quartz.CGEventPost(Quartz.kCGHIDEventTap, event)

    def scroll_horizontally(self, notch_count: int) -> None:
        # In Quartz, a positive value scrolls left.
        super().scroll_horizontally(-notch_count)


def _find_running_apps(app_id: str) -> list[Any]:
    apps = AppKit.NSWorkspace.sharedWorkspace().runningApplications()
    return [app for app in apps if app.bundleURL() and Path(app.bundleURL().path()).stem == app_id]
