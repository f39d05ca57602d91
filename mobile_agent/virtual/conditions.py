"""Options that make the virtual phone reproduce the latencies and faults of physical phones."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(slots=True)
class Conditions:
    """The defaults describe an Android 14 phone with no latency or fault. Any field may be changed at run time."""

    # Latency. A capture samples the screen when it starts, and returns the image after the delay.
    png_seconds: float = 0
    raw_seconds: float = 0
    dump_seconds: float = 0
    input_seconds: float = 0
    gestures_block: bool = False  # `input swipe` blocks for the duration of the swipe
    queue_captures: bool = False  # captures are serialized
    bytes_per_second: float | None = None

    # The SDK level determines the dumpsys format, the size of the raw screencap header, and the available commands.
    sdk: int = 34
    terse: bool = False  # no grep, gzip or /dev/tty, and dumpsys prints only its most common fields
    invalid_utf8: bool = False  # dumpsys output contains invalid UTF-8

    # Identity. Two virtual phones with equal values appear as one phone with two connections.
    hardware_serial: str = "VIRTUAL"
    boot_id: str | None = None  # None selects a random one

    # ADB connection
    unauthorized: bool = False
    unreachable: bool = False
    hang_on: str | None = None  # commands with this prefix never return
    drop_on: str | None = None  # the next command with this prefix runs, then the connection drops without a response
    drop_rate: float = 0  # the probability of the same fault for each `input` command
    lost_tap_rate: float = 0
    seed: int = 0

    # Screen. A `Display` whose width exceeds its height is reported as rotated.
    asleep: bool = False
    locked: bool = False
    pin: bool = False  # the lock screen cannot be dismissed
    secure: bool = False  # sets FLAG_SECURE regardless of the foreground app
    secure_capture: Literal["black", "bars", "empty", "error"] = "black"
    hexadecimal_flags: bool = False  # Samsung prints window flags with no names and no prefix
    # A vendor's secure keyboard makes captures black while it is shown. The value selects how dumpsys reports it.
    secure_keyboard: Literal["window_flag", "window_package", "keyboard_id", "input_type", "none"] | None = None
    black_frames: int = 0  # the next N captures are black, as during a transition
    cut_captures: int = 0  # the next N captures are truncated to half of their bytes
    pixel_format: int = 1
    physical_size: tuple[int, int] | None = None  # `wm size` then reports the display's size as an override
    captures_physical_size: bool = False
    foldable: bool = False  # two displays, of which the first is active only if `folded`
    folded: bool = False

    # scrcpy-server
    scrcpy_version: str = "5.2"  # of any pushed server file; versions before 4.0 have the older video headers
    scrcpy_fault: Literal["refused", "encoder_error", "killed", "hang", "wrong_picture", "corrupt"] | None = None
    stream_start_seconds: float = 0  # from the start of the server to its first picture
    stream_latency_seconds: float = 0  # from sampling the screen to sending its picture
    stream_frame_rate: float = 20  # samples per second; a phone has 60, but each picture costs CPU time
    stream_repeat_count: int = 0  # the last picture is encoded again this often, every 0.1 s; a phone repeats about 10
    stream_scale: float = 1  # below 1, the encoder downscales, as when it fails at the full size
    clipboard_refused: bool = False  # setting the clipboard is acknowledged and has no effect
    app_labels: dict[str, str] = field(default_factory=dict)  # by package; overrides the display's `app_labels`

    # UI tree
    dump_fault: Literal["busy", "null_root", "killed", "empty", "blank"] | None = None
    null_roots: int = 0  # the next N dumps fail with a null root node

    # Input, input methods and apps
    input_refused: bool = False  # `input` raises SecurityException, as on Xiaomi phones
    ime_refused: bool = False  # `ime` and `settings put` raise SecurityException, as on OPPO phones
    # Typing faults, drawn from `seed`. Each rate is the probability for one character.
    dropped_character_rate: float = 0
    swapped_character_rate: float = 0  # the character arrives after the next one
    max_typing_faults: int | None = None  # the number of inputs that these rates may still corrupt; None is unlimited
    text_input_limit: int | None = None  # `input text` fails after this many further commands; None is unlimited
    pinyin: bool = False  # the initial input method converts injected letters to Chinese characters
    pinyin_keyboard: str = "com.sohu.inputmethod.sogou/.SogouIME"  # the ID of that input method
    hardware_keyboard: bool = False  # focusing a field does not show the soft keyboard
    input_connection: str = "dzl@95f8b53 finished=false"  # the focused field's input connection in dumpsys
    cursor: int = 0  # the cursor index in dumpsys; a `Display` appends text regardless of it
    adb_keyboard: bool = True  # ADB Keyboard is installed
    keyboard_unregistered: int = 0  # the next N `ime enable` commands report it as unknown
    keyboard_bind_seconds: float = 0  # it discards text for this duration after `ime set`
    keyboard_needs_tap: bool = False  # it discards text after `ime set` until the next tap
    keyboard_deaf: bool = False  # it discards all text, as its old releases do on Android 16
    launch_fault: Literal["error", "silent"] | None = None
    install_failure: str | None = None  # the text in "Failure [...]", such as "INSTALL_FAILED_VERSION_DOWNGRADE"
    package_changes_refused: bool = False  # `pm clear`, `grant` and `revoke` raise SecurityException


TIMING_MODEL = Conditions(
    png_seconds=0.8,
    raw_seconds=0.6,
    dump_seconds=2.2,
    input_seconds=0.05,
    gestures_block=True,
    stream_start_seconds=1.0,
    stream_latency_seconds=0.07,
    stream_frame_rate=30,
)
