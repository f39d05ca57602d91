"""Typing, pinching and app labels through the virtual phone's scrcpy server."""

from contextlib import ExitStack, closing

import pytest

from controller.actions import OpenApp, Pinch, SelectAll, Type
from controller.android.input import clipboard
from controller.android.input.ime import ADB_KEYBOARD
from controller.concurrency import wait_until
from controller.errors import ActionFailed
from tests.support.notepad import Notepad

OWNER_TEXT = "copied by the owner"


class PasteField(Notepad):
    ignores_paste = False

    def press_key(self, code):
        if code != 279:
            super().press_key(code)
        elif not self.ignores_paste:
            self.text, self.is_text_selected = ("" if self.is_text_selected else self.text) + self.clipboard, False

    def pinch(self, center, scale):
        self.last_pinch = center, scale


@pytest.fixture
def connect_phone(start_phone, monkeypatch):
    """A factory that returns a phone, its device, and a function that performs an action."""
    monkeypatch.setattr(clipboard, "RESTORE_DELAY", 0)
    with ExitStack() as stack:

        def connect_device(display=None, **conditions):
            phone = start_phone(display or PasteField(), **conditions)
            phone.display.clipboard = OWNER_TEXT
            device = stack.enter_context(closing(phone.connect(capture="auto")))
            frame = device.capture()
            return phone, device, lambda action: device.perform(action, frame)

        yield connect_device


@pytest.mark.parametrize(("original_text", "has_stream"), [(OWNER_TEXT, True), ("", False)])
def test_unicode_is_typed_without_a_keyboard_app_and_clipboard_is_restored(connect_phone, original_text, has_stream):
    phone, device, perform = connect_phone(adb_keyboard=False, sdk=31)
    phone.display.clipboard, phone.display.text = original_text, "old"
    assert not has_stream or device.get_frame_stream().wait_until_active(20)
    perform(Type(text="你好 '$(x)'\n", replace=True))
    perform(Type(text="🙂é"))
    assert (phone.display.text, phone.display.clipboard) == ("你好 '$(x)'\n🙂é", original_text)
    assert sum("app_process" in line and "list_apps" not in line for line in phone.events("command")) == 1


@pytest.mark.parametrize(
    "conditions", [{"clipboard_refused": True}, {"scrcpy_fault": "refused"}, {"scrcpy_fault": "hang"}, {"sdk": 23}]
)
def test_adb_keyboard_is_the_fallback_and_the_old_clipboard_is_never_pasted(connect_phone, monkeypatch, conditions):
    monkeypatch.setattr("controller.android.scrcpy.control._RESPONSE_TIMEOUT", 0.2)
    phone, _, perform = connect_phone(**conditions)
    perform(Type(text="你好"))
    assert (phone.display.text, phone.display.clipboard) == ("你好", OWNER_TEXT)
    assert phone.settings["default_input_method"] == ADB_KEYBOARD


def test_retry_in_a_field_that_ignores_paste_uses_adb_keyboard(connect_phone):
    phone, _, perform = connect_phone()
    phone.display.ignores_paste = True
    perform(Type(text="你好"))
    perform(Type(text="你好", replace=True))
    assert phone.display.text == "你好"


@pytest.mark.parametrize(
    ("action", "conditions"),
    [
        (Type(text="pässword").mark_as_secret(), {}),
        (Type(text="password").mark_as_secret(), {"pinyin": True}),
        (Type(text="pässword"), {"secure_keyboard": "input_type"}),
    ],
)
def test_secret_or_password_never_goes_through_the_clipboard(connect_phone, action, conditions):
    phone, _, perform = connect_phone(pinyin=conditions.get("pinyin", False))
    phone.conditions.secure_keyboard = conditions.get("secure_keyboard")
    perform(action)
    assert phone.display.text == action.text and not phone.events("clipboard")


def test_select_all_works_before_android_13(connect_phone):
    phone, _, perform = connect_phone(sdk=29)
    perform(SelectAll())
    assert wait_until(lambda: phone.display.is_text_selected, 10)


@pytest.mark.parametrize(
    ("size", "action", "expected_center"),
    [
        ((300, 600), Pinch(scale=2), (150, 300)),
        ((600, 300), Pinch(point=(200, 80), scale=0.5), (200, 80)),
        ((300, 600), Pinch(point=(10, 5), scale=3), (10, 132)),
    ],
)
def test_pinch_moves_two_fingers_and_avoids_the_edges(connect_phone, monkeypatch, size, action, expected_center):
    monkeypatch.setattr("controller.android.input.pinch._MOVE_INTERVAL", 0)
    phone, device, perform = connect_phone(PasteField(size))
    assert device.get_frame_stream().wait_until_active(20)
    perform(action)
    assert wait_until(lambda: phone.events("pinch"), 10)
    with phone.lock:
        assert phone.display.last_pinch == (expected_center, pytest.approx(action.scale, rel=0.03))
    device.close()
    assert wait_until(lambda: not phone.processes, 10)


def test_pinch_without_a_server_names_an_alternative(connect_phone):
    with pytest.raises(ActionFailed, match=r"cannot pinch.*Aborted.*double_tap"):
        connect_phone(scrcpy_fault="refused")[2](Pinch(scale=2))


LABELS = {
    "cn.a.x1": "小鹿记账",
    "org.b.x2": "A label that is much longer than thirty characters",
    "org.c.x3": "Booking.com hotels 🏨",
    "org.d.x4": "WeChat",
    "org.e.x5": "Twin",
    "org.f.x6": "Twin",
}


def test_apps_are_found_by_their_labels(connect_phone):
    phone, device, perform = connect_phone(PasteField(packages=[*LABELS, "com.tencent.mm"]), app_labels=LABELS)
    assert device.find_app("WeChat").id == "com.tencent.mm" and device.find_app("com.android.launcher3") is None
    assert not any("app_process" in line for line in phone.events("command"))
    perform(OpenApp(app="小鹿记账"))
    assert phone.events("launch") == ["cn.a.x1"] and device.find_app("Twin") is None
    names = {app.id: app.names for app in device.apps()}
    assert [package for package, label in LABELS.items() if names[package] == (label,)] == [*LABELS][:3]
    assert sum("list_apps" in line for line in phone.events("command")) == 1
    phone.display.activities.append("org.g.x7/.Main")
    phone.conditions.app_labels = {"org.g.x7": "Just installed"}
    assert device.find_app("just installed").id == "org.g.x7"
