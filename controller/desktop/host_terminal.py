"""Hiding the terminal window that started the run, if it is on the desktop that the run operates."""

import atexit
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from controller.concurrency import wait_until
from controller.desktop.access import convert_display_errors
from controller.desktop.backends.interface import DesktopBackend
from controller.errors import DeviceLost

_HIDE_TIMEOUT = 2.0
_HIDE_ANIMATION_SECONDS = 0.4


class HostTerminal:
    """If the window were visible, its progress output would count as each action's effect and be sent to the model."""

    def __init__(self, backend: DesktopBackend) -> None:
        self._backend = backend
        self._is_hidden = False
        self._can_hide = True
        window = backend.get_active_window()
        is_interactive = window.runs_commands and sys.stderr is not None and sys.stderr.isatty()
        self._window = window if is_interactive and backend.is_host_terminal(window) else None
        if self._window:
            # A capture that is still running can hide the window again after the device is closed.
            atexit.register(self._show_at_exit)

    def hide_window(self) -> None:
        if (window := self._window) and not self._is_hidden and self._can_hide:
            self._is_hidden = True
            self._backend.hide_window(window)
            wait_until(lambda: self._backend.get_active_window().handle != window.handle, _HIDE_TIMEOUT)
            # No event marks the end of the animation, and the gate compares the next frame.
            time.sleep(_HIDE_ANIMATION_SECONDS)

    def show_window(self) -> None:
        if self._window and self._is_hidden:
            self._is_hidden = False
            self._backend.show_window(self._window)

    @contextmanager
    def prevent_hiding(self) -> Iterator[None]:
        """Make `hide_window` do nothing within the context."""
        self._can_hide = False
        try:
            yield
        finally:
            self._can_hide = True

    def _show_at_exit(self) -> None:
        with suppress(DeviceLost), convert_display_errors():
            self.show_window()
