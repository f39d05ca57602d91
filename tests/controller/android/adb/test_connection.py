"""Selecting a phone, reconnecting to it, and locating adb."""

import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from controller.actions import Tap
from controller.android.adb.client import AdbClient, find_adb
from controller.android.device import connect_device, list_devices
from controller.device import Device
from controller.errors import ActionUncertainError, DeviceError, DeviceLost
from mobile_agent.virtual.phone import VirtualPhone
from tests.support.notepad import Notepad
from tests.support.phones import perform_actions

TAP = Tap(point=(5, 6))


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_only_attached_phone_is_found_through_environment(start_phone, monkeypatch):
    phone = start_phone()
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(phone.port))
    assert list_devices() == [(phone.serial, "device")]
    assert connect_device().name == phone.serial
    assert isinstance(connect_device(), Device)


def test_missing_phone_error_names_fix(adb_server):
    with pytest.raises(DeviceError, match=r"No phone is attached.*USB debugging.*--device demo"):
        connect_device(port=adb_server.port)


def test_several_phones_require_serial_and_receive_separate_input(start_phone, monkeypatch):
    first_phone, second_phone = start_phone(), start_phone()
    with pytest.raises(DeviceError, match=f"Several phones.*{second_phone.serial}.*--device"):
        connect_device(port=first_phone.port)
    with pytest.raises(DeviceError, match=f"No phone has the serial R58M.*{first_phone.serial}"):
        connect_device("R58M", port=first_phone.port)
    monkeypatch.setenv("ANDROID_SERIAL", second_phone.serial)
    device = connect_device(port=first_phone.port)
    perform_actions(first_phone, Tap(point=(1, 1)))
    device.perform(TAP, device.capture())
    assert (first_phone.events("tap"), second_phone.events("tap")) == (["1 1"], ["5 6"])


def test_offline_entry_does_not_hide_ready_phone(start_phone):
    offline_phone, ready_phone = start_phone(), start_phone()
    offline_phone.conditions.unreachable = True
    offline_phone.drop_connection()
    while dict(list_devices(port=offline_phone.port)).get(offline_phone.serial) == "device":
        pass
    assert connect_device(port=ready_phone.port).name == ready_phone.serial


def test_unauthorized_phone_error_names_fix(start_phone):
    with pytest.raises(DeviceError, match=r"unauthorized.*Allow USB debugging"):
        start_phone(unauthorized=True).connect(timeout=3)


def test_tcp_address_is_connected(start_phone):
    phone = start_phone()
    AdbClient(port=phone.port).send_request(f"host:disconnect:{phone.serial}")
    assert phone.connect().state().app


def test_unreachable_address_error_quotes_adb(adb_server):
    with pytest.raises(DeviceError, match=r"Cannot connect to.*refused.*Wireless debugging"):
        connect_device(f"127.0.0.1:{find_free_port()}", port=adb_server.port)
    with pytest.raises(DeviceError, match=r"127\.0\.0\.1:5555"):
        connect_device("127.0.0.1", port=adb_server.port)


def test_denied_input_is_detected_on_connect_or_first_action(start_phone):
    phone = start_phone()
    device = phone.connect()
    phone.conditions.input_refused = True
    for operation in (phone.connect, lambda: device.perform(TAP, device.capture())):
        with pytest.raises(DeviceError, match=r"USB debugging \(Security settings\).*reboot"):
            operation()


def test_tap_is_not_repeated_after_disconnect(start_phone):
    phone = start_phone(drop_on="input tap")
    device = phone.connect()
    with pytest.raises(ActionUncertainError):
        device.perform(TAP, device.capture())
    device.capture()
    assert phone.events("tap") == ["5 6"]


def test_disconnect_before_tap_reconnects_without_error(start_phone):
    phone = start_phone()
    device = phone.connect()
    frame = device.capture()
    phone.conditions.unreachable = True
    phone.drop_connection()
    threading.Timer(0.2, setattr, [phone.conditions, "unreachable", False]).start()
    device.perform(TAP, frame)
    assert phone.events("tap") == ["5 6"]


def test_disconnects_during_concurrent_captures_repeat_no_tap(start_phone):
    phone = start_phone(raw_seconds=0.02)
    device = phone.connect()
    frame = device.capture()
    phone.conditions.drop_rate, uncertain_count = 0.3, 0
    with ThreadPoolExecutor(3) as executor:
        for index in range(15):
            futures = [executor.submit(device.capture) for _ in range(3)]
            try:
                device.perform(Tap(point=(index, 0)), frame)
            except ActionUncertainError:
                uncertain_count += 1
            assert all(future.result().image.any() for future in futures)
    assert uncertain_count
    assert phone.events("tap") == [f"{index} 0" for index in range(15)]


def test_input_timeout_raises_action_uncertain(start_phone):
    with pytest.raises(ActionUncertainError):
        perform_actions(start_phone(hang_on="input tap"), TAP, timeout=1)


def test_permanent_disconnect_raises_device_lost(adb_server):
    with VirtualPhone(Notepad(), server=adb_server) as phone:
        device = phone.connect(timeout=1)
    with pytest.raises(DeviceLost, match="did not reconnect"):
        device.state()


def test_server_is_started_on_configured_port_and_restarted_after_kill(start_phone, monkeypatch):
    phone, port = start_phone(), str(find_free_port())
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", port)
    kill_command = [find_adb(), "-P", port, "kill-server"]
    try:
        device = connect_device(phone.serial)
        subprocess.run(kill_command, check=True)
        assert device.state().app
    finally:
        subprocess.run(kill_command, check=False)


def test_non_numeric_port_error_names_variable(monkeypatch):
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", "tcp:5037")
    with pytest.raises(DeviceError, match="ANDROID_ADB_SERVER_PORT is 'tcp:5037'"):
        AdbClient()


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    for name in ("PATH", "HOME", "USERPROFILE", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "App Data"))
    monkeypatch.delenv("ADBUTILS_ADB_PATH", raising=False)
    return tmp_path / "App Data"


def test_adb_is_found_in_sdk_directory_or_at_path_with_spaces(empty_home):
    adb = empty_home / "Android" / "Sdk" / "platform-tools" / ("adb.exe" if os.name == "nt" else "adb")
    adb.parent.mkdir(parents=True)
    adb.touch(0o755)
    assert {Path(find_adb(adb_path)) for adb_path in (None, str(adb), f'"{adb}"', str(adb.parent))} == {adb}


def test_missing_adb_error_lists_searched_directories(empty_home, monkeypatch):
    with pytest.raises(DeviceError, match="no adb program at nowhere"):
        find_adb("nowhere")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(DeviceError, match=r"not found on PATH or in .*App Data.*platform-tools.*--adb-path"):
        find_adb()
