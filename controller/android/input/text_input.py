"""Typing any text exactly, with key events, the clipboard or ADB Keyboard. No message quotes the text."""

import base64
import logging
import re
import shlex
from collections.abc import Callable, Sequence

from controller.android.adb.connection import AdbConnection
from controller.android.input.clipboard import ClipboardInput
from controller.android.input.gestures import send_tap
from controller.android.input.ime import ADB_KEYBOARD, INSTALL_ADVICE, InputMethodManager
from controller.android.input.keycodes import KEYCODES
from controller.android.scrcpy.errors import ScrcpyError
from controller.android.system_state import SystemState
from controller.android.ui_tree.uiautomator_dump import FocusedField, UiAutomatorDump
from controller.errors import ActionFailed, ActionIncompleteError

# These IMEs convert injected letters to Chinese, as they do with letters that the user types.
_PINYIN_IME = re.compile(
    r"pinyin|sogou|baidu|iflytek|wetype|ohos\.inputmethod|xiaomi\.type|\.rime\b|trime|fcitx", re.IGNORECASE
)
# `input text` sends a key event for each character, and a busy app drops events from a long sequence.
_MAX_KEYS_PER_COMMAND = 500
_SECONDS_PER_KEY = 0.05
# An adb request is limited to 65,535 bytes, and one character takes at most 5.4 bytes in base64.
_MAX_CHARACTERS_PER_BROADCAST = 10_000
_UNREADABLE_FIELD_DELETE_COUNT = 200
_MIN_SDK_WITH_KEY_COMBINATIONS = 33
# On Android 16, older releases of ADB Keyboard report no error and type nothing.
_MIN_SDK_REQUIRING_READBACK = 36
MIN_SDK_WITH_PASTE_KEY = 24

_logger = logging.getLogger(__name__)


class TextInput:
    """Selects the input method for a text, and reads the field back where that method is unreliable."""

    def __init__(
        self,
        connection: AdbConnection,
        system_state: SystemState,
        ui_dump: UiAutomatorDump,
        ime_manager: InputMethodManager,
        clipboard: ClipboardInput,
    ) -> None:
        self._connection = connection
        self._system_state = system_state
        self._ui_dump = ui_dump
        self._ime_manager = ime_manager
        self._clipboard = clipboard
        self._last_pasted_text = ""
        self._is_binding_unconfirmed = False  # the system has not confirmed that ADB Keyboard is bound to the field
        self._is_ime_verified = False  # ADB Keyboard has worked on this phone

    def type_text(self, text: str, should_replace: bool, is_after_tap: bool, is_secret: bool) -> None:
        """Type `text` into the focused field, clearing it first if `should_replace`.

        If `is_after_tap`, the tap may have left the cursor inside existing text, so it is moved to the end.
        """
        if re.search("[\0\ud800-\udfff]", text):
            raise ActionFailed("Nothing was typed: the text holds a NUL or half of a character. Check its encoding.")
        if not text and not should_replace:
            return
        current_ime = self._ime_manager.get_current_ime()
        is_printable_ascii = text.isascii() and text.isprintable()
        has_pinyin_conflict = bool(_PINYIN_IME.search(current_ime) and re.search("[A-Za-z]", text))
        are_keys_unsuitable = not is_printable_ascii or has_pinyin_conflict or len(text) > _MAX_KEYS_PER_COMMAND
        should_move_cursor = is_after_tap and not should_replace
        if are_keys_unsuitable and current_ime != ADB_KEYBOARD and not is_secret and self._should_paste(text):
            try:
                if should_move_cursor:
                    self._move_cursor_to_end()
                self._clipboard.paste_text(text, should_replace)
                self._last_pasted_text = text
                return
            except ScrcpyError as error:
                _logger.debug("Typing without the clipboard: %s", error)
        should_broadcast = are_keys_unsuitable or should_replace
        if should_broadcast and current_ime != ADB_KEYBOARD:
            should_broadcast = self._switch_to_adb_keyboard(is_required=not is_printable_ascii)
        if should_move_cursor:
            self._move_cursor_to_end()
        if should_broadcast:
            self._type_with_broadcasts(text, should_replace)
        else:
            self._type_with_key_events(text, should_replace, has_pinyin_conflict)

    def select_all(self) -> None:
        if self._system_state.sdk_level >= _MIN_SDK_WITH_KEY_COMBINATIONS:
            self._press_with_ctrl("a")
            return
        try:
            self._clipboard.select_all()
        except ScrcpyError as error:
            raise ActionFailed(
                "Before Android 13, adb cannot press Ctrl+A. Long-press the text, and tap Select all in its menu."
            ) from error

    def hide_keyboard(self) -> None:
        """Press Back only while a keyboard is visible to consume it. Otherwise Back would close the page."""
        if self._system_state.is_keyboard_visible():
            self._press_keys("back")

    def _should_paste(self, text: str) -> bool:
        if not self._clipboard.is_enabled or self._system_state.sdk_level < MIN_SDK_WITH_PASTE_KEY:
            return False
        # Some fields ignore the Paste key. The same text again is then a retry, which needs the other method.
        is_retry = text == self._last_pasted_text and self._ime_manager.has_adb_keyboard()
        return not is_retry and not self._system_state.is_password_field_focused()

    def _switch_to_adb_keyboard(self, is_required: bool) -> bool:
        """Activate ADB Keyboard, and return whether that succeeded. If `is_required`, a failure raises ActionFailed."""
        if not self._ime_manager.has_adb_keyboard():
            if is_required:
                raise ActionFailed(
                    "Nothing was typed: adb alone can type only unaccented Latin letters, digits and punctuation, "
                    f"on one line. {INSTALL_ADVICE}"
                )
            return False
        try:
            self._ime_manager.activate_adb_keyboard()
        except ActionFailed:
            if is_required:
                raise
            return False
        self._is_binding_unconfirmed = not self._ime_manager.wait_for_binding()
        return True

    def _move_cursor_to_end(self) -> None:
        """Press Ctrl+End. Without key combinations, press End, which reaches only the end of the line."""
        if not self._system_state.has_text_before_cursor():
            return
        if self._system_state.sdk_level >= _MIN_SDK_WITH_KEY_COMBINATIONS:
            self._press_with_ctrl("move_end")
        else:
            self._press_keys("move_end")

    def _type_with_broadcasts(self, text: str, should_replace: bool) -> None:
        # A broadcast reports success even if nothing was typed, so only a read-back detects a failure.
        needs_readback = self._is_binding_unconfirmed or (
            not self._is_ime_verified and self._system_state.sdk_level >= _MIN_SDK_REQUIRING_READBACK
        )
        for is_last_attempt in (False, True):
            commands = ["am broadcast -a ADB_CLEAR_TEXT"] * should_replace + _build_broadcast_commands(text)
            _run_commands(self._send_broadcast, commands, has_sent_input=False)
            field = self._ui_dump.read_focused_field() if needs_readback else None
            if field is None or _has_expected_text(field, text, should_replace, was_cleared_twice=is_last_attempt):
                self._is_binding_unconfirmed, self._is_ime_verified = False, True
                return
            if not should_replace and _has_partial_text(field, text):
                raise ActionIncompleteError("The field took only part of the text, or changed it.")
            if not is_last_attempt:
                # A field that had the focus before the switch may stay bound to the previous IME until it is tapped.
                send_tap(self._connection, field.center)
                self._move_cursor_to_end()
                self._ime_manager.wait_for_binding(is_retry=True)
        raise ActionFailed(f"The text did not reach the field through ADB Keyboard. {INSTALL_ADVICE}")

    def _send_broadcast(self, command: str) -> None:
        if "Exception" in self._connection.run_once(command):
            raise ActionFailed("The phone refused to pass the text to ADB Keyboard.")

    def _send_key_events(self, command: str) -> None:
        self._connection.run_input(command, duration=len(command) * _SECONDS_PER_KEY)

    def _type_with_key_events(self, text: str, should_replace: bool, has_pinyin_conflict: bool) -> None:
        is_clear_unverified = self._clear_field() if should_replace else False
        _run_commands(self._send_key_events, _build_key_commands(text), has_sent_input=should_replace)
        field = self._ui_dump.read_focused_field() if has_pinyin_conflict or is_clear_unverified else None
        if field and not _has_expected_text(field, text, should_replace, was_cleared_twice=True):
            cause = "A Pinyin keyboard rewrites letters: switch it to English. " if has_pinyin_conflict else ""
            raise ActionIncompleteError(f"The field does not hold the text as it was typed. {cause}{INSTALL_ADVICE}")

    def _clear_field(self) -> bool:
        """Clear the focused field with key events, and return whether the result needs a read-back."""
        can_select_all = self._system_state.sdk_level >= _MIN_SDK_WITH_KEY_COMBINATIONS
        if can_select_all:
            self._press_with_ctrl("a")
            self._press_keys("del")
        field = self._ui_dump.read_focused_field()
        delete_count = len(field.text) if field else 0 if can_select_all else _UNREADABLE_FIELD_DELETE_COUNT
        # The cursor position is unknown, so `delete_count` characters are deleted on each side of it.
        for offset in range(0, delete_count, _MAX_KEYS_PER_COMMAND):
            batch_size = min(delete_count - offset, _MAX_KEYS_PER_COMMAND)
            self._press_keys(*["del"] * batch_size, *["forward_del"] * batch_size)
        return bool(field and delete_count)

    def _press_with_ctrl(self, key_name: str) -> None:
        self._connection.run_once(f"input keycombination {KEYCODES['ctrl_left']} {KEYCODES[key_name]}")

    def _press_keys(self, *key_names: str) -> None:
        codes = " ".join(str(KEYCODES[name]) for name in key_names)
        self._connection.run_input(f"input keyevent {codes}", duration=len(key_names) * _SECONDS_PER_KEY)


def _run_commands(run_command: Callable[[str], None], commands: Sequence[str], *, has_sent_input: bool) -> None:
    """Run `commands` in order. A failure that follows earlier input raises ActionIncompleteError."""
    for index, command in enumerate(commands):
        try:
            run_command(command)
        except ActionFailed as error:
            if index or has_sent_input:
                raise ActionIncompleteError(str(error)) from error
            raise


def _build_key_commands(text: str) -> list[str]:
    """Return the `input text` commands that type `text`, which must be printable ASCII."""
    # `input text` converts `%s` to a space and has no escape sequence, so a command ends between `%` and `s`.
    segments = re.split(r"(?<=%)(?=s)", text)
    chunks = (chunk for segment in segments for chunk in _split_into_chunks(segment, _MAX_KEYS_PER_COMMAND))
    return [f"input text {shlex.quote(chunk)}" for chunk in chunks]


def _build_broadcast_commands(text: str) -> list[str]:
    chunks = _split_into_chunks(text, _MAX_CHARACTERS_PER_BROADCAST)
    return [f"am broadcast -a ADB_INPUT_B64 --es msg {base64.b64encode(chunk.encode()).decode()}" for chunk in chunks]


def _split_into_chunks(text: str, chunk_size: int) -> list[str]:
    return [text[start : start + chunk_size] for start in range(0, len(text), chunk_size)]


def _normalize_text(text: str) -> str:
    """Return the letters and digits of `text`. A field may add formatting, and a dump corrupts emoji and newlines."""
    return "".join(character for character in text.casefold() if character.isalnum() and ord(character) < 0x10000)


def _has_expected_text(field: FocusedField, text: str, should_replace: bool, was_cleared_twice: bool) -> bool:
    """Return whether `field` contains `text`, or equals it if `should_replace`."""
    if not text:
        # Text that remains after the field was cleared twice is its hint.
        return not field.text or was_cleared_twice
    expected, actual = _normalize_text(text), _normalize_text(field.text)
    if not expected:
        return bool(field.text)
    return expected == actual if should_replace else expected in actual


def _has_partial_text(field: FocusedField, text: str) -> bool:
    """Return whether the end of `field` could have come from `text`, in which case a retry would duplicate it."""
    suffix = _normalize_text(field.text)[-3:]
    return bool(suffix and re.search(".*".join(suffix), _normalize_text(text)))
