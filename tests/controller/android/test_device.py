"""Gestures, keys, device state and UI trees of `AndroidDevice`."""

import pytest

from controller.actions import (
    Copy,
    DoubleTap,
    Drag,
    HideKeyboard,
    LongPress,
    Paste,
    Press,
    Scroll,
    SelectAll,
    Swipe,
    Tap,
    Target,
    Wait,
)
from controller.errors import ActionFailed
from tests.support.notepad import Notepad
from tests.support.phones import perform_actions


@pytest.mark.parametrize(
    ("action", "expected_commands"),
    [
        (Tap(point=(10, 20)), ["input tap 10 20"]),
        (DoubleTap(point=(10, 20)), ["input tap 10 20"] * 2),
        (LongPress(point=(10, 20), seconds=2), ["input swipe 10 20 10 20 2000"]),
        (Swipe(point=(10, 20), to=Target(point=(90, 20))), ["input swipe 10 20 90 20 400"]),
        (SelectAll(), ["input keycombination 113 29"]),
        (Copy(), ["input keyevent 278"]),
        (Paste(), ["input keyevent 279"]),
    ],
    ids=str,
)
def test_gesture_sends_input_command(start_phone, action, expected_commands):
    phone = start_phone()
    perform_actions(phone, action)
    assert [line for line in phone.events("command") if line.startswith("input")][1:] == expected_commands


def test_drag_holds_passes_the_destination_and_returns_to_it(start_phone):
    phone = start_phone()
    perform_actions(phone, Drag(point=(50, 20), to=Target(point=(50, 200))))
    path = phone.display.drag_path
    assert (path[0], path[-2], path[-1]) == ((50, 20), (50, 200), (50, 200)) and path[-3][1] > 200
    assert path[-4] == (50, 200)  # the overshoot may be outside the list
    assert phone.events("command")[-1].startswith("input motionevent DOWN 50 20; sleep 0.7; input motionevent MOVE")


def test_old_android_drags_with_draganddrop_and_cannot_select_all(start_phone):
    phone = start_phone(sdk=28)
    perform_actions(phone, Drag(point=(10, 20), to=Target(point=(90, 200))))
    assert "input draganddrop 10 20 90 200 1500" in phone.events("command")
    with pytest.raises(ActionFailed, match="Long-press the text"):
        perform_actions(phone, SelectAll())


@pytest.mark.parametrize(
    ("has_focus", "has_hardware_keyboard", "expected_keys"),
    [(True, False, ["4"]), (False, False, []), (True, True, [])],
)
def test_hide_keyboard_presses_back_only_while_a_keyboard_is_visible(
    start_phone, has_focus, has_hardware_keyboard, expected_keys
):
    phone = start_phone(hardware_keyboard=has_hardware_keyboard)
    phone.display.is_keyboard_shown = has_focus
    perform_actions(phone, HideKeyboard())
    assert phone.events("key") == expected_keys


@pytest.mark.parametrize(
    ("key", "code"),
    [("back", 4), ("HOME", 3), ("enter", 66), ("recent", 187), ("KEYCODE_VOLUME_UP", 24), ("paste", 279), (85, 85)],
)
def test_key_is_resolved_by_name_or_code(start_phone, key, code):
    phone = start_phone()
    perform_actions(phone, Press(key=key))
    assert phone.events("key") == [str(code)]


@pytest.mark.parametrize("action", [Press(key="launch_rocket"), Tap(point=(500, 5)), Tap(element=3), Wait()], ids=str)
def test_invalid_action_fails_without_input(start_phone, action):
    phone = start_phone()
    with pytest.raises(ActionFailed):
        perform_actions(phone, action)
    assert phone.events("key") == phone.events("tap") == []


@pytest.mark.parametrize(
    ("direction", "expected_signs"), [("down", (0, -1)), ("up", (0, 1)), ("right", (-1, 0)), ("left", (1, 0))]
)
@pytest.mark.parametrize("point", [None, (60, 150), (1, 1), (107, 233)])
def test_scroll_is_slow_shorter_than_half_a_screen_and_starts_inside_edge_margin(
    start_phone, direction, expected_signs, point
):
    phone = start_phone()
    perform_actions(phone, Scroll(direction=direction, point=point))
    x, y, end_x, end_y, milliseconds = map(int, phone.events("swipe")[0].split())
    assert ((end_x > x) - (end_x < x), (end_y > y) - (end_y < y)) == expected_signs
    assert 0.1 < (x / 108 if expected_signs[0] else y / 234) < 0.9
    assert abs(end_x - x) < 108 / 2 and abs(end_y - y) < 234 / 2
    assert abs(end_x - x + end_y - y) / milliseconds * 1000 < 234 * 0.65
    assert point != (60, 150) or (x, y) == point


@pytest.mark.parametrize(
    "conditions", [{}, {"sdk": 24}, {"sdk": 28}, {"terse": True}, {"foldable": True}, {"invalid_utf8": True}], ids=str
)
def test_state_reports_app_and_keyboard_in_one_round_trip(start_phone, conditions):
    phone = start_phone(**conditions)
    device = phone.connect()
    assert device.state().keyboard is True
    phone.display.is_keyboard_shown = False
    phone.display.launch_app("com.example.notes")
    initial_event_count = len(phone.log)
    state = device.state()
    assert (state.app, state.keyboard, state.runs_commands) == ("com.example.notes", False, False)
    assert len(phone.log) - initial_event_count == 2


@pytest.mark.parametrize("sdk", [30, 34])
@pytest.mark.parametrize(
    ("connection", "is_open"),
    [
        ("dzl@95f8b53 finished=false mParentInputMethodManager.isActive()=true", True),
        ("WV.QT@cfb94c7 mDeactivateRequested=false", True),
        ("com.android.internal.widget.EditableInputConnection@9c97c14 finished=false", True),
        ("null finished=true", False),
        ("WV.QT@cfb94c7 mDeactivateRequested=true", False),
    ],
)
def test_focused_field_is_detected_by_input_connection_without_visible_keyboard(start_phone, sdk, connection, is_open):
    phone = start_phone(sdk=sdk, hardware_keyboard=True, input_connection=connection)
    device = phone.connect()
    assert device.state().keyboard is is_open
    phone.display.is_keyboard_shown = False
    assert device.state().keyboard is False


def test_terminal_app_reports_runs_commands(start_phone):
    display = Notepad()
    display.launch_app("com.termux")
    assert start_phone(display).connect().state().runs_commands


@pytest.mark.parametrize("conditions", [{}, {"terse": True}, {"null_roots": 1}], ids=str)
def test_tree_is_hierarchy_element_and_leaves_no_file(start_phone, conditions):
    phone = start_phone(**conditions)
    phone.display.text = "你好"
    tree = phone.connect().tree()
    assert tree.startswith("<hierarchy") and tree.endswith("</hierarchy>") and "你好" in tree
    assert phone.files == {}


@pytest.mark.parametrize("terse", [False, True])
@pytest.mark.parametrize("fault", ["busy", "null_root", "killed", "empty"])
def test_failed_dump_returns_none_instead_of_stale_tree(start_phone, fault, terse):
    phone = start_phone(terse=terse)
    device = phone.connect()
    assert device.tree()
    phone.conditions.dump_fault = fault
    assert device.tree() is None


@pytest.mark.parametrize("conditions", [{"hang_on": "uiautomator"}, {"drop_on": "uiautomator"}], ids=str)
def test_dump_timeout_or_disconnect_returns_none(start_phone, conditions):
    assert start_phone(**conditions).connect(timeout=1).tree() is None
