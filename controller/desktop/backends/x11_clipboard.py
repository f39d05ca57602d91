"""Pasting a text through the X11 clipboard, and restoring the clipboard's content.

A program requests the selection some time after it receives the paste shortcut. If a timer restored the user's content,
a slow program would paste that content. This module therefore owns the selection, which lets it observe the request.
"""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from Xlib import X, Xatom
from Xlib.protocol.event import SelectionNotify

from controller.concurrency import wait_until
from controller.errors import ActionFailed

REQUEST_TIMEOUT = 4.0
_IDLE_TIMEOUT = 0.15  # browsers request the selection more than once
_MAX_CONTENT_SIZE = 250_000
_TEXT_TARGETS = ("UTF8_STRING", "text/plain;charset=utf-8", "TEXT")
# Clipboard managers do not record a selection that offers this target.
_PASSWORD_HINT_TARGET = "x-kde-passwordManagerHint"
# xclip can restore only one target, so these are ordered by how much of the content they preserve.
_PREFERRED_TARGETS = ("x-special/gnome-copied-files", "text/uri-list", "UTF8_STRING", "image/png", "STRING")
_METADATA_TARGETS = ("TARGETS", "TIMESTAMP", "MULTIPLE", "SAVE_TARGETS")


class X11Clipboard:
    def __init__(self, display: Any) -> None:
        self._display = display
        self._get_atom = display.intern_atom
        self._saved_selections: dict[str, tuple[str, bytes]] = {}  # the target and content of each selection

    def paste_text(self, text: str, selections: tuple[str, ...], press_shortcut: Callable[[], None]) -> None:
        """Offer `text` on `selections`, call `press_shortcut`, and restore them once a program has read the text."""
        content = text.encode()
        if len(content) > _MAX_CONTENT_SIZE:
            raise ActionFailed(f"At most {_MAX_CONTENT_SIZE:,} bytes can be typed at once.")
        for selection in selections:
            self._save_selection(selection)
        owner_window = self._display.screen().root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)
        try:
            for selection in selections:
                owner_window.set_selection_owner(self._get_atom(selection), X.CurrentTime)
            # Clipboard managers and remote desktops request the text as soon as the owner changes, before the paste.
            was_prefetched = self._serve_requests(content, 0.05)
            press_shortcut()
            was_requested = self._serve_requests(content, REQUEST_TIMEOUT) or was_prefetched
        finally:
            owner_window.destroy()
            self._display.sync()
        if not was_requested:
            # An unresponsive program may still paste, so the clipboard stays empty until the next paste or `close`.
            raise ActionFailed("No field took the text, so nothing was typed. Click a text field first.")
        self.restore_content()

    def restore_content(self) -> None:
        """Restore each saved selection that no other program has taken ownership of."""
        while self._saved_selections:
            selection, (target, content) = self._saved_selections.popitem()
            if not self._has_owner(selection):
                # xclip keeps running to serve the selection, so it must not inherit this process's output streams.
                subprocess.run(
                    ["xclip", "-selection", selection.lower(), "-target", target],
                    input=content,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                    check=False,
                )
                wait_until(partial(self._has_owner, selection), 1)

    def _has_owner(self, selection: str) -> bool:
        return bool(self._display.get_selection_owner(self._get_atom(selection)) != X.NONE)

    def _save_selection(self, selection: str) -> None:
        def read_target(target: str) -> bytes:
            command = ["xclip", "-out", "-selection", selection.lower(), "-target", target]
            return subprocess.run(command, capture_output=True, timeout=REQUEST_TIMEOUT, check=False).stdout

        if self._has_owner(selection):
            # If the owner is unresponsive, no program could have pasted its content either.
            with suppress(subprocess.TimeoutExpired):
                offered_targets = read_target("TARGETS").decode(errors="replace").splitlines()
                for target in (*_PREFERRED_TARGETS, *offered_targets):
                    if target in offered_targets and target not in _METADATA_TARGETS:
                        self._saved_selections[selection] = target, read_target(target)
                        return

    def _serve_requests(self, content: bytes, timeout: float) -> bool:
        """Serve `content` until the requests for it stop or `timeout` expires, and return whether it was requested."""
        was_requested, deadline = False, time.monotonic() + timeout
        max_deadline = deadline + 1
        while time.monotonic() < min(deadline, max_deadline):
            if not self._display.pending_events():
                time.sleep(0.002)
                continue
            event = self._display.next_event()
            if event.type == X.SelectionRequest and self._send_response(event, content):
                was_requested, deadline = True, time.monotonic() + _IDLE_TIMEOUT
        return was_requested

    def _send_response(self, request: Any, content: bytes) -> bool:
        """Respond to the SelectionRequest `request`, and return whether it requested the text."""
        text_atoms = [self._get_atom(target) for target in _TEXT_TARGETS]
        hint_atom = self._get_atom(_PASSWORD_HINT_TARGET)
        responses = {
            self._get_atom("TARGETS"): (Xatom.ATOM, 32, [self._get_atom("TARGETS"), *text_atoms, hint_atom]),
            hint_atom: (hint_atom, 8, b"secret"),
            **{atom: (atom, 8, content) for atom in text_atoms},
            self._get_atom("TEXT"): (self._get_atom("UTF8_STRING"), 8, content),
        }
        property_atom = (request.property or request.target) if request.target in responses else X.NONE
        if property_atom:
            request.requestor.change_property(property_atom, *responses[request.target], onerror=_ignore_error)
        request_fields = {name: getattr(request, name) for name in ("time", "requestor", "selection", "target")}
        request.requestor.send_event(SelectionNotify(property=property_atom, **request_fields), onerror=_ignore_error)
        self._display.flush()
        return request.target in text_atoms


def _ignore_error(*_: object) -> bool:
    """Handle the error for a requestor that has exited, which Xlib would otherwise print."""
    return True
