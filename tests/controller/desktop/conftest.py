"""Fixtures for the desktop tests."""

import pytest

from controller.desktop.device import DesktopDevice
from tests.support.desktop import start_virtual_desktop


@pytest.fixture(scope="session")
def display(tmp_path_factory):
    """Session-scoped, because pyautogui binds to the display that is set when it is imported."""
    with start_virtual_desktop(tmp_path_factory.mktemp("home")) as desktop:
        yield desktop


@pytest.fixture
def desktop(display, tmp_path, monkeypatch):
    display.set_home_directory(tmp_path)
    for name, value in display.environment.items():
        monkeypatch.setenv(name, value)
    yield display
    display.reset_session()


@pytest.fixture
def device(desktop):
    device = DesktopDevice()
    yield device
    device.close()
