"""Restoring the rotation lock after `uiautomator dump`.

With auto-rotate off, a dump ends by setting `user_rotation` to the rotation that the display had when it began.
One dump of a landscape-only app would leave a portrait phone locked in landscape.
"""

import re

from controller.android.adb.connection import AdbConnection
from controller.android.undo_record import UndoRecord
from controller.errors import DeviceError

_AUTO_ROTATE_QUERY = "settings get system accelerometer_rotation"
_LOCKED_ROTATION_QUERY = "settings get system user_rotation"
_DISPLAY_ROTATION_QUERY = "dumpsys display | grep DisplayViewport"


class RotationLock:
    """Saves the `user_rotation` setting before a dump, and restores it afterwards."""

    def __init__(self, connection: AdbConnection) -> None:
        self._connection = connection
        self._record = UndoRecord(connection, "rotation", "[0-3]")
        self._saved_rotation: str | None = None  # from `save_setting` until `restore_setting`

    def save_setting(self) -> bool:
        """Save the setting before a dump, and return whether that dump is expected to change it."""
        auto_rotate, locked_rotation, viewports = self._connection.run_queries(
            _AUTO_ROTATE_QUERY, _LOCKED_ROTATION_QUERY, _DISPLAY_ROTATION_QUERY
        )
        if auto_rotate.strip() == "1":
            return False
        # After a failed restore, the value on the phone is the dump's, so the saved value takes precedence.
        self._saved_rotation = self._saved_rotation or _parse_locked_rotation(locked_rotation)
        if _parse_display_rotation(viewports) == self._saved_rotation:
            return False
        self._record.write_value(self._saved_rotation)
        return True

    def is_restore_pending(self) -> bool:
        """Return whether a dump has changed the setting, or the running dump is expected to."""
        if (saved_rotation := self._saved_rotation) is None:
            return False
        return (
            self._record.exists
            or _parse_display_rotation(self._connection.run_query(_DISPLAY_ROTATION_QUERY)) != saved_rotation
        )

    def restore_setting(self) -> bool:
        """Restore the saved value, and return whether the setting had changed."""
        if (saved_rotation := self._saved_rotation) is None:
            return False
        has_changed = self._get_locked_rotation() != saved_rotation
        if has_changed:
            self._connection.run_query(f"settings put system user_rotation {saved_rotation}")
            if self._get_locked_rotation() != saved_rotation:
                raise DeviceError(
                    f"The phone did not allow adb to restore its rotation lock (user_rotation={saved_rotation}). "
                    "Turn auto-rotate on and off to reset it."
                )
        self._record.delete_file()
        self._saved_rotation = None
        return has_changed

    def recover_setting(self) -> bool:
        """Restore the value that a killed run recorded, and return whether the setting had changed."""
        if not (match := self._record.read_value()):
            return False
        self._saved_rotation = match[0]
        return self.restore_setting()

    def _get_locked_rotation(self) -> str:
        return _parse_locked_rotation(self._connection.run_query(_LOCKED_ROTATION_QUERY))


def _parse_locked_rotation(output: str) -> str:
    """Return the rotation in `output`. A phone that was never rotated prints `null`, and Android's default is 0."""
    return output.strip() if output.strip() in ("1", "2", "3") else "0"


def _parse_display_rotation(viewports: str) -> str | None:
    match = re.search(r"\borientation=([0-3])", viewports)
    return match[1] if match else None
