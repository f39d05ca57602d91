"""A run restores the phone's settings, including those that a killed run left changed."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from controller.actions import Type
from controller.android.input.ime import ADB_KEYBOARD
from controller.concurrency import wait_until
from mobile_agent.cli.diagnostics import run_diagnostics
from mobile_agent.records.events import Notice
from mobile_agent.settings import load_settings
from mobile_agent.virtual.phone_state import LATIN_KEYBOARD
from tests.support.fake_model_server import NO_RESPONSE, FakeModelServer
from tests.support.phones import perform_actions
from tests.support.runs import REPOSITORY_ROOT, run_task_on_phone, start_small_phone

RESTORED_SETTINGS = ("default_input_method", "enabled_input_methods", "user_rotation", "accelerometer_rotation")
OTHER_KEYBOARD = "org.acme.keys/.Ime"
TALKBACK = "com.google.android.marvin.talkback/.TalkBackService"


def read_state(phone):
    return {name: phone.settings[name] for name in RESTORED_SETTINGS}, dict(phone.files)


def get_notices(events):
    return [event.message for event in events if isinstance(event, Notice)]


def run_doctor(phone, monkeypatch, restore_keyboard=False):
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(phone.port))
    return {result.name: result for result in run_diagnostics(load_settings(perception="tree"), restore_keyboard)}


@contextmanager
def start_run(phone, directory, is_ready):
    """Start a subprocess run that types Chinese and waits for the model. Yield once `is_ready`, then SIGKILL it."""
    phone.display.launch_app("com.example.chat")
    with FakeModelServer([{"action": "type", "text": "你好"}, NO_RESPONSE]) as model:
        flags = ("--model", "m", "--base-url", model.openai_url, "--perception", "tree")
        with subprocess.Popen(
            [sys.executable, REPOSITORY_ROOT / "run.py", "--instruction", "Say hi", *flags],
            cwd=directory,
            env=os.environ | {"ANDROID_ADB_SERVER_PORT": str(phone.port)},
            stdin=subprocess.DEVNULL,
        ) as process:
            try:
                assert wait_until(lambda: is_ready(model) or process.poll() is not None, 120)
                assert process.poll() is None
                yield
            finally:
                process.kill()


def has_typed(model):
    return len(model.get_requests("decision")) == 2


@pytest.fixture(params=["run", "doctor"])
def phone_recovery(request, tmp_path, monkeypatch):
    """A function that recovers a phone's settings with a run or with doctor, and returns the notices."""

    def recover_settings(phone):
        if request.param == "doctor":
            return run_doctor(phone, monkeypatch)["Settings"].message
        events = []
        assert run_task_on_phone(phone, "Press home", tmp_path, subscribers=(events.append,)).ok
        return " ".join(get_notices(events))

    return recover_settings


def test_keyboard_is_restored_after_sigkill(tmp_path, phone_recovery):
    with start_small_phone() as phone:
        initial_state = read_state(phone)
        with start_run(phone, tmp_path, has_typed):
            pass
        assert phone.settings["default_input_method"] == ADB_KEYBOARD
        assert f"Restored the keyboard {LATIN_KEYBOARD}" in phone_recovery(phone)
        assert read_state(phone) == initial_state


def test_rotation_lock_is_restored_after_sigkill(tmp_path, phone_recovery):
    with start_small_phone(size=(1170, 540)) as phone:
        initial_state = read_state(phone)
        phone.conditions.hang_on = "settings put"
        with start_run(phone, tmp_path, lambda _: "settings put system user_rotation 0" in phone.events("command")):
            pass
        phone.conditions.hang_on = None
        assert phone.settings["user_rotation"] == "1"
        assert "Restored the rotation lock" in phone_recovery(phone)
        assert read_state(phone) == initial_state


def test_doctor_and_second_run_do_not_affect_active_run(tmp_path, monkeypatch):
    with start_small_phone() as phone, start_run(phone, tmp_path, has_typed):
        active_state, dump_count = read_state(phone), len(phone.events("dump"))
        result = run_doctor(phone, monkeypatch, restore_keyboard=True)["Phone"]
        assert result.status == "warn" and "A run is using it" in result.message
        assert run_task_on_phone(phone, "Press home", tmp_path).status == "setup_error"
        assert (read_state(phone), len(phone.events("dump"))) == (active_state, dump_count)
        assert phone.settings["default_input_method"] == ADB_KEYBOARD


@pytest.mark.parametrize(
    ("selected_ime", "enabled_imes"),
    [(OTHER_KEYBOARD, [LATIN_KEYBOARD, OTHER_KEYBOARD]), (ADB_KEYBOARD, [OTHER_KEYBOARD])],
    ids=["the user selected another", "the user removed the recorded one"],
)
def test_recovery_preserves_later_user_changes(phone_recovery, selected_ime, enabled_imes):
    with start_small_phone() as phone:
        phone.display.launch_app("com.example.chat")
        perform_actions(phone, Type(text="é"))
        phone.settings["default_input_method"] = selected_ime
        phone.settings["enabled_input_methods"] = ":".join([*enabled_imes, ADB_KEYBOARD])
        phone_recovery(phone)
        assert phone.settings["default_input_method"] == OTHER_KEYBOARD
        assert (phone.settings["enabled_input_methods"].split(":"), phone.files) == (enabled_imes, {})


def test_adb_keyboard_selected_by_user_stays_selected(phone_recovery):
    with start_small_phone() as phone:
        phone.settings["default_input_method"] = ADB_KEYBOARD
        phone.settings["enabled_input_methods"] += f":{ADB_KEYBOARD}"
        initial_state = read_state(phone)
        phone_recovery(phone)
        assert read_state(phone) == initial_state


@pytest.mark.parametrize(("perception", "expected_notice"), [("auto", "pixels only"), ("tree", "stop for a few")])
def test_screen_reader_is_suspended_only_with_perception_tree(tmp_path, perception, expected_notice):
    events = []
    with start_small_phone() as phone:
        phone.settings["enabled_accessibility_services"] = TALKBACK
        assert run_task_on_phone(
            phone, "Open Notes\nTap Shopping list", tmp_path, perception=perception, subscribers=(events.append,)
        ).ok
    assert bool(phone.events("accessibility_suspended")) == (perception == "tree")
    assert [notice for notice in get_notices(events) if "talkback" in notice and expected_notice in notice]


def test_doctor_does_not_suspend_screen_reader(monkeypatch):
    with start_small_phone() as phone:
        phone.settings["enabled_accessibility_services"] = TALKBACK
        result = run_doctor(phone, monkeypatch)["UI tree"]
    assert result.status == "warn" and "talkback" in result.message
    assert phone.events("dump") == []
