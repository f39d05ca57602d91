"""Parsing `dumpsys` for the foreground app, the input focus, the power state, the lock screen and secure windows."""

import re
import threading
import time
from functools import cached_property
from typing import Literal, NamedTuple

from controller.android.adb.connection import AdbConnection
from controller.concurrency import wait_until
from controller.device import DeviceState
from controller.errors import ScreenHidden


class _Query(NamedTuple):
    """Alternative commands for one piece of state. Android versions differ, so they are tried in order of cost."""

    commands: tuple[str, ...]
    output_pattern: str  # matches an output that contains the state


_FOCUS_QUERY = _Query(
    ("dumpsys window displays", "dumpsys window windows", "dumpsys window", "dumpsys activity activities"),
    r"mCurrentFocus=|mFocusedApp=|ResumedActivity",
)
# The next two outputs are hundreds of kilobytes long, so they are filtered on the phone if it has grep.
_KEYBOARD_QUERY = _Query(
    ("dumpsys input_method | grep -E 'mInputShown|mServedInputConn|mCursorSel'", "dumpsys input_method"),
    r"mInputShown=",
)
_POWER_QUERY = _Query(("dumpsys power | grep Wakefulness", "dumpsys power"), r"Wakefulness")
_KEYGUARD_QUERY = _Query(("dumpsys window policy", "dumpsys window"), r"Lockscreen=|KeyguardStateMonitor")

_ASLEEP_PATTERN = re.compile(
    r"(mWakefulness|getWakefulnessLocked\(\))=(Asleep|Dozing|Dreaming)|mScreenOnFully=false|=SCREEN_STATE_OFF"
)
_LOCKED_PATTERN = re.compile(r"m(Showing|Dreaming)Lockscreen=true|KeyguardStateMonitor\s+mIsShowing=true")
# With a hardware keyboard, as on emulators, a field can have the focus while no keyboard is shown.
# The class name of the input connection is often obfuscated, so any open connection matches.
_FOCUSED_FIELD_PATTERN = re.compile(
    r"mInputShown=true|mServedInputConnection(Wrapper)?=(?!null|.*(connection=null|(finished|Requested)=true))\S"
)
_SECURE_KEYBOARD_PACKAGE = r"[\w.]*(?:securityinputmethod|securitykeyboard|secime)"
# `InputType` class and variation of text passwords, visible passwords, web passwords and numeric PINs.
_PASSWORD_INPUT_TYPES = (0x81, 0x91, 0xE1, 0x12)
_TERMINAL_PACKAGE = re.compile(
    r"termux|androidterm|connectbot|juicessh|auditor\.ssh|\.terminal\b|nhterm|neoterm|adbshell"
)
_FLAG_SECURE = 0x2000
_IME_VISIBLE = 0x2
_UNLOCK_TIMEOUT = 2


class SystemState:
    """Queries Android's services, and caches which command works for each query on this phone."""

    def __init__(self, connection: AdbConnection) -> None:
        self._connection = connection
        self._selected_commands: dict[_Query, str] = {}
        self._wake_lock = threading.Lock()

    @cached_property
    def sdk_level(self) -> int:
        """The API level, or 0 if the phone does not report it."""
        output = self._connection.run_query("getprop ro.build.version.sdk").strip()
        return int(output) if output.isdecimal() else 0

    def get_device_state(self) -> DeviceState:
        focus_output, keyboard_output = self._run_queries(_FOCUS_QUERY, _KEYBOARD_QUERY)
        package, window_title = _parse_foreground_window(focus_output)
        is_reported = "mInputShown=" in keyboard_output
        has_focused_field = bool(_FOCUSED_FIELD_PATTERN.search(keyboard_output)) if is_reported else None
        is_terminal = bool(_TERMINAL_PACKAGE.search(package))
        return DeviceState(package, window_title, has_focused_field, runs_commands=is_terminal)

    def get_foreground_package(self) -> str:
        """Return the package of the foreground app, or an empty string if it is unknown."""
        return _parse_foreground_window(self._run_queries(_FOCUS_QUERY)[0])[0]

    def has_text_before_cursor(self) -> bool:
        """Return whether the focused field has text before its cursor, and no selection."""
        (output,) = self._run_queries(_KEYBOARD_QUERY)
        return bool(re.search(r"mCursorSelStart=([1-9]\d*) mCursorSelEnd=\1\b", output))

    def is_keyboard_visible(self) -> bool:
        """`mInputShown` is also true for an input method without a view, so no other field may contradict it."""
        output = self._connection.run_query("dumpsys input_method")
        window_flags = re.search(r"mImeWindowVis=(?:0x)?(\d+)", output)
        is_hidden = "mIsInputViewShown=false" in output or (window_flags and not int(window_flags[1]) & _IME_VISIBLE)
        return "mInputShown=true" in output and not is_hidden

    def get_input_blocker(self) -> Literal["asleep", "locked"] | None:
        """Return the state that prevents input from reaching the app, or None."""
        output = "\n".join(self._run_queries(_POWER_QUERY, _KEYGUARD_QUERY))
        return "asleep" if _ASLEEP_PATTERN.search(output) else "locked" if _LOCKED_PATTERN.search(output) else None

    def wake_screen(self) -> None:
        """Turn the screen on and dismiss the lock screen. Raise ScreenHidden if that requires a PIN."""
        start_time = time.monotonic()
        with self._wake_lock:
            # The wait for the lock counts toward the timeout, so that concurrent captures do not each wait in full.
            timeout = _UNLOCK_TIMEOUT - (time.monotonic() - start_time)
            if self.get_input_blocker() is None:
                return
            self._connection.run_query("input keyevent 224")
            self._connection.run_query("wm dismiss-keyguard")
            if not wait_until(lambda: self.get_input_blocker() is None, timeout):
                raise ScreenHidden(
                    "The phone is locked. Unlock it. "
                    'To keep it unlocked, enable "Stay awake" (不锁定屏幕) in Developer options.'
                )

    def has_secure_window(self) -> bool | None:
        """Return whether a visible window has FLAG_SECURE, or None if the phone reports no window flags."""
        windows = self._list_visible_windows()
        return any(map(_has_secure_flag, windows)) if windows else None

    def is_password_field_focused(self) -> bool:
        return _has_password_input_type(self._connection.run_query("dumpsys input_method"))

    def has_secure_keyboard(self) -> bool:
        """Return whether a vendor's secure keyboard may be blocking screenshots. It need not report FLAG_SECURE."""
        output = self._connection.run_query("dumpsys input_method")
        if "mInputShown=true" in output:
            if _has_password_input_type(output):
                return True
            if re.search(rf"mCur(?:Method)?Id={_SECURE_KEYBOARD_PACKAGE}", output):
                return True
        return any(
            re.search(rf"\bpackage={_SECURE_KEYBOARD_PACKAGE}", window)
            or (re.match(r"Window\{\w+ u\d+ \w*InputMethod\}", window) and _has_secure_flag(window))
            for window in self._list_visible_windows()
        )

    def _list_visible_windows(self) -> list[str]:
        """Return the `dumpsys` section of each visible window that reports its flags."""
        return [
            window
            for window in re.split(r"Window #\d+ ", self._connection.run_query("dumpsys window windows"))
            if re.search(r"\bfl=", window)
            and not re.search(r"isOnScreen=false|isVisible=false|mHasSurface=false", window)
        ]

    def _run_queries(self, *queries: _Query) -> list[str]:
        """Return the output of each query. Once the working commands are cached, this takes one round trip."""
        commands = (self._selected_commands.get(query, query.commands[0]) for query in queries)
        outputs = self._connection.run_queries(*commands)
        return [self._apply_fallback(query, output) for query, output in zip(queries, outputs, strict=True)]

    def _apply_fallback(self, query: _Query, output: str) -> str:
        """Return `output` if it matches `query`. Otherwise try each command, and cache the first that matches."""
        if re.search(query.output_pattern, output) or self._selected_commands.get(query) == query.commands[-1]:
            return output
        for command in query.commands:
            if re.search(query.output_pattern, output := self._connection.run_query(command)):
                break
        self._selected_commands[query] = command
        return output


def _has_password_input_type(output: str) -> bool:
    # Earlier `inputType` lines are the history of other fields.
    input_type = re.search(r"mCurrent(?:EditorInfo|TextBoxAttribute):\s+inputType=0x([0-9a-f]+)", output)
    return input_type is not None and int(input_type[1], 16) & 0xFFF in _PASSWORD_INPUT_TYPES


def _has_secure_flag(window: str) -> bool:
    """Parse the flags of `window` as names, or as hexadecimal with the prefix `#`, `0x` or (on Samsung) none."""
    flags = re.search(r"\bfl=(?:(?:#|0x)?([0-9a-fA-F]+)\b|(.*))", window)
    return flags is not None and bool(int(flags[1], 16) & _FLAG_SECURE if flags[1] else "SECURE" in flags[2])


def _parse_foreground_window(output: str) -> tuple[str, str]:
    """Return the package and title of the focused window in `output`."""
    # Each display has a focused window, and input goes to display 0, so its section is searched first.
    offset = output.find("Display: mDisplayId=0")
    output = output[offset:] + output[:offset] if offset > 0 else output
    focus_match = re.search(r"mCurrentFocus=Window\{\w+ u\d+ ([^}]*)", output)
    activity_match = re.search(r"(?:mFocusedApp|ResumedActivity).*?ActivityRecord\{\w+ u\d+ ([\w.]+/[\w.$]+)", output)
    titles = [match[1] for match in (focus_match, activity_match) if match]
    package = next((match[1] for title in titles if (match := re.match(r"(\w+\.[\w.]+|android)/", title))), "")
    return package, titles[0] if titles else ""
