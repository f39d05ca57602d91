"""Tests of the virtual phone through the real adb executable."""

import io
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from controller.actions import Tap
from controller.android.adb.client import find_adb
from controller.concurrency import wait_until
from mobile_agent.virtual.phone import TIMING_MODEL, VirtualPhone
from tests.support import phones
from tests.support.notepad import Notepad

adb_server, start_phone = phones.adb_server, phones.start_phone


def run_adb(phone, *arguments):
    command = [find_adb(), "-P", str(phone.port), "-s", phone.serial, *map(str, arguments)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(
    ("command_line", "expected_output"),
    [
        ("""echo 'a  $b' "c\\"$HOME" d\\ e $none f#g # comment""", 'a  $b c"/data d e f#g\n'),
        ("echo ~/x a~ '~'", "/data/x a~ ~\n"),
        ("echo $(echo a   b)`echo c`", "a bc\n"),
        ("false && echo no || echo yes; echo $?", "yes\n0\n"),
        ("echo a > /f; echo b >> /f; cat /f | grep -v a; rm /f; cat /f 2>/dev/null", "b\n"),
        ("sh -c 'nothing 2>&1'; echo X4EXIT:$?", "/system/bin/sh: nothing: inaccessible or not found\nX4EXIT:127\n"),
    ],
)
def test_shell_handles_quoting_expansion_and_command_lists(start_phone, command_line, expected_output):
    assert run_adb(start_phone(), "shell", command_line).stdout.decode() == expected_output


def test_shell_runs_nothing_on_the_host(start_phone, tmp_path):
    phone = start_phone()
    result = run_adb(phone, "shell", f"echo x > {tmp_path}/a; touch {tmp_path}/b")
    assert (result.returncode, list(tmp_path.iterdir())) == (127, [])
    assert b"syntax error" in run_adb(phone, "shell", "echo 'open").stderr
    assert run_adb(phone, "shell", "input tap x").returncode == 1


def test_unescaped_input_text_is_corrupted_as_on_android(start_phone):
    phone = start_phone()
    for text in ("a$a", "#general", "b%sc dropped", "d; input keyevent 3"):
        run_adb(phone, "shell", f"input text {text}")
    assert (phone.display.text, phone.events("key")) == ("ab cd", ["3"])
    assert b"NullPointerException" in run_adb(phone, "shell", "input text é").stderr
    assert b"result=0" in run_adb(phone, "shell", "am broadcast -a ADB_INPUT_B64 --es msg bG9zdA==").stdout
    assert phone.display.text == "ab cd"


def test_push_and_pull_round_trip_a_file(start_phone, tmp_path):
    phone = start_phone()
    (tmp_path / "source").write_bytes(bytes(range(256)) * 1000)
    run_adb(phone, "push", tmp_path / "source", "/sdcard/file")
    run_adb(phone, "pull", "/sdcard/file", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "source").read_bytes()
    assert run_adb(phone, "pull", "/sdcard/none", tmp_path).returncode == 1


def test_foldable_screencap_warns_and_defaults_to_the_inactive_display(start_phone):
    output = run_adb(start_phone(foldable=True), "exec-out", "screencap -p").stdout
    warning, signature, png_data = output.partition(b"\x89PNG")
    assert warning.startswith(b"[Warning] Multiple displays")
    assert Image.open(io.BytesIO(signature + png_data)).getbbox() is None


def test_monkey_enables_auto_rotate(start_phone):
    phone = start_phone()
    run_adb(phone, "shell", "monkey -p com.example.chat -c android.intent.category.LAUNCHER 1")
    assert (phone.events("launch"), phone.settings["accelerometer_rotation"]) == (["com.example.chat"], "1")


def test_capture_samples_the_screen_at_its_start(start_phone):
    phone = start_phone(raw_seconds=0.3)
    device = phone.connect()
    with ThreadPoolExecutor(1) as pool:
        start_time, capture_future = time.monotonic(), pool.submit(device.capture)
        assert wait_until(lambda: phone.events("capture"), 30)
        with phone.lock:
            phone.display.image = Image.new("RGB", phone.display.size, "white")
        assert capture_future.result().image[0, 0].tolist() == [40, 120, 200]
    assert time.monotonic() - start_time >= 0.3


def test_queue_captures_serializes_captures_and_png_includes_the_raw_delay(start_phone):
    phone = start_phone(raw_seconds=0.2, queue_captures=True)
    command_lines = ["screencap", "screencap -p", "screencap | gzip"]
    with ThreadPoolExecutor(3) as pool:
        start_time = time.monotonic()
        list(pool.map(lambda command_line: run_adb(phone, "exec-out", command_line), command_lines))
    assert time.monotonic() - start_time >= 0.6


def test_lost_taps_are_determined_by_the_seed(start_phone):
    lost_taps_by_run = []
    for seed in (1, 1, 2):
        phone = start_phone(lost_tap_rate=0.5, seed=seed)
        phones.perform_actions(phone, *(Tap(point=(x, 0)) for x in range(12)))
        lost_taps_by_run.append(phone.events("lost_tap"))
    assert lost_taps_by_run[0] == lost_taps_by_run[1] != lost_taps_by_run[2]


def test_timing_model_is_copied_for_each_phone():
    VirtualPhone(Notepad(), TIMING_MODEL).conditions.locked = True
    assert not TIMING_MODEL.locked


def test_exit_stops_the_server_and_all_threads():
    initial_threads = set(threading.enumerate())
    with VirtualPhone(Notepad()) as phone:
        phone.connect().capture()
    assert not is_listening(phone.port)
    assert wait_until(lambda: set(threading.enumerate()) <= initial_threads, 30)


def test_server_terminates_when_its_parent_process_is_killed():
    script = "from mobile_agent.virtual.adb.server import *\nwith AdbServer() as s: print(s.port, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        port = int(process.stdout.readline())
        assert is_listening(port)
        process.kill()
    assert wait_until(lambda: not is_listening(port), 30)
