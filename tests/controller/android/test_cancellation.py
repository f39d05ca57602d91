"""`cancel_pending_reads`, and the lifetime of the threads that the Android driver starts."""

import threading

import pytest

from controller.actions import Type
from controller.android.device import connect_device
from controller.capabilities import cancel_pending_reads
from controller.concurrency import start_daemon_thread, wait_until
from controller.errors import DeviceError, RequestCancelledError
from mobile_agent.virtual.phone_state import LATIN_KEYBOARD
from tests.support.notepad import Notepad
from tests.support.phones import perform_actions

# Shorter than the timeouts of a dump and of other commands, so an uninterrupted call fails the test.
RESULT_TIMEOUT = 6


def count_commands(phone, prefix):
    return sum(command.startswith(prefix) for command in phone.events("command"))


def start_read(phone, read, command_prefix):
    """Call `read` on a thread, and return its future once `phone` has received a command with `command_prefix`."""
    initial_count = count_commands(phone, command_prefix)
    future = start_daemon_thread(read)
    assert wait_until(lambda: count_commands(phone, command_prefix) > initial_count, 20)
    return future


@pytest.fixture
def driver_threads(monkeypatch):
    """The threads that controller/concurrency.py starts during the test."""
    threads, original_start = [], threading.Thread.start

    def record_thread(thread):
        if getattr(thread._target, "__module__", "") == "controller.concurrency":
            threads.append(thread)
        original_start(thread)

    monkeypatch.setattr(threading.Thread, "start", record_thread)
    return threads


@pytest.mark.parametrize(
    ("method_name", "command_prefix"),
    [("capture", "screencap"), ("capture", "dumpsys power"), ("state", "dumpsys window")],
)
def test_cancel_interrupts_blocked_read_without_retry(start_phone, method_name, command_prefix):
    phone = start_phone()
    device = phone.connect()
    phone.conditions.hang_on = command_prefix
    future = start_read(phone, getattr(device, method_name), command_prefix)
    command_count = count_commands(phone, command_prefix)
    cancel_pending_reads(device)
    assert isinstance(future.exception(RESULT_TIMEOUT), RequestCancelledError)
    assert (count_commands(phone, command_prefix), count_commands(phone, "echo")) == (command_count, 0)
    phone.conditions.hang_on = None
    device.close()
    assert device.capture().image.any() and device.state().app


def test_cancel_interrupts_running_and_queued_dumps(start_phone):
    phone = start_phone(hang_on="uiautomator")
    device = phone.connect()
    futures = [start_read(phone, device.tree, "uiautomator"), start_daemon_thread(device.tree)]
    cancel_pending_reads(device)
    assert [future.result(RESULT_TIMEOUT) for future in futures] == [None, None]
    assert count_commands(phone, "uiautomator") == 1


def test_cancel_interrupts_reconnection(start_phone):
    phone = start_phone()
    device = phone.connect()
    phone.conditions.unreachable = True
    phone.drop_connection()
    future = start_daemon_thread(device.state)
    assert not wait_until(future.done, 0.3)
    cancel_pending_reads(device)
    assert isinstance(future.exception(RESULT_TIMEOUT), RequestCancelledError)


def test_dump_succeeds_while_cancelled_dump_is_still_running_on_phone(start_phone):
    phone = start_phone(dump_seconds=0.5)
    device = phone.connect()
    future = start_read(phone, device.tree, "uiautomator")
    cancel_pending_reads(device)
    future.result(RESULT_TIMEOUT)
    device.close()
    assert device.tree()


def test_cancel_lets_rotating_dump_finish_and_close_restores_settings(start_phone):
    phone = start_phone(Notepad((234, 108)))
    device = perform_actions(phone, Type(text="é"))
    phone.conditions.dump_seconds, initial_dump_count = 0.5, len(phone.events("dump"))
    future = start_read(phone, device.tree, "uiautomator")
    cancel_pending_reads(device)
    assert future.result(RESULT_TIMEOUT)
    device.close()
    assert len(phone.events("dump")) == initial_dump_count + 1
    assert (phone.settings["user_rotation"], phone.settings["default_input_method"]) == ("0", LATIN_KEYBOARD)
    assert phone.files == {}


def test_close_joins_background_size_query(start_phone, driver_threads, monkeypatch):
    monkeypatch.setattr("controller.android.capture.display._SIZE_REFRESH_INTERVAL", 0)
    phone = start_phone()
    device = phone.connect(timeout=1)
    device.prepare_run(requires_tree=False)
    phone.conditions.hang_on = "wm size"
    device.capture()
    assert any(thread.is_alive() for thread in driver_threads)
    device.close()
    assert not any(thread.is_alive() for thread in driver_threads)


def test_failed_connect_leaves_no_thread(start_phone, driver_threads):
    phone = start_phone(hang_on="input keyevent")
    with pytest.raises(DeviceError, match="no display"):
        connect_device(phone.serial, port=phone.port, display="1")
    assert driver_threads and not any(thread.is_alive() for thread in driver_threads)
