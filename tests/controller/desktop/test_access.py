"""Setup errors of the desktop driver, and the parsing of hotkeys."""

import sys
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from controller.desktop.actions import Hotkey
from controller.desktop.device import DesktopDevice
from controller.desktop.keys import can_open_launcher, normalize_key_names
from controller.errors import DeviceError

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="tests Linux sessions")


@linux_only
@pytest.mark.parametrize(
    ("environment", "expected_message"),
    [
        ({"DISPLAY": "unused", "WAYLAND_DISPLAY": "wayland-0"}, "X11 .Xorg. session"),
        ({"DISPLAY": "unused", "XDG_SESSION_TYPE": "wayland"}, "X11 .Xorg. session"),
        ({}, "DISPLAY is not set"),
        ({"DISPLAY": "unused"}, "uv sync --inexact --extra desktop"),
    ],
)
def test_unusable_desktop_error_names_fix(monkeypatch, environment, expected_message):
    monkeypatch.setitem(sys.modules, "pyautogui", None)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE"):
        monkeypatch.setenv(name, environment.get(name, ""))
    with pytest.raises(DeviceError, match=expected_message):
        DesktopDevice()


@linux_only
@pytest.mark.parametrize("missing_permission", ["Screen Recording", "Accessibility"])
def test_missing_macos_permission_is_reported(monkeypatch, missing_permission):
    quartz = SimpleNamespace(
        CGPreflightScreenCaptureAccess=lambda: missing_permission != "Screen Recording",
        CGPreflightPostEventAccess=lambda: missing_permission != "Accessibility",
    )
    monkeypatch.setitem(sys.modules, "Quartz", quartz)
    monkeypatch.setitem(sys.modules, "AppKit", SimpleNamespace())
    monkeypatch.delitem(sys.modules, "controller.desktop.backends.macos", raising=False)
    from controller.desktop.backends.macos import MacOSBackend

    with pytest.raises(DeviceError, match=f"Privacy & Security > {missing_permission}"):
        MacOSBackend(pyautogui=None)


@pytest.mark.parametrize(
    ("hotkey", "expected_keys"),
    [
        (["Ctrl", "S"], ["ctrl", "s"]),
        ("Ctrl + Shift + Page_Down", ["ctrl", "shift", "pagedown"]),
        (["control+ArrowLeft"], ["ctrl", "left"]),
        ("ctrl++", ["ctrl", "+"]),
        ("Cmd+,", ["win", ","]),
    ],
)
def test_hotkey_spellings_are_normalized(hotkey, expected_keys):
    assert normalize_key_names(Hotkey(keys=hotkey).keys, "win") == expected_keys


@pytest.mark.parametrize("keys", [["ctrl", "\n"], ["ctrl", " "], [], "\n"])
def test_hotkey_rejects_whitespace_that_would_bypass_risk_classifier(keys):
    with pytest.raises(ValidationError):
        Hotkey(keys=keys)


def test_launcher_hotkeys_are_distinguished_from_other_hotkeys():
    def is_launcher_hotkey(hotkey, system_key):
        return can_open_launcher(normalize_key_names(Hotkey(keys=hotkey).keys, system_key))

    assert all(is_launcher_hotkey(hotkey, "win") for hotkey in ("Super", "winleft+r", "Alt+F2", "ctrl+alt+t"))
    assert is_launcher_hotkey("cmd+space", "command")
    assert not is_launcher_hotkey("cmd+s", "command")
    assert not is_launcher_hotkey("ctrl+s", "win")
