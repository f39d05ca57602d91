"""Activating ADB Keyboard as the input method (IME), and restoring the user's keyboard."""

import logging
import re
import shlex
import threading
import time

from controller.android.adb.connection import AdbConnection
from controller.android.undo_record import UndoRecord
from controller.concurrency import wait_until
from controller.errors import ActionFailed, DeviceError

ADB_KEYBOARD = "com.android.adbkeyboard/.AdbIME"
INSTALL_ADVICE = (
    "Install ADB Keyboard: download release v2.5-dev or later from https://github.com/senzhk/ADBKeyBoard/releases, "
    "and run `adb install keyboardservice-debug.apk`. Earlier releases type nothing on Android 16."
)
PERMISSION_ADVICE = (
    "The phone does not let adb switch keyboards. In Developer options, switch on "
    '"Disable permission monitoring" (禁止权限监控) or "USB debugging (Security settings)", '
    "or choose ADB Keyboard by hand in the phone's keyboard settings."
)

_ADB_KEYBOARD_PACKAGE = ADB_KEYBOARD.partition("/")[0]
_IME_ID = re.compile(r"[\w.]+/[\w.$]+")
_CURRENT_IME_QUERY = "settings get secure default_input_method"
_ENABLED_IMES_QUERY = "settings get secure enabled_input_methods"
_REGISTRATION_TIMEOUT = 5
_BIND_TIMEOUT = 1.5
_TYPICAL_BIND_SECONDS = 0.4

_logger = logging.getLogger(__name__)


class InputMethodManager:
    """Switches the phone's IME, and records the original one on the phone until it is restored."""

    def __init__(self, connection: AdbConnection) -> None:
        self._connection = connection
        self._original_ime = ""
        self._should_disable_on_restore = False
        self._switch_lock = threading.RLock()
        self._undo_record = UndoRecord(connection, "keyboard", rf"keyboard=({_IME_ID.pattern})? disable=(True|False)")

    def get_current_ime(self) -> str:
        """Return the ID of the selected IME, or an empty string if there is none."""
        match = _IME_ID.match(self._connection.run_query(_CURRENT_IME_QUERY).strip())
        return match[0] if match else ""

    def has_adb_keyboard(self) -> bool:
        # Some vendors deny `ime list`, and it does not yet include a keyboard that was just installed.
        outputs = self._connection.run_queries(
            "ime list -s -a", _ENABLED_IMES_QUERY, f"pm list packages {_ADB_KEYBOARD_PACKAGE}"
        )
        pattern = rf"(^|:){re.escape(_ADB_KEYBOARD_PACKAGE)}\b"
        return any(re.search(pattern, output, re.MULTILINE) for output in outputs)

    def can_switch_ime(self) -> bool:
        return "SecurityException" not in self._connection.run_query("ime list -s")

    def activate_adb_keyboard(self) -> None:
        """Select ADB Keyboard until `restore_original_ime`. Raise ActionFailed if the phone does not allow it."""
        with self._switch_lock:
            current_ime, enabled_imes = self.get_current_ime(), self._connection.run_query(_ENABLED_IMES_QUERY)
            # The original state is saved before any change, so that it can be restored after an interrupt.
            self._original_ime = current_ime or self._original_ime
            is_disabled = ADB_KEYBOARD not in enabled_imes
            if is_disabled and _IME_ID.search(enabled_imes):
                self._should_disable_on_restore = True
            self._undo_record.write_value(f"keyboard={self._original_ime} disable={self._should_disable_on_restore}")
            _logger.debug("Switching the IME from %s to ADB Keyboard", current_ime)

            def select_adb_keyboard() -> bool:
                output = self._connection.run_query(f"ime enable {ADB_KEYBOARD}") if is_disabled else ""
                if "SecurityException" in output + self._connection.run_query(f"ime set {ADB_KEYBOARD}"):
                    self._original_ime, self._should_disable_on_restore = "", False
                    self._undo_record.delete_file()
                    raise ActionFailed(f"Nothing was typed. {PERMISSION_ADVICE}")
                return self.get_current_ime() == ADB_KEYBOARD

            if not wait_until(select_adb_keyboard, min(_REGISTRATION_TIMEOUT, self._connection.timeout)):
                raise ActionFailed("Nothing was typed: enable ADB Keyboard in the phone's keyboard settings.")

    def wait_for_binding(self, is_retry: bool = False) -> bool:
        """Wait for ADB Keyboard to bind to the focused field, and return whether the system confirmed the binding."""
        output = self._connection.run_query("dumpsys input_method")
        if not re.search("mInputViewStarted=|mBoundToMethod=", output):
            time.sleep(_BIND_TIMEOUT if is_retry else _TYPICAL_BIND_SECONDS)
            return False
        binding_pattern = re.compile(
            rf"service state for {re.escape(_ADB_KEYBOARD_PACKAGE)}.*?mInputViewStarted=(\w+)", re.DOTALL
        )
        return wait_until(
            lambda: binding_pattern.findall(self._connection.run_query("dumpsys input_method")) == ["true"],
            min(_BIND_TIMEOUT, self._connection.timeout),
        )

    def restore_original_ime(self) -> None:
        """Undo `activate_adb_keyboard`. An IME that the user has selected since then stays selected."""
        with self._switch_lock:
            if self._original_ime and self.get_current_ime() in (ADB_KEYBOARD, ""):
                self._select_ime(self._original_ime)
            if self._should_disable_on_restore:
                self._connection.run_query(f"ime disable {ADB_KEYBOARD}")
            self._undo_record.delete_file()
            self._original_ime, self._should_disable_on_restore = "", False

    def recover_ime(self) -> str:
        """Undo the IME switch of a killed run. Return the ID of the IME that was selected, or an empty string."""
        with self._switch_lock:
            if not (match := self._undo_record.read_value()):
                return ""
            self._original_ime, self._should_disable_on_restore = match[1] or "", match[2] == "True"
            is_adb_keyboard_selected = self.get_current_ime() == ADB_KEYBOARD
            if is_adb_keyboard_selected and not self._is_enabled(self._original_ime):
                self._original_ime = self.select_last_used_ime()
            restored_ime = self._original_ime
            self.restore_original_ime()
            return restored_ime if is_adb_keyboard_selected else ""

    def select_last_used_ime(self) -> str:
        """Select the IME that was used before ADB Keyboard, according to Android's history, and return its ID."""
        history, enabled_imes = self._connection.run_queries(
            "settings get secure input_methods_subtype_history", _ENABLED_IMES_QUERY
        )
        candidates = [
            ime for ime in _IME_ID.findall(enabled_imes) if ime != ADB_KEYBOARD and "voice" not in ime.lower()
        ]
        if not candidates:
            raise DeviceError("The phone has no other keyboard enabled. Enable one in its keyboard settings.")
        ime_id: str = next((ime for ime in _IME_ID.findall(history) if ime in candidates), candidates[0])
        self._select_ime(ime_id)
        return ime_id

    def _is_enabled(self, ime_id: str) -> bool:
        return ime_id in _IME_ID.findall(self._connection.run_query(_ENABLED_IMES_QUERY))

    def _select_ime(self, ime_id: str) -> None:
        self._connection.run_query(f"ime set {shlex.quote(ime_id)}")
        if not wait_until(lambda: self.get_current_ime() == ime_id, 1):
            raise DeviceError(f"The keyboard {ime_id} could not be restored. Select it in the phone's settings.")
