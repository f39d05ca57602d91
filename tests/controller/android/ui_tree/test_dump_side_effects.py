"""`uiautomator dump` changes the rotation lock, and suspends accessibility services."""

import pytest

from controller.android.adb.connection import open_connection
from controller.concurrency import start_daemon_thread, wait_until
from controller.errors import DeviceError
from tests.support.notepad import Notepad

LANDSCAPE = (234, 108)
TALKBACK = "com.google.android.marvin.talkback"


def list_writes(phone):
    return [command for command in phone.events("command") if command.startswith(("settings put", "echo"))]


def test_unguarded_dump_locks_virtual_phone_at_display_rotation(start_phone):
    phone = start_phone(Notepad(LANDSCAPE))
    open_connection(phone.serial, port=phone.port, timeout=20).run_query("uiautomator dump")
    assert phone.settings["user_rotation"] == "1"


@pytest.mark.parametrize("conditions", [{}, {"terse": True}, {"dump_fault": "busy"}], ids=str)
@pytest.mark.parametrize(("size", "user_rotation"), [(LANDSCAPE, "0"), ((108, 234), "3")])
def test_rotation_lock_is_restored_after_each_dump(start_phone, conditions, size, user_rotation):
    phone = start_phone(Notepad(size), **conditions)
    phone.settings["user_rotation"] = user_rotation
    phone.connect().tree()
    assert phone.events("dump")
    assert (phone.settings["user_rotation"], phone.files) == (user_rotation, {})


@pytest.mark.parametrize(("size", "auto_rotate"), [(LANDSCAPE, "1"), ((108, 234), "0")])
def test_dump_that_cannot_change_rotation_lock_writes_nothing(start_phone, size, auto_rotate):
    phone = start_phone(Notepad(size))
    phone.settings["accelerometer_rotation"] = auto_rotate
    assert phone.connect().tree()
    assert list_writes(phone) == []


def test_rotation_lock_set_by_user_between_dumps_is_preserved(start_phone):
    phone = start_phone(Notepad(LANDSCAPE))
    device = phone.connect()
    device.tree()
    phone.settings["user_rotation"] = "3"
    device.tree()
    device.close()
    assert phone.settings["user_rotation"] == "3"


def test_close_waits_for_rotating_dump_and_blocks_another_until_next_capture(start_phone):
    phone = start_phone(Notepad(LANDSCAPE), dump_seconds=0.3)
    device = phone.connect()
    start_daemon_thread(device.tree)
    assert wait_until(lambda: any(command.startswith("uiautomator") for command in phone.events("command")), 20)
    device.close()
    assert (len(phone.events("dump")), phone.settings["user_rotation"], phone.files) == (1, "0", {})
    assert (device.tree(), phone.files) == (None, {})
    device.capture()
    assert device.tree()


def test_denied_restore_raises_and_preserves_original_value(start_phone):
    phone = start_phone(Notepad(LANDSCAPE), ime_refused=True)
    device = phone.connect()
    assert device.tree() and device.tree()
    with pytest.raises(DeviceError, match="user_rotation=0"):
        device.close()
    phone.conditions.ime_refused = False
    device.close()
    assert (phone.settings["user_rotation"], phone.files) == ("0", {})


def test_no_dump_runs_while_accessibility_service_is_enabled(start_phone):
    phone = start_phone()
    device = phone.connect()
    assert device.prepare_run(requires_tree=False) == []
    assert device.tree()
    phone.settings["enabled_accessibility_services"] = f"{TALKBACK}/.TalkBackService:org.acme.switches/.Service"
    assert device.tree() is None
    assert phone.events("accessibility_suspended") == []
    (notice,) = device.prepare_run(requires_tree=False)
    assert f"({TALKBACK}, org.acme.switches)" in notice and "pixels only" in notice
