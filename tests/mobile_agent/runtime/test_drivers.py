"""The lookup of a driver by the value of `--device`."""

import subprocess
import sys

import pytest

from controller.android.driver import AndroidDriver
from controller.desktop.actions import Hotkey
from controller.registry import DeviceListing
from mobile_agent.runtime.drivers import get_driver, list_devices, open_device
from mobile_agent.settings import load_settings
from tests.support import phones
from tests.support.runs import REPOSITORY_ROOT

adb_server, start_phone = phones.adb_server, phones.start_phone


@pytest.mark.parametrize("device", [None, "", "R58M123", "127.0.0.1:5555", "demo:5555"])
def test_unregistered_value_selects_android(device):
    assert isinstance(get_driver(device), AndroidDriver)


def test_android_driver_lists_and_opens_attached_phone(start_phone, monkeypatch):
    phone = start_phone()
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(phone.port))
    assert list_devices(load_settings()) == [DeviceListing(phone.serial, "device", is_ready=True)]
    with open_device(load_settings()) as device:
        assert (device.name, device.actions) == (phone.serial, get_driver(None).actions)


def test_only_demo_driver_creates_device_for_each_connection():
    assert [get_driver(device).creates_new_device for device in ("demo", "desktop", None)] == [True, False, False]
    settings = load_settings(device="demo")
    with open_device(settings) as first_device, open_device(settings) as second_device:
        assert first_device.name != second_device.name
        assert first_device.actions == get_driver("demo").actions


def test_desktop_actions_need_no_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert Hotkey in get_driver("desktop").actions


@pytest.mark.parametrize("device", ["demo", "desktop"])
def test_named_driver_has_no_discovery(device):
    assert list_devices(load_settings(device=device)) is None


def test_registry_import_loads_no_driver():
    script = "import sys, mobile_agent.runtime.drivers, controller.capabilities; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], cwd=REPOSITORY_ROOT, text=True).split()
    driver_modules = {"numpy", "controller.android.device", "controller.desktop", "mobile_agent.virtual"}
    assert driver_modules.isdisjoint(module_names)
