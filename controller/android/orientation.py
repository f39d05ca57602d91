"""Rotating the screen, and restoring the user's rotation settings."""

import re

from controller.actions import Orientation
from controller.android.adb.connection import AdbConnection
from controller.android.packages.package_manager import VENDOR_REMEDY
from controller.android.undo_record import UndoRecord
from controller.errors import ActionFailed, DeviceError

# The rotation is written first, so that switching auto-rotate off does not show the previous locked rotation.
_SETTING_NAMES = ("user_rotation", "accelerometer_rotation")
# `user_rotation` counts quarter turns from the display's natural orientation, which is landscape on most tablets.
_PHONE_ROTATIONS: tuple[Orientation, ...] = ("portrait", "landscape", "reverse_portrait", "reverse_landscape")
_TABLET_ROTATIONS: tuple[Orientation, ...] = ("landscape", "reverse_portrait", "reverse_landscape", "portrait")


class OrientationOverride:
    """No UI dump may run during a call, because a dump writes the same settings when it ends."""

    def __init__(self, connection: AdbConnection) -> None:
        self._connection = connection
        self._record = UndoRecord(connection, "orientation", "[0-3] [01]")
        self._original_values: list[str] | None = None

    @property
    def is_active(self) -> bool:
        return self._original_values is not None

    def set_orientation(self, orientation: Orientation) -> None:
        sizes = re.findall(r"(\d+)x(\d+)", self._connection.run_query("wm size"))  # the last one is the override
        is_tablet = bool(sizes) and int(sizes[-1][0]) > int(sizes[-1][1])
        rotation = (_TABLET_ROTATIONS if is_tablet else _PHONE_ROTATIONS).index(orientation)
        if self._original_values is None:
            self._original_values = self._read_settings()
            self._record.write_value(" ".join(self._original_values))
        if not self._write_settings([str(rotation), "0"]):
            raise ActionFailed(f"The phone does not allow adb to change its rotation settings. {VENDOR_REMEDY}")

    def restore_settings(self) -> None:
        if self._original_values is None:
            return
        if not self._write_settings(self._original_values):
            raise DeviceError("The phone did not allow adb to restore its rotation settings. Check its auto-rotate.")
        self._record.delete_file()
        self._original_values = None

    def recover_settings(self) -> bool:
        """Restore the values that a killed run recorded, and return whether there were any."""
        if match := self._record.read_value():
            self._original_values = match[0].split()
            self.restore_settings()
        return match is not None

    def _read_settings(self) -> list[str]:
        """A setting that was never written is `null`, which Android treats as 0."""
        outputs = self._connection.run_queries(*(f"settings get system {name}" for name in _SETTING_NAMES))
        return [output.strip() if output.strip() in ("1", "2", "3") else "0" for output in outputs]

    def _write_settings(self, values: list[str]) -> bool:
        commands = (f"settings put system {name} {value}" for name, value in zip(_SETTING_NAMES, values, strict=True))
        self._connection.run_query("; ".join(commands))
        return self._read_settings() == values
