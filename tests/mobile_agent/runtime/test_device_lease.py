"""The device lock covers one physical phone, over any connection and from any environment."""

import uuid
from contextlib import nullcontext

import pytest

from mobile_agent.errors import UsageError
from mobile_agent.runtime.device_lease import acquire_device_lease
from tests.support.notepad import Notepad
from tests.support.phones import adb_server, start_phone  # noqa: F401
from tests.support.runs import run_cli

BOOT_ID = str(uuid.uuid4())


@pytest.mark.parametrize(
    ("hardware_serial", "boot_id", "is_same_phone"),
    [
        ("R5CT1234", BOOT_ID, True),
        ("0123456789ABCDEF", BOOT_ID, True),
        (f"R5CT{BOOT_ID[:8]}", "Permission denied", True),
        ("0123456789ABCDEF", None, False),
        ("0123456789ABCDEF", "Permission denied", False),
        ("EMULATOR34X1X19X0", BOOT_ID, False),
        ("", BOOT_ID, False),
    ],
    ids=["phone", "cheap phone", "no boot ID", "two cheap phones", "two without boot IDs", "snapshots", "containers"],
)
def test_second_connection_is_refused_only_for_the_same_phone(start_phone, hardware_serial, boot_id, is_same_phone):  # noqa: F811
    first, second = (start_phone(Notepad(), hardware_serial=hardware_serial, boot_id=boot_id).connect() for _ in "12")
    expectation = pytest.raises(UsageError, match="Another run") if is_same_phone else nullcontext()
    with acquire_device_lease(first), expectation, acquire_device_lease(second):
        pass
    with acquire_device_lease(second):
        pass


def test_lock_outlasts_a_reboot(start_phone):  # noqa: F811
    phone = start_phone(Notepad())
    with acquire_device_lease(phone.connect()):
        phone.conditions.boot_id = str(uuid.uuid4())
        with pytest.raises(UsageError, match="Another run"), acquire_device_lease(phone.connect()):
            pass


def test_run_with_other_directories_is_refused(start_phone, tmp_path):  # noqa: F811
    phone = start_phone(Notepad())
    environment = dict.fromkeys(("TMPDIR", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "HOME"), str(tmp_path))
    arguments = "--instruction", "Press Home", "--device", phone.serial, "--perception", "tree"
    with acquire_device_lease(phone.connect()):
        process = run_cli(*arguments, cwd=tmp_path, phone=phone, environment=environment)
    assert (process.returncode, phone.events("launch")) == (2, [])
    assert "Another run" in process.stdout + process.stderr
