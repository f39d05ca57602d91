"""`DesktopBackend`, the operations that differ between Windows, macOS and X11, and its data types."""

import os
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from controller.device import App
from controller.errors import ActionFailed
from controller.space import Point, Space

# Windows and macOS do not report when a program has read the clipboard.
_PASTE_DELAY = 0.7


@dataclass(frozen=True)
class Window:
    handle: int = 0  # 0 if no window has the focus
    app: str = ""
    title: str = ""
    bounds: Space | None = None
    runs_commands: bool = False


@dataclass(frozen=True)
class Program:
    """An app that the system lists as installed. `open_app` starts only these."""

    app: App
    command: tuple[str, ...]
    aliases: frozenset[str] = frozenset()  # its window classes and file name, in lowercase
    generic_names: frozenset[str] = frozenset()  # in lowercase, such as "text editor"
    runs_commands: bool = False


class DesktopBackend(ABC):
    platform_name: str
    system_key = "win"
    shortcut_key = "ctrl"
    scroll_units_per_notch = 1  # the argument of pyautogui's `scroll` for one wheel notch
    open_url_command: tuple[str, ...]

    def __init__(self, pyautogui: Any) -> None:
        self._pyautogui = pyautogui

    @abstractmethod
    def get_active_window(self) -> Window: ...

    @abstractmethod
    def list_installed_programs(self) -> list[Program]: ...

    @abstractmethod
    def hide_window(self, window: Window) -> None: ...

    @abstractmethod
    def show_window(self, window: Window) -> None:
        """Restore `window`, and give it the focus."""

    def is_host_terminal(self, window: Window) -> bool:
        """Return whether this process runs in the terminal `window`, which was active at start-up.

        On a platform with one display for each user, that is assumed to be true.
        """
        return True

    @cached_property
    def programs(self) -> list[Program]:
        """The installed programs, cached until `close`."""
        return self.list_installed_programs()

    def find_program_by_alias(self, *aliases: str) -> Program | None:
        """Return a program that has the first of `aliases` with any match, or None."""
        return next((p for alias in aliases for p in self.programs if alias.lower() in p.aliases), None)

    def activate_program(self, program: Program) -> None:
        """Bring `program` to the foreground, starting it if necessary."""
        start_detached_process(program.command)

    def send_double_click(self, point: Point) -> None:
        self._pyautogui.click(*point, clicks=2, interval=0.05)

    def scroll_horizontally(self, notch_count: int) -> None:
        """Scroll right by `notch_count` wheel notches, or left if it is negative."""
        self._pyautogui.hscroll(notch_count * self.scroll_units_per_notch)

    def paste_text(self, text: str, press_keys: Callable[..., None]) -> None:
        """Paste `text` by calling `press_keys` with the shortcut, and then restore the clipboard.

        Key events are not used, because the keyboard layout and the input method would alter the text.
        """
        import pyperclip

        try:
            original_text = pyperclip.paste()
            pyperclip.copy(text)
        except pyperclip.PyperclipException as error:
            raise ActionFailed(f"Nothing was typed, because the clipboard is in use: {error}") from None
        try:
            press_keys(self.shortcut_key, "v")
            time.sleep(_PASTE_DELAY)
        finally:
            pyperclip.copy(original_text or "")

    def close(self) -> None:
        self.__dict__.pop("programs", None)


def start_detached_process(command: tuple[str, ...]) -> None:
    """Start `command` so that it outlives the run and inherits none of its standard streams."""
    # Importing OpenCV sets Qt's plugin path to OpenCV's plugins, which crash other Qt programs.
    environment = {name: value for name, value in os.environ.items() if not ("QT_" in name and "cv2" in value)}
    devnull = subprocess.DEVNULL
    try:
        subprocess.Popen(
            command, stdin=devnull, stdout=devnull, stderr=devnull, env=environment, start_new_session=True
        )
    except OSError as error:
        raise ActionFailed(f"Cannot start {command[0]}: {error.strerror}. Install it.") from None
