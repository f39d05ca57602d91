"""Reading the UI tree with the stock `uiautomator dump` command."""

import contextlib
import logging
import re
import secrets
import threading
import time
from typing import NamedTuple
from xml.etree import ElementTree

from controller.actions import Orientation
from controller.android.adb.connection import AdbConnection
from controller.android.orientation import OrientationOverride
from controller.android.ui_tree.rotation_lock import RotationLock
from controller.errors import DeviceError, RequestCancelledError
from controller.space import Point

# A dump takes 2 to 3 s. On a screen that never becomes idle, uiautomator would wait for 10 s and then fail.
_DUMP_TIMEOUT = 8

_logger = logging.getLogger(__name__)


class FocusedField(NamedTuple):
    text: str  # an empty field may report its hint
    center: Point


class UiAutomatorDump:
    """Runs one dump at a time, and contains its side effects on the rotation lock and on accessibility services."""

    def __init__(self, connection: AdbConnection) -> None:
        self._connection = connection
        self._can_dump_to_tty = True
        # Android allows one dump at a time, and kills the second.
        self._dump_lock = threading.Lock()
        self._rotation_lock = RotationLock(connection)
        self._orientation = OrientationOverride(connection)
        self._can_suspend_accessibility = False
        self._can_change_rotation = True
        self._cancelled_dump_deadline = 0.0  # until then, a cancelled dump may still be running on the phone

    def set_accessibility_suspension(self, is_allowed: bool) -> None:
        """Set whether a dump may run while an accessibility service is enabled."""
        self._can_suspend_accessibility = is_allowed

    def set_rotation_changes(self, is_allowed: bool) -> None:
        """Set whether a dump that is expected to change the rotation lock may start."""
        self._can_change_rotation = is_allowed

    def list_accessibility_services(self) -> list[str]:
        """Return the packages of the enabled services, such as screen readers. A dump suspends all of them."""
        setting = self._connection.run_query("settings get secure enabled_accessibility_services")
        return list(dict.fromkeys(re.findall(r"(?:^|:)([\w.]+)/", setting)))

    def recover_rotation_lock(self) -> bool:
        """Restore the rotation lock after a killed run, and return whether it had changed."""
        with self._dump_lock:
            return self._rotation_lock.recover_setting() | self._orientation.recover_settings()

    def set_orientation(self, orientation: Orientation) -> None:
        """Rotate the screen until `restore_orientation`. A running dump would undo that, so this waits for it."""
        with self._dump_lock:
            self._rotation_lock.restore_setting()
            self._orientation.set_orientation(orientation)

    def restore_orientation(self) -> None:
        if self._orientation.is_active:
            with self._dump_lock:
                self._rotation_lock.restore_setting()
                self._orientation.restore_settings()

    def restore_rotation_lock(self) -> None:
        """Restore the rotation lock. Wait for a running dump only if it is expected to change the setting."""
        if self._rotation_lock.is_restore_pending():
            with self._dump_lock:
                self._rotation_lock.restore_setting()

    def dump_xml(self) -> str | None:
        """Return the `hierarchy` element of a new dump, or None if the dump fails, is empty or is not allowed."""
        with self._dump_lock:
            try:
                if not self._can_suspend_accessibility and self.list_accessibility_services():
                    return None
                will_change_rotation = self._rotation_lock.save_setting() or self._orientation.is_active
                if will_change_rotation and not self._can_change_rotation:
                    return None
                # An interrupted dump could still change the rotation lock after it has been restored.
                output = self._run_dump(is_cancellable=not will_change_rotation)
                if "null root node" in output:
                    output = self._run_dump(is_cancellable=not will_change_rotation)
            except (OSError, DeviceError) as error:
                _logger.debug("uiautomator dump failed: %s", error)
                return None
            finally:
                # A failed restore is retried after the next dump, and `restore_rotation_lock` raises its error.
                with contextlib.suppress(DeviceError):
                    self._rotation_lock.restore_setting()
        start, end = output.find("<hierarchy"), output.rfind("</hierarchy>")
        return output[start:end] + "</hierarchy>" if 0 <= start < end and "<node" in output else None

    def read_focused_field(self) -> FocusedField | None:
        """Return the focused text field, or None if there is none or it is a password field.

        The dump of a password field may be empty regardless of its content.
        """
        try:
            nodes = ElementTree.fromstring(self.dump_xml() or "").iterfind(".//node[@focused='true']")
        except ElementTree.ParseError:
            return None
        for node in nodes:
            bounds = [int(number) for number in re.findall(r"-?\d+", node.get("bounds", ""))]
            if re.search("Edit|AutoComplete", node.get("class", "")) and len(bounds) == 4:
                text = "" if node.get("text") == node.get("hint") else node.get("text", "")
                center = (bounds[0] + bounds[2]) // 2, (bounds[1] + bounds[3]) // 2
                return None if node.get("password") == "true" else FocusedField(text, center)
        return None

    def _run_dump(self, *, is_cancellable: bool) -> str:
        if self._can_dump_to_tty:
            output = self._run_command("uiautomator dump /dev/tty", is_cancellable)
            if "<hierarchy" in output or "/dev/tty" not in output:
                return output
            self._can_dump_to_tty = False
        # A failed dump does not overwrite an existing file, so each dump uses a new path.
        path = f"/data/local/tmp/mobile-agent-{secrets.token_hex(4)}.xml"
        return self._run_command(f"uiautomator dump {path}; cat {path}; rm -f {path}", is_cancellable)

    def _run_command(self, command: str, is_cancellable: bool) -> str:
        """Return the output of the dump `command`. Retry it while Android kills it because of a cancelled dump."""
        timeout = min(_DUMP_TIMEOUT, self._connection.timeout)
        while True:
            start_time = time.monotonic()
            try:
                download = self._connection.download_output(command, timeout, is_cancellable=is_cancellable)
            except RequestCancelledError:
                self._cancelled_dump_deadline = start_time + timeout
                raise
            output = bytes(download.data).decode(errors="replace")
            was_killed = not re.search("<hierarchy|ERROR:|dumped to", output)
            if not (was_killed and start_time < self._cancelled_dump_deadline):
                return output
            time.sleep(0.1)


def describe_accessibility_conflict(service_names: str, requires_tree: bool) -> str:
    """Return the notice that explains how a run treats the enabled accessibility services `service_names`."""
    conflict = f"Reading the UI tree suspends the phone's accessibility services ({service_names})"
    if requires_tree:
        return f"{conflict}. With --perception tree, they stop for a few seconds at every step."
    return (
        f"{conflict}, so screens are read from pixels only. "
        "To use the tree, disable those services, or allow the interruptions with --perception tree."
    )
