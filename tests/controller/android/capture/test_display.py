"""Screenshots: encodings, retries, secure screens, displays and coordinate spaces."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from controller.actions import Tap
from controller.android.adb.connection import open_connection
from controller.android.capture.screencap import ScreencapError, decode_screenshot
from controller.android.device import connect_device
from controller.errors import DeviceError, DeviceLost, ScreenHidden
from mobile_agent.virtual.shell.screen_commands import COVER_DISPLAY_ID
from tests.support.notepad import Notepad
from tests.support.phones import perform_actions

ORANGE = [40, 120, 200]


def get_sample_color(frame):
    return frame.image[100, 50].tolist()


@pytest.mark.parametrize(
    "conditions",
    [{}, {"sdk": 24}, {"pixel_format": 3}, {"pixel_format": 4}, {"pixel_format": 5}, {"pixel_format": 22}],
    ids=str,
)
def test_every_header_and_pixel_format_decodes_to_bgr(start_phone, conditions):
    device = start_phone(**conditions).connect()
    for _ in range(3):
        frame = device.capture()
        assert (frame.image.shape, get_sample_color(frame)) == ((234, 108, 3), ORANGE)


def test_concurrent_captures_succeed_and_leave_no_file(start_phone):
    phone = start_phone(raw_seconds=0.05)
    device = phone.connect()
    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(lambda _: get_sample_color(device.capture()), range(9))) == [ORANGE] * 9
    assert phone.files == {}


def test_slow_connection_switches_to_compressed_encoding(start_phone):
    phone = start_phone(Notepad((540, 1170)), bytes_per_second=3e6)
    device = phone.connect()
    assert [get_sample_color(device.capture()) for _ in range(5)] == [ORANGE] * 5
    screencap_commands = [line for line in phone.events("command") if line.startswith("screencap")]
    assert screencap_commands[0] == "screencap" != screencap_commands[-1]


def test_wireless_phone_without_gzip_uses_png(start_phone, monkeypatch):
    monkeypatch.setattr("controller.android.capture.screencap.is_wireless", lambda serial: True)
    phone = start_phone(terse=True)
    device = phone.connect()
    assert [get_sample_color(device.capture()) for _ in range(6)] == [ORANGE] * 6
    assert phone.events("capture")[-2:] == ["png", "png"]


@pytest.mark.parametrize("conditions", [{"cut_captures": 3}, {"drop_on": "screencap"}, {"black_frames": 2}], ids=str)
def test_capture_retries_after_truncation_disconnect_or_black_frame(start_phone, conditions):
    phone = start_phone(**conditions)
    device = phone.connect()
    assert get_sample_color(device.capture()) == get_sample_color(device.capture()) == ORANGE


def test_repeatedly_truncated_capture_raises_device_lost(start_phone):
    with pytest.raises(DeviceLost, match="truncated"):
        start_phone(cut_captures=99).connect().capture()


def test_capture_timeout_is_not_reported_as_secure_screen(start_phone):
    with pytest.raises(DeviceError, match="did not respond to `screencap`") as error:
        start_phone(hang_on="screencap").connect(timeout=1).capture()
    assert not isinstance(error.value, ScreenHidden)


@pytest.mark.parametrize(
    "conditions",
    [*({"secure_capture": mode} for mode in ("black", "bars", "empty", "error")), {"sdk": 24}, {"terse": True}],
    ids=str,
)
def test_secure_screen_raises_screen_hidden(start_phone, conditions):
    phone = start_phone(secure=True, **conditions)
    device = phone.connect()
    with pytest.raises(ScreenHidden, match="forbids screenshots"):
        device.capture()
    phone.conditions.secure = False
    assert get_sample_color(device.capture()) == ORANGE


def test_samsung_hexadecimal_flags_distinguish_secure_screen_from_black_screen(start_phone):
    phone = start_phone(secure=True, hexadecimal_flags=True)
    assert "fl=81812100" in open_connection(phone.serial, port=phone.port, timeout=20).run_query(
        "dumpsys window windows"
    )
    device = phone.connect(timeout=1)
    with pytest.raises(ScreenHidden, match="The foreground app forbids screenshots"):
        device.capture()
    phone.conditions.secure, phone.display.image = False, Image.new("RGB", phone.display.size)
    assert not device.capture().image.any()


@pytest.mark.parametrize(
    "conditions",
    [
        *({"secure_keyboard": report} for report in ("window_flag", "window_package", "keyboard_id", "input_type")),
        {"secure_keyboard": "window_flag", "hexadecimal_flags": True},
        {"secure_keyboard": "input_type", "sdk": 28, "secure_capture": "bars"},
        {"secure_keyboard": "none", "secure_capture": "empty"},
        {"secure_keyboard": "none", "terse": True},
    ],
    ids=str,
)
def test_secure_keyboard_error_names_setting(start_phone, conditions):
    phone = start_phone(**conditions)
    device = phone.connect(timeout=1)
    with pytest.raises(ScreenHidden, match="安全键盘 or 安全输入"):
        device.capture()
    phone.display.is_keyboard_shown = False
    assert get_sample_color(device.capture()) == ORANGE


@pytest.mark.parametrize("white_pixel", [(50, 2), (51, 117), None], ids=["status bar", "one pixel", "nothing"])
def test_dark_screen_is_not_secure(start_phone, white_pixel):
    display = Notepad()
    display.image = Image.new("RGB", display.size)
    if white_pixel:
        display.image.putpixel(white_pixel, (255, 255, 255))
    assert np.array_equal(start_phone(display).connect().capture().image, np.asarray(display.image))


@pytest.mark.parametrize("terse", [False, True])
def test_foldable_captures_active_display(start_phone, terse):
    phone = start_phone(foldable=True, terse=terse)
    device = phone.connect()
    for phone.conditions.folded in (False, True, False):
        assert get_sample_color(device.capture()) == ORANGE


def test_display_option_selects_display(start_phone):
    phone = start_phone(foldable=True, folded=True)
    assert get_sample_color(connect_device(phone.serial, port=phone.port, display=COVER_DISPLAY_ID).capture()) == ORANGE
    with pytest.raises(DeviceError, match=f"Use one of: {COVER_DISPLAY_ID}"):
        connect_device(phone.serial, port=phone.port, display="1; reboot")


@pytest.mark.parametrize("path", ["/a.png", "/a.raw"])
def test_warnings_before_image_data_are_skipped(start_phone, path):
    warning = b"[Warning] Multiple displays were found\nA display id should be specified.\nSee dumpsys\n"
    assert decode_screenshot(memoryview(warning + read_screencap_file(start_phone(), path)))[0, 0].tolist() == ORANGE


def test_png_with_crlf_translation_is_repaired(start_phone):
    png = read_screencap_file(start_phone(), "/a.png")
    assert np.array_equal(
        decode_screenshot(memoryview(png.replace(b"\n", b"\r\n"))), decode_screenshot(memoryview(png))
    )


def test_text_output_raises_screencap_error():
    with pytest.raises(ScreencapError, match="screencap: not found"):
        decode_screenshot(memoryview(b"/system/bin/sh: screencap: not found"))


def read_screencap_file(phone, path):
    open_connection(phone.serial, port=phone.port, timeout=20).run_query(f"screencap {path}")
    return phone.files[path]


@pytest.mark.parametrize(
    ("size", "conditions", "point", "expected_tap"),
    [
        ((108, 234), {"physical_size": (216, 468)}, (54, 117), "54 117"),
        ((108, 234), {"physical_size": (216, 468), "captures_physical_size": True}, (108, 234), "54 117"),
        ((234, 108), {}, (200, 50), "200 50"),
        ((234, 108), {"physical_size": (216, 468), "captures_physical_size": True}, (400, 100), "200 50"),
    ],
)
def test_tap_is_scaled_for_size_override_and_rotation(start_phone, size, conditions, point, expected_tap):
    phone = start_phone(Notepad(size), **conditions)
    perform_actions(phone, Tap(point=point))
    assert phone.events("tap") == [expected_tap]


def test_size_is_refreshed_when_image_shape_changes(start_phone):
    phone = start_phone()
    device = perform_actions(phone)
    phone.display = Notepad((300, 280))
    assert device.capture().space[:2] == (300, 280)


@pytest.mark.parametrize("conditions", [{}, {"sdk": 24}, {"sdk": 30}, {"terse": True}], ids=str)
def test_sleeping_phone_is_woken_before_capture_and_tap(start_phone, conditions):
    phone = start_phone(asleep=True, locked=True, **conditions)
    device = phone.connect()
    frame = device.capture()
    phone.conditions.asleep = phone.conditions.locked = True
    device.perform(Tap(point=(5, 6)), frame)
    assert (get_sample_color(frame), phone.events("tap"), phone.events("lost_tap")) == (ORANGE, ["5 6"], [])


def test_pin_lock_raises_screen_hidden_and_receives_no_tap(start_phone):
    phone = start_phone()
    device = phone.connect()
    frame = device.capture()
    phone.conditions.locked = phone.conditions.pin = True
    with ThreadPoolExecutor(1) as executor, pytest.raises(ScreenHidden, match="locked"):
        capture_future = executor.submit(device.capture)
        device.perform(Tap(point=(5, 6)), frame)
    assert isinstance(capture_future.exception(), ScreenHidden)
    assert phone.events("tap") == phone.events("lost_tap") == []
