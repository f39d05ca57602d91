"""Typing with key events and with ADB Keyboard, and restoring the keyboard."""

import base64
import shutil
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from controller.actions import Tap, Type
from controller.android.input.ime import ADB_KEYBOARD
from controller.errors import ActionFailed, ActionUncertainError, DeviceLost, ScreenHidden
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.phone_state import LATIN_KEYBOARD
from tests.support.notepad import Notepad
from tests.support.phones import perform_actions

SPECIAL_SEQUENCES = [
    "%s",
    "%",
    "s",
    "'",
    '"',
    "\\",
    "$a",
    "$(id)",
    "`id`",
    " ",
    "  ",
    "#",
    "~",
    ";",
    "&",
    "|",
    ">",
    "*",
    "-d",
]
ASCII_TEXTS = st.lists(
    st.sampled_from(SPECIAL_SEQUENCES) | st.characters(min_codepoint=32, max_codepoint=126), min_size=1
).map("".join)
UNICODE_TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)
TEXTS = ASCII_TEXTS | UNICODE_TEXTS | st.tuples(ASCII_TEXTS, UNICODE_TEXTS).map("".join)


@pytest.fixture(scope="module")
def text_typer(adb_server):
    """A function that types into an empty field, and returns the field's text and the input commands."""
    with VirtualPhone(Notepad(), server=adb_server) as phone:
        device = phone.connect()
        frame = device.capture()

        def type_text(text):
            phone.display.text, initial_command_count = "", len(phone.events("command"))
            device.perform(Type(text=text), frame)
            device.close()
            assert phone.events("key") == []
            commands = phone.events("command")[initial_command_count:]
            return phone.display.text, [line for line in commands if line.startswith(("input", "am "))]

        yield type_text


@given(TEXTS)
@example("שלום!")
@example("999感冒灵")
@example("ö é ñ 👩‍👩‍👧")
@example("#general")
@example("~/shared/notes")
@example("a; input keyevent 3")
@example("a$a")
@example("100%s %%s  two  spaces ")
@example("line\nbreak\r\n\ttab \\n")
@example("'" * 20_000)
@example("😀" * 20_000)
def test_any_text_is_typed_exactly_without_key_presses(text_typer, text):
    assert text_typer(text)[0] == text


@pytest.mark.skipif(not shutil.which("sh"), reason="there is no POSIX shell")
@given(TEXTS)
def test_posix_shell_parses_commands_to_original_text(text_typer, tmp_path_factory, text):
    parsed_text = ""
    for command in text_typer(text)[1]:
        script = f'input() {{ printf "%s\\0" "$@"; }}; am() {{ input "$@"; }}; PATH=; {command}'
        process = subprocess.run(
            ["sh", "-c", script], capture_output=True, check=True, cwd=tmp_path_factory.getbasetemp()
        )
        *leading_arguments, argument, _ = process.stdout.decode().split("\0")
        assert leading_arguments in (["text"], ["broadcast", "-a", "ADB_INPUT_B64", "--es", "msg"])
        parsed_text += (
            argument.replace("%s", " ") if leading_arguments == ["text"] else base64.b64decode(argument).decode()
        )
    assert parsed_text == text


@pytest.mark.parametrize("text", ["it's $5 & #1  ok", "你好 world\n😀"])
def test_ordinary_text_takes_one_command_and_no_dump(start_phone, text):
    phone = start_phone()
    perform_actions(phone, Type(text=text))
    assert (phone.events("text"), phone.events("dump")) == ([text], [])


def test_ascii_text_does_not_switch_ime(start_phone):
    phone = start_phone()
    perform_actions(phone, Type(text="hello"))
    assert not [line for line in phone.events("command") if line.startswith("ime")]


def test_long_ascii_text_needs_no_adb_keyboard(start_phone):
    phone = start_phone(adb_keyboard=False)
    perform_actions(phone, Type(text="it's 5%s " * 300))
    assert phone.display.text == "it's 5%s " * 300


@pytest.mark.parametrize("text", ["hunter2 密码", "hunter2\nnext", "hunter2\ttab", "hunter2é"])
def test_untypable_text_is_rejected_without_partial_input_or_quotation(start_phone, text):
    phone = start_phone(adb_keyboard=False)
    phone.display.text = "existing"
    with pytest.raises(ActionFailed, match=r"Nothing was typed.*Install ADB Keyboard") as error:
        perform_actions(phone, Type(text=text, replace=True))
    assert "hunter2" not in str(error.value)
    assert (phone.display.text, phone.events("key")) == ("existing", [])


def test_nul_character_is_rejected(start_phone):
    with pytest.raises(ActionFailed, match="NUL"):
        perform_actions(start_phone(), Type(text="a\0b"))


@pytest.mark.parametrize(
    "conditions",
    [
        {"keyboard_bind_seconds": 0.2},
        {"keyboard_needs_tap": True},
        {"keyboard_needs_tap": True, "terse": True},
        {"keyboard_unregistered": 2},
        {"terse": True},
        {"sdk": 36},
    ],
    ids=str,
)
def test_text_after_ime_switch_is_typed_once(start_phone, conditions):
    phone = start_phone(**conditions)
    phone.display.text = "Hi "
    device = perform_actions(phone, Type(text="你好 it is"))
    initial_dumps = phone.events("dump")
    device.perform(Type(text="世界"), device.capture())
    assert (phone.display.text, phone.events("dump")) == ("Hi 你好 it is世界", initial_dumps)


def test_ime_that_types_nothing_is_reported(start_phone):
    with pytest.raises(ActionFailed, match=r"did not reach the field.*keyboardservice-debug\.apk.*Android 16"):
        perform_actions(start_phone(sdk=36, keyboard_deaf=True), Type(text="你好"))


def test_truncated_text_is_not_retyped(start_phone):
    phone = start_phone(sdk=36)
    phone.display.max_text_length = 3
    with pytest.raises(ActionFailed, match="only part"):
        perform_actions(phone, Type(text="一二三四五"))
    assert len(phone.events("text")) == 1


def test_disconnect_does_not_duplicate_text(start_phone):
    phone = start_phone(drop_on="am broadcast")
    with pytest.raises(ActionUncertainError):
        perform_actions(phone, Type(text="你好"))
    assert phone.display.text == "你好"


def test_close_restores_ime_settings_and_device_still_types(start_phone):
    phone = start_phone()
    device = perform_actions(phone, Type(text="é"))
    assert phone.settings["default_input_method"] == ADB_KEYBOARD
    device.close()
    assert phone.settings["default_input_method"] == phone.settings["enabled_input_methods"] == LATIN_KEYBOARD
    device.perform(Type(text="ü"), device.capture())
    assert phone.display.text == "éü"


def test_disconnect_before_ime_restore_names_doctor_command():
    with VirtualPhone(Notepad()) as phone:
        device = perform_actions(phone, Type(text="é"))
    with pytest.raises(DeviceLost, match="--restore-keyboard"):
        device.close()


def test_adb_keyboard_selected_by_user_stays_selected(start_phone):
    phone = start_phone()
    phone.settings |= {"default_input_method": ADB_KEYBOARD, "enabled_input_methods": ADB_KEYBOARD}
    perform_actions(phone, Type(text="é")).close()
    assert (phone.display.text, phone.settings["default_input_method"]) == ("é", ADB_KEYBOARD)


def test_secure_screen_restores_original_ime(start_phone):
    phone = start_phone()
    device = perform_actions(phone, Type(text="é"))
    phone.conditions.secure = True
    with pytest.raises(ScreenHidden):
        device.capture()
    assert phone.settings["default_input_method"] == LATIN_KEYBOARD


def test_denied_ime_switch_still_types_ascii_and_explains_other_text(start_phone):
    phone = start_phone(ime_refused=True)
    perform_actions(phone, Type(text="hello", replace=True))
    with pytest.raises(ActionFailed, match="禁止权限监控"):
        perform_actions(phone, Type(text="你好"))
    assert phone.display.text == "hello"


@pytest.mark.parametrize(
    "keyboard", ["com.sohu.inputmethod.sogou/.SogouIME", "com.xiaomi.type/com.mi.ime.MiInputMethodService"]
)
def test_letters_bypass_pinyin_ime(start_phone, keyboard):
    phone = start_phone(pinyin=True, pinyin_keyboard=keyboard)
    perform_actions(phone, Type(text="nihao"))
    assert phone.display.text == "nihao"


def test_letters_rewritten_by_pinyin_ime_are_reported(start_phone):
    with pytest.raises(ActionFailed, match="Pinyin"):
        perform_actions(start_phone(pinyin=True, adb_keyboard=False), Type(text="nihao"))


@pytest.mark.parametrize("text", ["new", ""])
@pytest.mark.parametrize(
    "conditions",
    [{}, {"adb_keyboard": False}, *({"adb_keyboard": False, "sdk": 28, "dump_fault": f} for f in (None, "busy"))],
    ids=str,
)
def test_replace_clears_field(start_phone, conditions, text):
    phone = start_phone(**conditions)
    phone.display.text = "wrong password"
    perform_actions(phone, Type(text=text, replace=True))
    assert phone.display.text == text


def test_field_that_cannot_be_cleared_is_reported(start_phone):
    phone = start_phone(adb_keyboard=False, sdk=28)
    phone.display.text, phone.display.press_key = "stuck", lambda code: None
    with pytest.raises(ActionFailed, match="does not hold"):
        perform_actions(phone, Type(text="new", replace=True))


@pytest.mark.parametrize(("sdk", "cursor", "expected_keys"), [(34, 5, ["113+123"]), (28, 5, ["123"]), (34, 0, [])])
def test_cursor_moves_to_end_only_after_tap_inside_text(start_phone, sdk, cursor, expected_keys):
    phone = start_phone(sdk=sdk, cursor=cursor)
    perform_actions(phone, Tap(point=(50, 30)), Type(text="a"), Type(text="b"))
    assert phone.events("key") == expected_keys
