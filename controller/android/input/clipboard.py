"""Typing any text by pasting it, through the control socket of scrcpy-server."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from controller.android.adb.connection import AdbConnection
from controller.android.input.keycodes import KEYCODES
from controller.android.scrcpy.control import META_CTRL
from controller.android.scrcpy.errors import ScrcpyError
from controller.android.scrcpy.server import ScrcpyServer

# A web view reads the clipboard after it has handled the key. An earlier restore would paste the owner's text.
RESTORE_DELAY = 0.25

_logger = logging.getLogger(__name__)


class ClipboardInput:
    """Each method raises ScrcpyError only if the field's text is unchanged."""

    def __init__(self, connection: AdbConnection, server: ScrcpyServer) -> None:
        self._connection = connection
        self._server = server
        self.is_enabled = server.is_enabled

    def select_all(self) -> None:
        self._server.get_control_channel().press_key(KEYCODES["a"], META_CTRL)

    def paste_text(self, text: str, should_replace: bool) -> None:
        with self.set_temporary_text(text, should_select_all=should_replace):
            try:
                # Unlike a key on the control socket, this command waits until the app has handled the key.
                self._connection.run_input(f"input keyevent {KEYCODES['paste']}")
            finally:
                time.sleep(RESTORE_DELAY)

    @contextmanager
    def set_temporary_text(self, text: str, *, should_select_all: bool = False) -> Iterator[None]:
        """Set the clipboard to `text`, read it back, and restore the previous text on exit."""
        control = self._server.get_control_channel()
        previous_text = control.exchange_clipboard(text)
        try:
            if should_select_all:
                self.select_all()
            if control.exchange_clipboard(text) != text:
                raise ScrcpyError("The phone does not let scrcpy-server set the clipboard.")
            yield
        finally:
            try:
                # If the server has exited, this starts another.
                self._server.get_control_channel().exchange_clipboard(previous_text)
            except ScrcpyError as error:
                _logger.warning("The phone's clipboard could not be restored: %s", error)
