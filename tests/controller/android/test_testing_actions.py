"""Install, clear data, permissions and rotation, through real adb."""

import io
import os
import subprocess
import zipfile

import pytest

from controller.actions import ClearAppData, GrantPermission, InstallApp, RevokePermission, Rotate
from controller.android.adb.client import find_adb
from controller.android.packages.apk import read_package_name
from controller.android.permissions import resolve_permission
from controller.errors import ActionFailed
from mobile_agent.virtual.apk import create_apk
from mobile_agent.virtual.ui.handset import Handset
from tests.support.phones import perform_actions

PACKAGE = "com.example.crashlab"


@pytest.fixture
def phone(start_phone):
    return start_phone(Handset((270, 585), crash_lab=True))


@pytest.fixture
def apk_path(tmp_path):
    (path := tmp_path / "my app.apk").write_bytes(create_apk("com.example.forms"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("classes.dex", os.urandom(1_500_000))  # more than one adb packet
    return path


def test_install_streams_the_file_and_leaves_no_copy(phone, apk_path):
    device = perform_actions(phone, InstallApp(path=str(apk_path)))
    assert device.find_app("Forms").id == "com.example.forms"
    assert phone.files == {}


def test_adb_executable_installs_on_the_virtual_phone(phone, apk_path):
    command = [find_adb(), "-P", str(phone.port), "-s", phone.serial, "install", "-r", apk_path]
    assert "Success" in subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    assert phone.events("install") == ["com.example.forms"]


@pytest.mark.parametrize(
    ("failure", "expected_remedy"),
    [
        ("INSTALL_FAILED_UPDATE_INCOMPATIBLE: Package a signatures do not match [x]", "another signature"),
        ("INSTALL_FAILED_USER_RESTRICTED: Install canceled by user", "Install via USB"),
        ("INSTALL_PARSE_FAILED_NO_CERTIFICATES: Failed to collect certificates", "Sign the APK"),
        ("-99", "-99"),
    ],
)
def test_install_failure_has_the_reason_and_a_remedy(phone, apk_path, failure, expected_remedy):
    phone.conditions.install_failure = failure
    with pytest.raises(ActionFailed, match=expected_remedy) as raised:
        perform_actions(phone, InstallApp(path=str(apk_path)))
    assert failure in str(raised.value)


@pytest.mark.parametrize("manifest", [b"", b"<manifest package='a.b'/>", bytes(64), b"\xff" * 64])
def test_invalid_manifest_is_rejected(manifest):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("AndroidManifest.xml", manifest)
    with pytest.raises(ActionFailed, match="not a valid APK"):
        read_package_name(buffer)


def test_clear_data_resets_the_app_and_its_permissions(phone):
    phone.display.crash_lab.count = 3
    perform_actions(phone, GrantPermission(app=PACKAGE, permission="camera"), ClearAppData(app="Crash Lab"))
    assert (phone.display.crash_lab.count, phone.display.crash_lab.granted_permissions) == (0, set())


def test_permission_group_is_granted_and_revoked(phone):
    perform_actions(phone, GrantPermission(app="Shop", permission="定位权限"))
    assert len(phone.display.shop.granted_permissions) == 2
    perform_actions(phone, RevokePermission(app="Shop", permission="ACCESS_FINE_LOCATION"))
    assert phone.display.shop.granted_permissions == {"android.permission.ACCESS_COARSE_LOCATION"}


@pytest.mark.parametrize(
    ("permission", "expected_message"),
    [("microphone", "does not request"), ("INTERNET", "not a changeable"), ("camra", "such as 'camera'")],
)
def test_permission_that_cannot_be_granted_is_an_error(phone, permission, expected_message):
    with pytest.raises(ActionFailed, match=expected_message):
        perform_actions(phone, GrantPermission(app=PACKAGE, permission=permission))


def test_notifications_need_no_grant_and_cannot_be_revoked_before_android_13(phone):
    phone.conditions.sdk = 31
    perform_actions(phone, GrantPermission(app=PACKAGE, permission="Notifications"))
    with pytest.raises(ActionFailed, match="Unknown permission"):
        perform_actions(phone, RevokePermission(app=PACKAGE, permission="Notifications"))


@pytest.mark.parametrize("name", ["camera; reboot", "$(id)", "", "-g"])
def test_shell_text_is_no_permission(name):
    with pytest.raises(ActionFailed, match="is unknown"):
        resolve_permission(name)


@pytest.mark.parametrize("action", [ClearAppData(app=PACKAGE), GrantPermission(app=PACKAGE, permission="camera")])
def test_vendor_restriction_names_the_developer_option(phone, action):
    phone.conditions.package_changes_refused = True
    with pytest.raises(ActionFailed, match="Developer options"):
        perform_actions(phone, action)


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("auto_rotate", ["0", "1"])
def test_rotation_survives_a_dump_and_is_restored(phone, auto_rotate, is_killed):
    phone.settings["accelerometer_rotation"] = auto_rotate
    original_settings = dict(phone.settings)
    device = perform_actions(phone, Rotate(orientation="landscape"), Rotate(orientation="reverse_landscape"))
    assert device.tree()
    assert (phone.display.size, phone.settings["user_rotation"]) == ((585, 270), "3")
    if is_killed:
        assert "Restored the rotation lock" in phone.connect().recover_settings()[0]
    else:
        device.close()
    assert (phone.display.size, phone.settings, phone.files) == ((270, 585), original_settings, {})
