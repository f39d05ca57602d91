"""Fixtures that start low-resolution virtual phones on a shared adb server."""

from contextlib import ExitStack

import pytest

from mobile_agent.virtual.phone import AdbServer, Conditions, VirtualPhone
from tests.support.notepad import Notepad


@pytest.fixture(scope="module")
def adb_server():
    with AdbServer() as server:
        yield server


@pytest.fixture
def start_phone(adb_server):
    """A factory: `start_phone(display, **conditions)` starts a phone that is stopped at the end of the test."""
    with ExitStack() as stack:
        yield lambda display=None, **conditions: stack.enter_context(
            VirtualPhone(display or Notepad(), Conditions(**conditions), adb_server)
        )


def perform_actions(phone, *actions, timeout=20):
    """Connect to `phone`, perform `actions` on a single captured frame, and return the device."""
    device = phone.connect(timeout)
    frame = device.capture()
    for action in actions:
        device.perform(action, frame)
    return device
