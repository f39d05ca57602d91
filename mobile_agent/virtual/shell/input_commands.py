"""Emulates `input`, `ime`, and the broadcast receiver of ADB Keyboard."""

import base64
import math
import re
import time

from controller.android.input.ime import ADB_KEYBOARD
from controller.android.input.keycodes import KEYCODES
from controller.space import Point
from mobile_agent.virtual.phone_state import LATIN_KEYBOARD, PhoneState
from mobile_agent.virtual.shell.program_io import CommandResult, get_option_value, make_error, make_output

SECURE_SETTINGS_ERROR = make_error(
    "java.lang.SecurityException: uid 2000 does not have android.permission.WRITE_SECURE_SETTINGS.", exit_code=255
)
_INJECT_EVENTS_ERROR = make_error(
    "java.lang.SecurityException: Injecting input events requires the caller (or the source of the instrumentation, "
    "if any) to have the INJECT_EVENTS permission.",
    exit_code=255,
)
_NON_ASCII_TEXT_ERROR = make_error(
    "Exception occurred while executing 'text':",
    "java.lang.NullPointerException: Attempt to get length of null array",
    exit_code=255,
)


def run_input(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    conditions = state.conditions
    if arguments[0] in ("touchscreen", "keyboard", "mouse"):
        arguments = arguments[1:]
    subcommand, *operands = arguments[2:] if arguments[0] == "-d" else arguments
    time.sleep(conditions.input_seconds)
    if conditions.input_refused:
        return _INJECT_EVENTS_ERROR
    if subcommand == "tap":
        x, y = (round(float(operand)) for operand in operands[:2])
        inject_tap(state, x, y)
    elif subcommand in ("swipe", "draganddrop"):
        x, y, end_x, end_y, duration_ms = (round(float(operand)) for operand in [*operands, "300"][:5])
        time.sleep(duration_ms / 1000 if conditions.gestures_block else 0)
        if subcommand == "swipe":
            _inject_swipe(state, (x, y), (end_x, end_y), duration_ms)
        else:
            _inject_drag(state, [(x, y), (end_x, end_y)])
    elif subcommand == "motionevent" and conditions.sdk >= 29:
        point = round(float(operands[1])), round(float(operands[2]))
        state.touch_path = [point] if operands[0] == "DOWN" else [*state.touch_path, point]
        if operands[0] == "UP":
            _inject_drag(state, state.touch_path)
    elif subcommand == "keyevent":
        for code in (_parse_keycode(operand) for operand in operands if not operand.startswith("--")):
            inject_key(state, code)
    elif subcommand == "keycombination" and conditions.sdk >= 33:
        codes = [_parse_keycode(operand) for operand in (operands[2:] if operands[0] == "-t" else operands)]
        inject_key_combination(state, codes)
    elif subcommand == "text":
        return _inject_text(state, operands[0].replace("%s", " "))
    else:
        return make_error(f"Error: Unknown command: {subcommand}")
    return CommandResult()


def _parse_keycode(argument: str) -> int:
    """Return the keycode for a number or a key name, or 0 if the name is unknown."""
    return int(argument) if argument.isdecimal() else KEYCODES.get(argument.lower().removeprefix("keycode_"), 0)


def inject_tap(state: PhoneState, x: int, y: int) -> None:
    with state.lock:
        is_lost = not state.is_interactive or state.sample_fault("tap", state.conditions.lost_tap_rate)
        state.record_event("lost_tap" if is_lost else "tap", f"{x} {y}")
        if not is_lost:
            if state.keyboard_bind_time == math.inf:
                state.keyboard_bind_time = 0
            state.display.tap(x, y)


def _inject_swipe(state: PhoneState, start: Point, end: Point, duration_ms: int) -> None:
    with state.lock:
        state.record_event("swipe", " ".join(map(str, (*start, *end, duration_ms))))
        if state.is_interactive:
            state.display.swipe(start, end, duration_ms / 1000)


def _inject_drag(state: PhoneState, path: list[Point]) -> None:
    with state.lock:
        state.record_event("drag", " ".join(map(str, (*path[0], *path[-1]))))
        if state.is_interactive:
            state.display.drag(path)


def inject_key_combination(state: PhoneState, codes: list[int]) -> None:
    with state.lock:
        state.record_event("key", "+".join(map(str, codes)))
        if state.is_interactive:
            state.display.press_key_combination(codes)


def inject_key(state: PhoneState, code: int) -> None:
    if not code:
        return
    conditions = state.conditions
    with state.lock:
        state.record_event("key", str(code))
        if code in (KEYCODES["wakeup"], KEYCODES["sleep"], KEYCODES["power"]):
            conditions.asleep = not conditions.asleep if code == KEYCODES["power"] else code == KEYCODES["sleep"]
        elif state.is_interactive:
            state.display.press_key(code)


def _clear_text(state: PhoneState) -> None:
    state.record_event("clear")
    state.display.clear_text()


def _inject_text(state: PhoneState, text: str) -> CommandResult:
    if not text.isascii():
        return _NON_ASCII_TEXT_ERROR
    if state.conditions.text_input_limit is not None and not state.consume_fault("text_input_limit"):
        return make_error("Exception occurred while executing 'text':", exit_code=255)
    if state.settings["default_input_method"] == state.conditions.pinyin_keyboard:
        text = re.sub("[a-z]+", lambda match: "啊" * math.ceil(len(match[0]) / 3), text)
    # A newline is injected as the Enter key, which sends the message in many chat apps.
    for segment in re.findall(r"\n|[^\n]+", text):
        if segment == "\n":
            inject_key(state, KEYCODES["enter"])
        else:
            _commit_text(state, segment)
    return CommandResult()


def _commit_text(state: PhoneState, text: str) -> None:
    with state.lock:
        if state.is_interactive:
            text = _apply_typing_faults(state, text)
            state.record_event("text", text)
            state.display.type_text(text)


def _apply_typing_faults(state: PhoneState, text: str) -> str:
    conditions = state.conditions
    if conditions.max_typing_faults == 0:
        return text
    characters = [c for c in text if not state.sample_fault("drop_character", conditions.dropped_character_rate)]
    for index in range(len(characters) - 1):
        if state.sample_fault("swap_character", conditions.swapped_character_rate):
            characters[index], characters[index + 1] = characters[index + 1], characters[index]
    if (corrupted_text := "".join(characters)) != text:
        state.record_event("typing_fault", corrupted_text)
        if conditions.max_typing_faults:
            conditions.max_typing_faults -= 1
    return corrupted_text


def handle_broadcast(state: PhoneState, arguments: list[str]) -> CommandResult:
    """Deliver `am broadcast` to ADB Keyboard. As on Android, the output does not show whether text was entered."""
    action, message = get_option_value(arguments, "-a"), get_option_value(arguments, "msg") or ""
    time.sleep(state.conditions.input_seconds)
    if state.is_adb_keyboard_bound and state.is_interactive and not state.conditions.keyboard_deaf:
        if action == "ADB_INPUT_B64":
            _commit_text(state, base64.b64decode(message).decode(errors="replace"))
        elif action == "ADB_INPUT_TEXT" and " " not in message:
            _commit_text(state, message)
        elif action == "ADB_CLEAR_TEXT":
            with state.lock:
                _clear_text(state)
        elif action == "ADB_INPUT_CODE":
            inject_key(state, int(get_option_value(arguments, "code") or 0))
        elif action == "ADB_EDITOR_CODE":
            inject_key(state, KEYCODES["enter"])
    return make_output(
        f"Broadcasting: Intent {{ act={action} flg=0x400000 (has extras) }}", "Broadcast completed: result=0"
    )


def run_ime(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    conditions, settings = state.conditions, state.settings
    if conditions.ime_refused:
        return SECURE_SETTINGS_ERROR
    pinyin_ids = [conditions.pinyin_keyboard] * conditions.pinyin
    installed_ids = [LATIN_KEYBOARD, *pinyin_ids, *[ADB_KEYBOARD] * conditions.adb_keyboard]
    enabled_ids = settings["enabled_input_methods"].split(":")
    subcommand, ime_id = arguments[0], arguments[-1]
    if subcommand == "list":
        registered_ids = [i for i in installed_ids if i != ADB_KEYBOARD or not conditions.keyboard_unregistered]
        return make_output(*(registered_ids if "-a" in arguments else enabled_ids))
    if subcommand == "enable" and ime_id in installed_ids and not state.consume_fault("keyboard_unregistered"):
        settings["enabled_input_methods"] = ":".join(dict.fromkeys([*enabled_ids, ime_id]))
        return make_output(f"Input method {ime_id}: now enabled for user #0")
    if subcommand == "disable":
        settings["enabled_input_methods"] = ":".join(enabled_id for enabled_id in enabled_ids if enabled_id != ime_id)
        return make_output(f"Input method {ime_id}: now disabled for user #0")
    if subcommand == "set" and ime_id in enabled_ids:
        if settings["default_input_method"] != ime_id:
            delay = math.inf if conditions.keyboard_needs_tap else conditions.keyboard_bind_seconds
            state.keyboard_bind_time = time.monotonic() + delay
        history = [f"{ime_id};-1", *settings["input_methods_subtype_history"].split(":")]
        settings["input_methods_subtype_history"] = ":".join(dict.fromkeys(history))
        settings["default_input_method"] = ime_id
        return make_output(f"Input method {ime_id} selected for user #0")
    requested_state = "enabled" if subcommand == "enable" else "selected"
    return make_error(f"Unknown input method {ime_id} cannot be {requested_state} for user #0", exit_code=255)
