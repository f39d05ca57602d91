"""The `mobile-agent doctor` command."""

import sys

import pytest
from click.testing import CliRunner

from controller.actions import Type
from controller.concurrency import wait_until
from mobile_agent.cli import root_command
from mobile_agent.virtual.phone_state import LATIN_KEYBOARD
from mobile_agent.virtual.scrcpy import PLACEHOLDER_SERVER_FILE
from mobile_agent.virtual.ui.handset import Handset
from tests.support import phones
from tests.support.fake_model_server import NO_IMAGES, FakeModelServer
from tests.support.ocr import get_ocr_directory

adb_server, start_phone = phones.adb_server, phones.start_phone


@pytest.fixture
def doctor(adb_server, monkeypatch):
    """A function that runs the command, and returns the exit code and the output line of each check by name."""
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(adb_server.port))

    def run_doctor(*arguments):
        result = CliRunner().invoke(root_command, ["doctor", *map(str, arguments)], catch_exceptions=False)
        lines = result.stdout.splitlines()
        return result.exit_code, {line[6:22].strip(): f"{line[:4].strip()} {line[22:]}" for line in lines}

    return run_doctor


def test_healthy_phone_passes_and_is_not_changed(doctor, start_phone):
    phone = start_phone(Handset((540, 1170)))
    initial_settings = dict(phone.settings)
    exit_code, results = doctor("--ocr-models", get_ocr_directory())
    assert exit_code == 0
    assert [check_name for check_name, line in results.items() if not line.startswith("ok")] == ["Model"]
    assert {event.kind for event in phone.log} == {"command", "capture", "dump"}
    assert (phone.settings, phone.files) == (initial_settings, {})


def test_demo_phone_is_checked_and_missing_weights_are_warning(doctor, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    exit_code, results = doctor("--device", "demo")
    assert (exit_code, results["Screenshot"][:12]) == (0, "ok 1080x2340")
    assert results["OCR"].startswith("warn") and "HF_ENDPOINT" in results["OCR"]


@pytest.mark.parametrize(
    ("conditions", "check_name", "status", "expected_fix"),
    [
        ({"input_refused": True}, "Input", "fail", "Security settings"),
        ({"adb_keyboard": False}, "Unicode typing", "warn", "adb install keyboardservice-debug.apk"),
        ({"ime_refused": True}, "Unicode typing", "warn", "禁止权限监控"),
        ({"secure": True}, "Screenshot", "fail", "forbids screenshots"),
        ({"asleep": True}, "Screenshot", "fail", "Unlock it"),
        ({"dump_fault": "killed"}, "UI tree", "fail", "Appium"),
    ],
)
def test_each_fault_is_reported_with_its_fix(doctor, start_phone, conditions, check_name, status, expected_fix):
    phone = start_phone(Handset((540, 1170)), **conditions)
    exit_code, results = doctor("--perception", "tree")
    assert results[check_name].startswith(status) and expected_fix in results[check_name]
    assert exit_code == (2 if status == "fail" else 0)
    assert phone.events("key") == []


def test_opencv_import_failure_is_reported_with_its_fix(doctor, start_phone, monkeypatch):
    start_phone()
    monkeypatch.setitem(sys.modules, "cv2", None)
    _, results = doctor()
    assert "libgl1" in results["Screenshot"] and "libgl1" in results["OCR"]


def test_remaining_checks_run_without_adb_or_phone(doctor):
    exit_code, results = doctor("--perception", "tree")
    assert (exit_code, list(results)) == (2, ["adb", "Phone", "OCR", "Model"])
    assert "--adb-path" in doctor("--perception", "tree", "--adb-path", "nowhere")[1]["adb"]


def test_restore_keyboard_option_works_without_undo_record(doctor, start_phone):
    phone = start_phone()
    phones.perform_actions(phone, Type(text="é"))
    phone.files.clear()
    assert "--restore-keyboard" in doctor("--perception", "tree")[1]["Keyboard"]
    assert phone.settings["default_input_method"] != LATIN_KEYBOARD
    doctor("--perception", "tree", "--restore-keyboard")
    assert phone.settings["default_input_method"] == LATIN_KEYBOARD


@pytest.mark.parametrize(
    ("key", "response", "check_name", "expected"),
    [
        ("right", "green (259, 792)", "Coordinates", "--coordinates 1000"),
        ("right", "I see nothing", "Vision", "--no-images"),
        ("right", NO_IMAGES, "Vision", "--no-images"),
        ("wrong", "green", "Model", "OPENAI_API_KEY"),
    ],
)
def test_api_key_vision_and_coordinates_are_checked(doctor, monkeypatch, key, response, check_name, expected):
    monkeypatch.setenv("OPENAI_API_KEY", f"sk-{key}-key")
    with FakeModelServer([response], caption=[response], key="sk-right-key") as model:
        _, results = doctor("--perception", "tree", "--model", "fake-model", "--base-url", model.openai_url)
    assert expected in results[check_name]
    assert "sk-" not in str(results)


@pytest.mark.parametrize(
    ("conditions", "expected_prefixes"),
    [
        ({"adb_keyboard": False}, ["ok frames come from scrcpy", "ok through the clipboard", "ok through", "ok 8"]),
        ({"scrcpy_fault": "refused"}, ["warn Frames come from screencap", "ok through ADB Keyboard", "warn", "warn"]),
    ],
)
def test_route_of_each_scrcpy_feature_is_reported(doctor, start_phone, conditions, expected_prefixes):
    phone = start_phone(Handset((216, 468)), **conditions)
    phone.display.clipboard = "copied by the owner"
    exit_code, results = doctor("--perception", "tree", "--capture", "auto", "--scrcpy-server", PLACEHOLDER_SERVER_FILE)
    lines = [results[name] for name in ("Video stream", "Unicode typing", "Pinch", "App labels")]
    assert [line[: len(prefix)] for line, prefix in zip(lines, expected_prefixes, strict=True)] == expected_prefixes
    assert (exit_code, phone.display.clipboard) == (0, "copied by the owner")
    assert wait_until(lambda: not phone.processes, 10)
