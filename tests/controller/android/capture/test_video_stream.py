"""The video stream from the virtual phone's scrcpy server, through real adb."""

import logging
import subprocess
import sys
from contextlib import ExitStack, closing

import numpy as np
import pytest
from PIL import Image

from controller.android.capture import video_stream
from controller.capabilities import get_frame_stream
from controller.concurrency import wait_until
from controller.errors import DeviceError, ScreenHidden
from controller.space import Space
from mobile_agent.virtual.scrcpy import PLACEHOLDER_SERVER_FILE
from tests.support.notepad import Notepad

GREEN, GREEN_BGR = (20, 160, 60), (60, 160, 20)


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(video_stream, "MAX_LATENCY", 0.02)
    monkeypatch.setattr(video_stream, "_HIDDEN_SCREEN_RETRY_INTERVAL", 0.02)


@pytest.fixture
def open_stream(start_phone):
    """A factory that returns a phone, its device and the device's stream, which is active or has failed."""
    with ExitStack() as stack:

        def create_stream(display=None, capture="auto", **conditions):
            phone = start_phone(display, stream_frame_rate=100, **conditions)
            device = stack.enter_context(closing(phone.connect(capture=capture)))
            stream = get_frame_stream(device)
            stream.wait_until_active(20)
            return phone, device, stream

        yield create_stream


def has_color(frame, bgr_color):
    return np.abs(frame.image.astype(int) - bgr_color).max() <= 6


def show_color(phone, color, size=None):
    with phone.lock:
        phone.display.size = size or phone.display.size
        phone.display.image = Image.new("RGB", phone.display.size, color)


@pytest.mark.parametrize("version", ["3.3.4", "4.0", "5.2"])
def test_frames_follow_changes_and_have_the_size_of_a_screenshot(open_stream, version):
    phone, device, stream = open_stream(scrcpy_version=version)
    first, screenshot = stream.wait_for_frame(0, 0), device.capture()
    assert (first.frame.image.shape, first.frame.space) == (screenshot.image.shape, screenshot.space)
    assert stream.wait_for_frame(first.sequence, 0.05) is None
    show_color(phone, GREEN)
    second = stream.wait_for_frame(first.sequence, 10)
    capture_count = len(phone.events("capture"))
    assert has_color(second.frame, GREEN_BGR) and second.timestamp > first.timestamp
    assert len(phone.events("capture")) == capture_count
    assert stream.check_liveness() and stream.wait_for_frame(second.sequence, 0)


@pytest.mark.parametrize(
    ("version", "conditions", "size"),
    [("3.3.4", {}, (480, 240)), ("5.2", {}, (480, 240)), ("5.2", {"foldable": True}, (160, 400))],
)
def test_stream_resumes_after_rotation_or_folding(open_stream, version, conditions, size):
    phone, _, stream = open_stream(Notepad((240, 480)), scrcpy_version=version, **conditions)
    sequence = stream.wait_for_frame(0, 0).sequence
    phone.conditions.folded = True
    show_color(phone, GREEN, size)
    assert wait_until(lambda: stream.wait_for_frame(sequence, 0), 10)
    frame = stream.wait_for_frame(sequence, 0).frame
    assert (frame.image.shape[1::-1], frame.space) == (size, Space(*size)) and has_color(frame, GREEN_BGR)


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        ({"scrcpy_fault": "refused"}, "exited (Aborted)"),
        ({"scrcpy_fault": "encoder_error"}, "Capture/encoding error"),
        ({"scrcpy_fault": "wrong_picture"}, "differed from 3 screenshots"),
        ({"scrcpy_fault": "corrupt"}, "cannot be decoded"),
        ({"scrcpy_version": "1.25"}, "is scrcpy-server 1.25"),
        ({"scrcpy_version": "6.0"}, "is scrcpy-server 6.0"),
        ({"stream_scale": 0.5}, "108x234 screen at 54x116"),
    ],
)
def test_failed_start_is_logged_once_and_screenshots_continue(open_stream, caplog, conditions, cause):
    caplog.set_level(logging.INFO, "controller")
    phone, device, stream = open_stream(**conditions)
    assert get_frame_stream(device) is stream and not stream.is_active
    assert stream.wait_for_frame(0, 60) is None and not stream.check_liveness()
    assert device.capture().image.any() and wait_until(lambda: not phone.processes, 10)
    device.close()
    assert len(caplog.messages) == 1 and cause in caplog.messages[0]


def test_server_that_sends_no_picture_times_out(open_stream, monkeypatch):
    monkeypatch.setattr(video_stream, "FIRST_FRAME_TIMEOUT", 0.05)
    assert "no picture within" in open_stream(scrcpy_fault="hang")[2].failure


@pytest.mark.parametrize("fault", ["killed", "hang", "disconnect"])
def test_server_that_dies_or_hangs_is_detected_and_restarts_in_the_next_run(open_stream, monkeypatch, fault):
    monkeypatch.setattr(video_stream, "LIVENESS_TIMEOUT", 0.1)
    phone, device, stream = open_stream()
    sequence = stream.wait_for_frame(0, 0).sequence
    if fault == "disconnect":
        phone.drop_connection()
    else:
        phone.conditions.scrcpy_fault = fault
    assert fault == "hang" or wait_until(lambda: not stream.is_active, 10)
    assert not stream.check_liveness() and wait_until(lambda: not phone.processes, 10)
    phone.conditions.scrcpy_fault = None
    device.capture()
    device.close()
    next_stream = get_frame_stream(device)
    assert next_stream.wait_until_active(20) and next_stream.wait_for_frame(sequence, 0)
    assert len(phone.events("push")) == 1


def test_stream_mode_fails_where_auto_falls_back(start_phone, open_stream):
    with (
        closing(start_phone(scrcpy_fault="refused").connect(capture="stream")) as device,
        pytest.raises(DeviceError, match=r"--capture is stream.*Aborted.*--capture auto"),
    ):
        device.prepare_run(requires_tree=False)
    phone, device, stream = open_stream(capture="stream")
    phone.conditions.scrcpy_fault = "killed"
    with pytest.raises(DeviceError, match="--capture is stream"):
        stream.wait_for_frame(stream.wait_for_frame(0, 0).sequence, 10)
    with pytest.raises(DeviceError, match="--capture is stream"):
        device.capture()


def test_screencap_mode_starts_nothing(start_phone):
    phone = start_phone()
    assert get_frame_stream(phone.connect(capture="screencap")) is None and not phone.files


@pytest.mark.parametrize("sdk", [30, 34])
@pytest.mark.parametrize(
    "conditions", [{"secure": True}, {"secure_keyboard": "input_type"}, {"locked": True, "pin": True}]
)
def test_hidden_screen_raises_as_a_screenshot_does(open_stream, monkeypatch, sdk, conditions):
    monkeypatch.setattr("controller.android.system_state._UNLOCK_TIMEOUT", 0)
    phone, device, stream = open_stream(sdk=sdk)
    sequence = stream.wait_for_frame(0, 0).sequence
    with phone.lock:
        for name, value in conditions.items():
            setattr(phone.conditions, name, value)
        show_color(phone, GREEN)
    with pytest.raises(ScreenHidden) as screenshot_error:
        device.capture()
    with pytest.raises(ScreenHidden) as stream_error:
        _ = stream.wait_for_frame(sequence, 10).frame
    assert str(stream_error.value) == str(screenshot_error.value)


def test_picture_of_a_secure_window_that_has_closed_is_not_delivered(open_stream, monkeypatch):
    phone, _, stream = open_stream(sdk=30)
    with phone.lock:
        phone.conditions.secure = True
        show_color(phone, "red")
    assert wait_until(lambda: len(phone.events("video_frame")) == 2, 10)
    monkeypatch.setattr(video_stream, "MAX_LATENCY", 0.5)
    with phone.lock:
        phone.conditions.secure, phone.conditions.stream_latency_seconds = False, 0.07
        show_color(phone, GREEN)
    assert has_color(stream.wait_for_frame(0, 0).frame, GREEN_BGR)


@pytest.mark.parametrize("sdk", [30, 34])
def test_polling_a_still_screen_sends_no_command(open_stream, sdk):
    phone, _, stream = open_stream(sdk=sdk)
    frame = stream.wait_for_frame(0, 0).frame
    query_count = sum("dumpsys" in line for line in phone.events("command"))
    assert all(stream.wait_for_frame(0, 0).frame is frame for _ in range(3))
    assert sum("dumpsys" in line for line in phone.events("command")) == query_count


def test_verification_waits_for_a_visible_screen_and_does_not_wake_the_phone(start_phone):
    phone = start_phone(asleep=True)
    with closing(phone.connect(capture="auto")) as device:
        stream = get_frame_stream(device)
        assert wait_until(lambda: len(phone.events("capture")) > 3, 10)
        assert phone.conditions.asleep and not stream.is_active
        phone.conditions.asleep = False
        assert stream.wait_until_active(20)


@pytest.mark.parametrize("start_seconds", [0, 60])
def test_close_stops_a_running_or_starting_server(start_phone, start_seconds):
    phone = start_phone(stream_start_seconds=start_seconds)
    device = phone.connect(capture="auto")
    stream = get_frame_stream(device)
    assert wait_until(lambda: phone.processes if start_seconds else stream.is_active, 20)
    device.close()
    assert wait_until(lambda: not phone.processes, 10) and not stream.is_active and not stream.failure


@pytest.mark.extra
@pytest.mark.parametrize("start_seconds", [0, 60])
def test_server_ends_when_the_client_is_killed(start_phone, start_seconds):
    phone = start_phone(stream_start_seconds=start_seconds)
    script = f"""
import pathlib, time
from controller.android.device import connect_device
server_file = pathlib.Path({str(PLACEHOLDER_SERVER_FILE)!r})
connect_device({phone.serial!r}, port={phone.port}, scrcpy_server=server_file).get_frame_stream()
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script]) as client:
        has_started = wait_until(lambda: phone.processes if start_seconds else phone.events("video_frame"), 30)
        client.kill()
    assert has_started and wait_until(lambda: not phone.processes, 10)
