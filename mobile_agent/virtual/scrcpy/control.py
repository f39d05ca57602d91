"""The server's control socket: keys, two-finger gestures, the clipboard, and the reset of the video."""

import math
import struct
from typing import TYPE_CHECKING

from controller.android.input.keycodes import KEYCODES
from controller.space import Point
from mobile_agent.virtual.adb.daemon import AdbStream
from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.shell.input_commands import inject_key, inject_key_combination, inject_tap

if TYPE_CHECKING:
    from mobile_agent.virtual.scrcpy.video import VideoSender

_ACTION_DOWN, _ACTION_UP = 0, 1
_META_CTRL_ON = 0x1000


class ControlReceiver:
    """As on a phone, input that Android refuses is dropped without a response."""

    def __init__(self, state: PhoneState, stream: AdbStream, video_sender: VideoSender | None) -> None:
        self._state = state
        self._stream = stream
        self._video_sender = video_sender
        self._touch_paths: dict[int, list[Point]] = {}  # by pointer ID, since the first finger went down

    def process_messages(self) -> None:
        """Handle messages until one has an unknown type. Raise ConnectionError when the client disconnects."""
        handlers = {
            0: self._handle_key,
            2: self._handle_touch,
            8: self._send_clipboard,
            9: self._set_clipboard,
            17: self._reset_video,
        }
        while handler := handlers.get(self._stream.read_bytes(1)[0]):
            if self._state.conditions.scrcpy_fault == "hang":
                self._stream.closed_event.wait()
                return
            handler()

    def _read_fields(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self._stream.read_bytes(struct.calcsize(layout)))

    def _handle_key(self) -> None:
        action, code, _, meta_state = self._read_fields(">Biii")
        if action != _ACTION_DOWN or self._state.conditions.input_refused:
            return
        if meta_state & _META_CTRL_ON:
            inject_key_combination(self._state, [KEYCODES["ctrl_left"], code])
        else:
            inject_key(self._state, code)

    def _handle_touch(self) -> None:
        action, pointer_id, x, y, width, height, *_ = self._read_fields(">BqiiHHHii")
        if self._state.conditions.input_refused:
            return
        if self._video_sender:
            if (width, height) != self._video_sender.size:
                return
            with self._state.lock:
                x, y = x * self._state.display.size[0] // width, y * self._state.display.size[1] // height
        if action == _ACTION_DOWN or pointer_id in self._touch_paths:
            self._touch_paths.setdefault(pointer_id, []).append((x, y))
        if action == _ACTION_UP:
            paths, self._touch_paths = list(self._touch_paths.values()), {}
            if len(paths) == 2:
                self._inject_pinch(*paths)
            elif paths and paths[0][0] == paths[0][-1]:
                inject_tap(self._state, x, y)

    def _inject_pinch(self, first_path: list[Point], second_path: list[Point]) -> None:
        first, second = first_path[0], second_path[0]
        center = (first[0] + second[0]) // 2, (first[1] + second[1]) // 2
        scale = math.dist(first_path[-1], second_path[-1]) / max(math.dist(first, second), 1)
        with self._state.lock:
            self._state.record_event("pinch", f"{center[0]} {center[1]} {scale:.1f}")
            if self._state.is_interactive:
                self._state.display.pinch(center, scale)

    def _send_clipboard(self) -> None:
        self._read_fields(">B")
        with self._state.lock:
            data = self._state.display.clipboard.encode()
        if data:
            self._stream.write_bytes(struct.pack(">BI", 0, len(data)) + data)

    def _set_clipboard(self) -> None:
        sequence, should_paste, size = self._read_fields(">QBI")
        text = self._stream.read_bytes(size).decode(errors="replace")
        with self._state.lock:
            if not self._state.conditions.clipboard_refused and text != self._state.display.clipboard:
                self._state.record_event("clipboard", text)
                self._state.display.clipboard = text
        if should_paste:
            inject_key(self._state, KEYCODES["paste"])
        if sequence:
            self._stream.write_bytes(struct.pack(">BQ", 1, sequence))

    def _reset_video(self) -> None:
        if self._video_sender:
            self._video_sender.request_reset()
