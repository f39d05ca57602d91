"""The messages of scrcpy-server's control socket. Their format is the same in versions 3.3 to 5.2."""

import itertools
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum

from controller.android.adb.client import read_bytes
from controller.android.scrcpy.errors import ScrcpyError
from controller.space import Point

META_CTRL = 0x3000  # META_CTRL_ON | META_CTRL_LEFT_ON
_RESPONSE_TIMEOUT = 3
_KEY, _TOUCH, _GET_CLIPBOARD, _SET_CLIPBOARD, _RESET_VIDEO = 0, 2, 8, 9, 17
_CLIPBOARD_RESPONSE, _ACKNOWLEDGMENT = 0, 1


class TouchAction(IntEnum):
    DOWN = 0
    UP = 1
    MOVE = 2


class ControlChannel:
    """Each method raises ScrcpyError if the server is gone or does not respond. The server then exits."""

    def __init__(self, control_socket: socket.socket) -> None:
        control_socket.settimeout(_RESPONSE_TIMEOUT)
        self._socket = control_socket
        self._lock = threading.Lock()
        self._sequence_numbers = itertools.count(1)

    def press_key(self, keycode: int, meta_state: int = 0) -> None:
        self._send_message(b"".join(struct.pack(">BBiii", _KEY, action, keycode, 0, meta_state) for action in (0, 1)))

    def send_touch(self, action: TouchAction, pointer_id: int, point: Point) -> None:
        """Send one touch event in device coordinates. A server that streams video ignores it."""
        pressure = 0 if action is TouchAction.UP else 0xFFFF
        self._send_message(struct.pack(">BBqiiHHHii", _TOUCH, action, pointer_id, *point, 0, 0, pressure, 0, 0))

    def reset_video(self) -> None:
        """Restart the encoder, which then sends the current screen as a key frame."""
        self._send_message(bytes([_RESET_VIDEO]))

    def exchange_clipboard(self, text: str) -> str:
        """Set the clipboard to `text`, and return its previous text. The server has then handled all earlier messages.

        The server acknowledges a request that Android has refused, so only a second call shows whether it worked.
        """
        data = text.encode()
        previous_text = ""
        with self._use_socket():
            # An empty clipboard gets no response, so the acknowledgment marks the end of the responses.
            header = struct.pack(
                ">BBBQBI", _GET_CLIPBOARD, 0, _SET_CLIPBOARD, next(self._sequence_numbers), 0, len(data)
            )
            self._socket.sendall(header + data)
            while (response_type := read_bytes(self._socket, 1)[0]) == _CLIPBOARD_RESPONSE:
                size = int.from_bytes(read_bytes(self._socket, 4))
                previous_text = read_bytes(self._socket, size).decode(errors="replace")
            if response_type != _ACKNOWLEDGMENT:
                raise ConnectionError(f"unknown response type {response_type}")
            read_bytes(self._socket, 8)
        return previous_text

    def _send_message(self, message: bytes) -> None:
        with self._use_socket():
            self._socket.sendall(message)

    @contextmanager
    def _use_socket(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except OSError as error:
                # A late response would be taken for that of the next request.
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                raise ScrcpyError(f"The control socket of scrcpy-server failed ({error}).") from error
