"""The server's video socket: it samples the display, and sends a picture whenever that has changed."""

import contextlib
import queue
import struct
import threading
import time
from collections.abc import Mapping

from PIL import Image, ImageOps

from mobile_agent.virtual.adb.daemon import AdbStream
from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.scrcpy.encoder import VideoEncoder

_REPEAT_INTERVAL = 0.1
_MIN_SDK_HIDING_SECURE_WINDOWS = 31


class VideoSender:
    def __init__(self, state: PhoneState, options: Mapping[str, str], stream: AdbStream) -> None:
        self.size = (0, 0)  # of the current pictures
        self._state = state
        self._stream = stream
        self._bit_rate = int(options.get("video_bit_rate", 8_000_000))
        self._has_packet_headers = options.get("send_frame_meta") != "false"
        self._has_size_packets = int(state.conditions.scrcpy_version.partition(".")[0]) >= 4
        self._encoder: VideoEncoder | None = None
        self._is_reset_requested = False
        self._last_image: Image.Image | None = None
        self._last_send_time = 0.0
        self._remaining_repeat_count = 0
        self._outgoing_data: queue.SimpleQueue[tuple[float, bytes] | None] = queue.SimpleQueue()  # with its due time

    def request_reset(self) -> None:
        self._is_reset_requested = True
        self._state.input_event.set()

    def send_pictures(self, stopped: threading.Event) -> None:
        """Sample and encode until `stopped`. Another thread sends, so that encoding counts toward the latency."""
        state, conditions = self._state, self._state.conditions
        threading.Thread(target=self._send_due_data, name="scrcpy-send", daemon=True).start()
        try:
            while not stopped.is_set():
                state.input_event.clear()
                sample_time = time.monotonic()
                if conditions.scrcpy_fault != "hang" and (data := self._encode_change(sample_time)):
                    self._outgoing_data.put((sample_time + conditions.stream_latency_seconds, data))
                state.input_event.wait(max(sample_time + 1 / conditions.stream_frame_rate - time.monotonic(), 0.005))
        finally:
            self._outgoing_data.put(None)

    def _send_due_data(self) -> None:
        with contextlib.suppress(OSError):
            for due_time, data in iter(self._outgoing_data.get, None):
                time.sleep(max(due_time - time.monotonic(), 0))
                self._stream.write_bytes(data)

    def _encode_change(self, sample_time: float) -> bytes:
        """Return the bytes to send for the current screen, which are empty if it needs no picture."""
        conditions, image = self._state.conditions, self._render_display()
        should_reset, self._is_reset_requested = self._is_reset_requested, False
        if should_reset or (image is not self._last_image and image != self._last_image):
            self._remaining_repeat_count = conditions.stream_repeat_count
        elif self._remaining_repeat_count and sample_time - self._last_send_time >= _REPEAT_INTERVAL:
            self._remaining_repeat_count -= 1
        else:
            self._last_image = image
            return b""
        self._last_image, self._last_send_time = image, sample_time
        alignment = 2 if self._has_size_packets else 8
        width, height = (round(side * conditions.stream_scale) // alignment * alignment for side in image.size)
        data = b""
        if should_reset or not self._encoder or self.size != (width, height):
            data = self._start_encoder(width, height)
        assert self._encoder
        if conditions.scrcpy_fault == "wrong_picture":
            image = ImageOps.invert(image)
        payload, is_key_frame = self._encoder.encode_image(image)
        if conditions.scrcpy_fault == "corrupt":
            payload = payload[:8] + b"\xff" * 64
        self._state.record_event("video_frame", f"{width}x{height}")
        key_frame_flag = is_key_frame << (61 if self._has_size_packets else 62)
        return data + self._create_packet(key_frame_flag | round(sample_time * 1e6), payload)

    def _start_encoder(self, width: int, height: int) -> bytes:
        """Return the stream header if this is the first encoder, and the packets that announce an encoder."""
        data = b"" if self._encoder else b"h264"
        if self._has_size_packets:
            data += struct.pack(">III", 1 << 31, width, height)
        elif not self._encoder:
            data += struct.pack(">II", width, height)
        self.size = width, height
        self._encoder = VideoEncoder(self.size, self._bit_rate)
        return data + self._create_packet(1 << (62 if self._has_size_packets else 63), self._encoder.config)

    def _create_packet(self, flags: int, payload: bytes) -> bytes:
        return struct.pack(">QI", flags, len(payload)) + payload if self._has_packet_headers else payload

    def _render_display(self) -> Image.Image:
        state, conditions = self._state, self._state.conditions
        with state.lock:
            size, hides_secure_windows = state.display.size, conditions.sdk >= _MIN_SDK_HIDING_SECURE_WINDOWS
            if conditions.asleep or (hides_secure_windows and state.is_secure_keyboard_shown):
                return Image.new("RGB", size)
            if conditions.locked:
                return Image.new("RGB", size, "midnightblue")
            image = state.display.render_screen()
            if not (hides_secure_windows and state.is_secure):
                return image
            # The keyboard is a window of its own, which is not secure.
            masked_image = image.copy()
            masked_image.paste(
                "black", (0, 0, size[0], size[1] * 2 // 3 if state.display.is_keyboard_shown else size[1])
            )
            return masked_image
