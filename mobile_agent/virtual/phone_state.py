"""The mutable state that the virtual phone's shell programs share."""

import random
import threading
import time
import uuid
from collections import deque
from typing import Literal, NamedTuple

from PIL.Image import Image

from controller.android.input.ime import ADB_KEYBOARD
from mobile_agent.virtual.adb.daemon import AdbStream, Service
from mobile_agent.virtual.conditions import Conditions
from mobile_agent.virtual.device_log import DeviceLog
from mobile_agent.virtual.display import Display, ManagedDisplay

LATIN_KEYBOARD = "com.android.inputmethod.latin/.LatinIME"
_MAX_LOG_LENGTH = 20_000
_INPUT_EVENT_KINDS = {"tap", "swipe", "drag", "pinch", "key", "text", "clear", "launch", "stop", "link"}

type EventKind = Literal[
    "command", "tap", "lost_tap", "swipe", "drag", "key", "text", "clear", "launch", "activity", "stop", "link",
    "capture", "dump", "accessibility_suspended", "typing_fault", "pinch", "clipboard", "push", "video_frame",
    "install", "clear_data",
]  # fmt: skip


class Event(NamedTuple):
    time: float  # time.monotonic()
    kind: EventKind  # "command" is a shell command line; the other values are effects of commands
    detail: str


class PhoneState:
    def __init__(self, display: Display, conditions: Conditions) -> None:
        self.display = display
        self.conditions = conditions
        self.lock = threading.RLock()  # must be held during every call to `display`
        self.capture_lock = threading.Lock()
        self.dump_lock = threading.Lock()
        self.capture_cache: dict[object, tuple[Image, bytes]] = {}  # format -> last image and its encoded bytes
        self.random_boot_id = str(uuid.uuid4())
        self.files: dict[str, bytes] = {}
        ime_id = conditions.pinyin_keyboard if conditions.pinyin else LATIN_KEYBOARD
        self.settings = {
            "default_input_method": ime_id,
            "enabled_input_methods": ime_id,
            "input_methods_subtype_history": f"{ime_id};-1",
            "accelerometer_rotation": "0",
            "user_rotation": "0",
        }
        self.keyboard_bind_time = 0.0  # time.monotonic(), or infinity until the next tap
        self.touch_path: list[tuple[int, int]] = []  # the points of `input motionevent` since its DOWN
        self.abstract_sockets: dict[str, Service] = {}  # the listening sockets, by name
        self.processes: set[str] = set()  # the names of the running scrcpy servers
        self.log_readers: set[AdbStream] = set()  # the streams of the running `logcat` processes
        self.input_event = threading.Event()  # set by each input, so that the video samples its effect at once
        self.log: deque[Event] = deque(maxlen=_MAX_LOG_LENGTH)
        self._fault_generators: dict[tuple[str, int], random.Random] = {}

    def record_event(self, kind: EventKind, detail: str = "") -> None:
        self.log.append(Event(time.monotonic(), kind, detail))
        if kind in _INPUT_EVENT_KINDS:
            self.input_event.set()

    def sample_fault(self, fault_name: str, probability: float) -> bool:
        """Return True with the given `probability`.

        Each `fault_name` has a separate random generator, so enabling one fault does not alter another's sequence.
        """
        if probability <= 0:
            return False
        seed = self.conditions.seed
        generator = self._fault_generators.setdefault((fault_name, seed), random.Random(f"{fault_name}{seed}"))
        return generator.random() < probability

    def consume_fault(self, counter_name: str) -> bool:
        """Decrement the `Conditions` field `counter_name`, down to 0. Return whether it was positive."""
        with self.lock:
            remaining_count: int = getattr(self.conditions, counter_name)
            setattr(self.conditions, counter_name, max(remaining_count - 1, 0))
            return remaining_count > 0

    @property
    def device_log(self) -> DeviceLog:
        """The display's log. A display without apps logs nothing."""
        return self.display.device_log if isinstance(self.display, ManagedDisplay) else DeviceLog()

    def apply_rotation_settings(self) -> None:
        """The phone is held upright, so auto-rotate selects portrait."""
        is_landscape = self.settings["accelerometer_rotation"] == "0" and self.settings["user_rotation"] in ("1", "3")
        with self.lock:
            if isinstance(self.display, ManagedDisplay):
                self.display.set_rotation(is_landscape)

    @property
    def is_interactive(self) -> bool:
        return not (self.conditions.asleep or self.conditions.locked)

    @property
    def is_secure(self) -> bool:
        with self.lock:
            return self.conditions.secure or self.display.is_secure

    @property
    def is_secure_keyboard_shown(self) -> bool:
        with self.lock:
            return self.conditions.secure_keyboard is not None and self.display.is_keyboard_shown

    @property
    def rotation(self) -> int:
        """0 in portrait orientation, 1 in landscape."""
        with self.lock:
            width, height = self.display.size
        return int(width > height)

    @property
    def is_adb_keyboard_bound(self) -> bool:
        return self.settings["default_input_method"] == ADB_KEYBOARD and time.monotonic() >= self.keyboard_bind_time
