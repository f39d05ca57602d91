"""The desktop backend for Microsoft Windows."""

import ctypes
import json
import subprocess
from ctypes import wintypes
from pathlib import PureWindowsPath
from typing import Any

from controller.desktop.backends.interface import DesktopBackend, Program, Window
from controller.device import App
from controller.errors import DeviceError
from controller.space import Space

_LIST_APPS_SCRIPT = "[Console]::OutputEncoding = [Text.Encoding]::UTF8; ConvertTo-Json @(Get-StartApps)"
# The Run dialog and File Explorer's address bar both belong to explorer, and both execute typed text.
_COMMAND_RUNNING_EXECUTABLES = {
    "cmd", "conhost", "openconsole", "powershell", "powershell_ise", "pwsh", "windowsterminal", "wsl", "mintty",
    "putty", "alacritty", "wezterm-gui", "conemu64", "code", "cursor", "explorer", "searchhost", "searchapp",
    "startmenuexperiencehost", "taskmgr", "powertoys.powerlauncher",
}  # fmt: skip
_PROCESS_QUERY_LIMITED_INFORMATION = 0x1000


class WindowsBackend(DesktopBackend):
    platform_name = "Windows"
    scroll_units_per_notch = 120
    open_url_command = ("rundll32.exe", "url.dll,FileProtocolHandler")

    def list_installed_programs(self) -> list[Program]:
        command = ["powershell.exe", "-NoProfile", "-NonInteractive", "-Command", _LIST_APPS_SCRIPT]
        try:
            entries = json.loads(subprocess.run(command, capture_output=True, timeout=30, check=True).stdout)
        except (subprocess.SubprocessError, ValueError) as error:
            raise DeviceError(f"Cannot list the Start menu's apps: {error}. Check that PowerShell runs.") from None
        return [
            Program(
                App(entry["Name"], (entry["Name"],)),
                ("explorer.exe", f"shell:AppsFolder\\{entry['AppID']}"),
                frozenset({PureWindowsPath(entry["AppID"]).stem.lower(), entry["Name"].lower()}),
            )
            for entry in entries
        ]

    def get_active_window(self) -> Window:
        window = self._pyautogui.getActiveWindow()
        if window is None:
            return Window()
        executable = _get_executable_name(window._hWnd)
        program = self.find_program_by_alias(executable, window.title)
        bounds = Space(window.width, window.height, window.left, window.top)
        # A process whose name cannot be queried runs as administrator, and most of those are shells.
        runs_commands = not executable or executable in _COMMAND_RUNNING_EXECUTABLES
        return Window(window._hWnd, program.app.id if program else executable, window.title, bounds, runs_commands)

    def hide_window(self, window: Window) -> None:
        self._pyautogui.Window(window.handle).minimize()

    def show_window(self, window: Window) -> None:
        self._pyautogui.Window(window.handle).restore()

    def scroll_horizontally(self, notch_count: int) -> None:
        # On Windows, pyautogui's `hscroll` scrolls vertically.
        with self._pyautogui.hold("shift"):
            self._pyautogui.scroll(-notch_count * self.scroll_units_per_notch)


def _get_executable_name(window_handle: int) -> str:
    """Return the lowercase stem of the executable that owns the window, or an empty string if access is denied."""
    windll: Any = getattr(ctypes, "windll")  # noqa: B009 - the attribute exists only on Windows
    process_id, buffer_size, path_buffer = wintypes.DWORD(), wintypes.DWORD(1024), ctypes.create_unicode_buffer(1024)
    windll.user32.GetWindowThreadProcessId(window_handle, ctypes.byref(process_id))
    process_handle = windll.kernel32.OpenProcess(_PROCESS_QUERY_LIMITED_INFORMATION, False, process_id)
    windll.kernel32.QueryFullProcessImageNameW(process_handle, 0, path_buffer, ctypes.byref(buffer_size))
    windll.kernel32.CloseHandle(process_handle)
    return PureWindowsPath(path_buffer.value).stem.lower()
