"""Emulates `dumpsys`: the fields that tools parse, in the format of each Android version."""

from collections.abc import Callable

from controller.android.input.ime import ADB_KEYBOARD
from mobile_agent.virtual.display import ManagedDisplay
from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.shell.program_io import CommandResult, make_error, make_output
from mobile_agent.virtual.shell.screen_commands import COVER_DISPLAY_ID, MAIN_DISPLAY_ID, get_active_display_id

_SECURE_KEYBOARD = "com.miui.securityinputmethod/.latin.LatinIME"


def run_dumpsys(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    if arguments[0] not in _SERVICES:
        return make_error(f"Can't find service: {arguments[0]}", exit_code=0)
    with state.lock:
        result = make_output(*_SERVICES[arguments[0]](state, "".join(arguments[1:][-1:])))
    return CommandResult(b"  mTitle=\xae\xff\n" + result.stdout) if state.conditions.invalid_utf8 else result


def _format_bool(value: bool) -> str:
    return str(value).lower()


def _format_activity_record(state: PhoneState) -> str:
    return f"ActivityRecord{{d72327 u0 {state.display.foreground_activity} t409}}"


def _format_window_flags(state: PhoneState, is_secure: bool) -> str:
    if state.conditions.hexadecimal_flags:
        return f"{0x81810100 | 0x2000 * is_secure:x}"
    if state.conditions.sdk < 28:
        return f"#{0x1000100 | 0x2000 * is_secure:x}"
    return f"LAYOUT_IN_SCREEN {'SECURE ' * is_secure}HARDWARE_ACCELERATED"


def _format_keyboard_window(state: PhoneState) -> list[str]:
    secure_indicator = state.conditions.secure_keyboard
    ime_id = _SECURE_KEYBOARD if secure_indicator == "window_package" else state.settings["default_input_method"]
    return [
        "  Window #2 Window{8d2f1b u0 InputMethod}:",
        f"    mOwnerUid=10131 showForAllUsers=false package={ime_id.partition('/')[0]} appop=NONE",
        f"    fl={_format_window_flags(state, secure_indicator == 'window_flag')}",
        f"    isOnScreen={_format_bool(state.display.is_keyboard_shown and not state.conditions.hardware_keyboard)}",
    ]


def _dump_window(state: PhoneState, section: str) -> list[str]:
    conditions, sdk = state.conditions, state.conditions.sdk
    package, _, activity = state.display.foreground_activity.partition("/")
    window = f"Window{{2785a60 u0 {package}/{package * activity.startswith('.')}{activity}}}"
    activity_record = _format_activity_record(state)
    focused_app = activity_record if sdk >= 29 else f"AppWindowToken{{5e1 token=Token{{77b {activity_record}}}}}"
    focus_lines = [
        f"  mCurrentFocus={window if state.is_interactive else 'Window{91c2f0 u0 NotificationShade}'}",
        f"  mFocusedApp={focused_app}",
    ]
    window_lines = [
        "  Window #0 Window{3c1 u0 com.example.bank/.Stopped}:",
        f"    fl={_format_window_flags(state, is_secure=True)}",
        "    isOnScreen=false",
        f"  Window #1 {window}:",
        f"    fl={_format_window_flags(state, state.is_secure)}",
        "    isOnScreen=true",
        *_format_keyboard_window(state),
    ]
    inactive_display_lines = ["  Display: mDisplayId=1", "  mCurrentFocus=null", "  mFocusedApp=null"]
    keyguard_field = "KeyguardStateMonitor\n      mIsShowing" if sdk >= 26 else "mShowingLockscreen"
    sections = {
        "policy": [
            f"    mScreenOnFully={_format_bool(not conditions.asleep)}",
            f"    {keyguard_field}={_format_bool(conditions.locked)}",
        ],
        "displays": [
            *inactive_display_lines * conditions.foldable,
            "  Display: mDisplayId=0",
            *focus_lines * (sdk >= 29),
        ],
        "windows": [*window_lines * (not conditions.terse), *focus_lines * (sdk < 29)],
    }
    if section == "policy" and conditions.terse:
        return []
    return sections.get(section, []) if section else [line for lines in sections.values() for line in lines]


def _dump_activity(state: PhoneState, section: str) -> list[str]:
    prefix = "topResumedActivity=" if state.conditions.sdk >= 31 else "mResumedActivity: "
    return [f"    {prefix}{_format_activity_record(state)}"]


def _dump_input_method(state: PhoneState, section: str) -> list[str]:
    conditions = state.conditions
    ime_id, has_focus = state.settings["default_input_method"], state.display.is_keyboard_shown
    is_shown = has_focus and not conditions.hardware_keyboard
    summary_lines = [
        f"  mCurMethodId={ime_id}",
        f"  mShowRequested={_format_bool(is_shown)} mInputShown={_format_bool(is_shown)}",
    ]
    if conditions.terse:
        return summary_lines
    is_started = has_focus and (ime_id != ADB_KEYBOARD or state.is_adb_keyboard_bound)
    input_type = 0x81 if conditions.secure_keyboard == "input_type" else 0x1
    if conditions.sdk >= 33:
        connection_field, connection_class = "mServedInputConnection", "RemoteInputConnectionImpl"
        editor_field = "mCurrentEditorInfo"
    else:
        connection_field, connection_class = "mServedInputConnectionWrapper", "ControlledInputConnectionWrapper"
        editor_field = "mCurrentTextBoxAttribute"
    connection = f"{connection_class}{{connection={conditions.input_connection}}}" if has_focus else "null"
    return [
        *summary_lines,
        f"  mCurId={_SECURE_KEYBOARD if is_shown and conditions.secure_keyboard == 'keyboard_id' else ime_id}",
        "  mStartInputHistory:",
        "    inputType=0x81 imeOptions=0x6",
        f"  {editor_field}:",
        f"    inputType={input_type * has_focus:#x} imeOptions=0x6",
        f"  {connection_field}={connection}",
        "  mServedInputConnectionHandler=Handler (android.os.Handler) {5c1d0e}",
        f"  mCursorSelStart={conditions.cursor} mCursorSelEnd={conditions.cursor}",
        f"Input method service state for {ime_id.replace('/', '')}@6f1a2c:",
        f"  mInputStarted={_format_bool(is_started)} mInputViewStarted={_format_bool(is_started)}",
        f"  mIsInputViewShown={_format_bool(is_shown)}",
    ]


def _dump_power(state: PhoneState, section: str) -> list[str]:
    field_name = "getWakefulnessLocked()" if state.conditions.sdk == 30 else "mWakefulness"
    return [f"  {field_name}={'Dozing' if state.conditions.asleep else 'Awake'}"]


def _list_display_ids(state: PhoneState) -> list[str]:
    return [COVER_DISPLAY_ID, MAIN_DISPLAY_ID] if state.conditions.foldable else [MAIN_DISPLAY_ID]


def _dump_display(state: PhoneState, section: str) -> list[str]:
    width, height = state.display.size
    geometry = f"orientation={state.rotation}, deviceWidth={width}, deviceHeight={height}"
    if state.conditions.terse:
        return [f"  mViewports=[DisplayViewport{{valid=true, {geometry}}}]"]
    active_id = get_active_display_id(state)
    return [
        f"  DisplayViewport{{type=INTERNAL, valid=true, isActive={_format_bool(display_id == active_id)}, "
        f"displayId={int(display_id != active_id)}, uniqueId='local:{display_id}', {geometry}}}"
        for display_id in _list_display_ids(state)
    ]


def _dump_surface_flinger(state: PhoneState, section: str) -> list[str]:
    return [
        f'Display {display_id} (HWC display {port}): port={port} pnpId=GGL displayName="Common Panel"'
        for port, display_id in enumerate(_list_display_ids(state))
        if state.conditions.sdk >= 29
    ]


def _dump_package(state: PhoneState, package: str) -> list[str]:
    permissions = state.display.get_permissions(package) if isinstance(state.display, ManagedDisplay) else {}
    return [
        f"Packages:\n  Package [{package}] (3f1c2ab):",
        *["    requested permissions:"] * bool(permissions),
        *(f"      {name}" for name in permissions),
        "    User 0: installed=true hidden=false\n      runtime permissions:",
        *(f"        {name}: granted={_format_bool(is_granted)}" for name, is_granted in permissions.items()),
    ]


def _dump_dropbox(state: PhoneState, tag: str) -> list[str]:
    reports = state.device_log.anr_reports if tag == "data_app_anr" else []
    entries = [f"{'=' * 40}\n2024-05-14 09:30:00 {tag} (text, {len(text)} bytes)\n{text}" for text in reports]
    return [f"Searching for: {tag}", "", *(entries or ["(No entries found.)"])]


_SERVICES: dict[str, Callable[[PhoneState, str], list[str]]] = {
    "activity": _dump_activity,
    "display": _dump_display,
    "dropbox": _dump_dropbox,
    "package": _dump_package,
    "input_method": _dump_input_method,
    "power": _dump_power,
    "SurfaceFlinger": _dump_surface_flinger,
    "window": _dump_window,
}
