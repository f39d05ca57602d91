"""The checks that `mobile-agent doctor` runs on an Android phone."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from controller.android.adb.client import AdbClient
from controller.android.adb.connection import AdbConnection, open_connection
from controller.android.background_tasks import BackgroundTasks
from controller.android.device import AndroidDevice, check_input_permission
from controller.android.input.clipboard import ClipboardInput
from controller.android.input.ime import ADB_KEYBOARD, INSTALL_ADVICE, PERMISSION_ADVICE, InputMethodManager
from controller.android.input.text_input import MIN_SDK_WITH_PASTE_KEY
from controller.android.scrcpy.errors import ScrcpyError
from controller.android.scrcpy.server import ScrcpyServer
from controller.android.system_state import SystemState
from controller.android.ui_tree.uiautomator_dump import UiAutomatorDump, describe_accessibility_conflict
from controller.diagnostics import CheckOutcome, CheckResult, DiagnosticsContext
from controller.errors import DeviceError
from controller.registry import DeviceOptions


def run_phone_checks(
    options: DeviceOptions, context: DiagnosticsContext, port: int | None = None
) -> Iterator[CheckResult]:
    """Yield the results for the phone that `options` selects. `port` is that of the caller's own adb server.

    The checks restore settings that a killed run left changed, copy scrcpy-server to the phone, and set and restore
    the clipboard. They change nothing else.
    """
    try:
        client = AdbClient(options.adb_path, port)
        client.list_devices()
    except DeviceError as error:
        yield CheckResult("adb", "fail", str(error))
        return
    yield CheckResult("adb", "ok", f"the server responds at {client.host}, port {client.port}")
    try:
        connection = open_connection(options.device, adb_path=options.adb_path, port=port, timeout=options.adb_timeout)
        model, release = connection.run_queries("getprop ro.product.model", "getprop ro.build.version.release")
        device = AndroidDevice(connection, None, options.capture, options.scrcpy_server)
    except DeviceError as error:
        yield CheckResult("Phone", "fail", str(error))
        return
    description = f"{connection.serial}: {model.strip()}, Android {release.strip()}"
    with context.try_acquire_lease(device) as has_lease:
        if not has_lease:
            # A second UI dump would abort the run's dump, and the run still needs the keyboard that it selected.
            yield CheckResult("Phone", "warn", f"{description}. A run is using it, so its checks were skipped.")
            return
        yield CheckResult("Phone", "ok", description)
        yield context.run_check("Settings", lambda: _check_settings(device))
        yield context.run_check("Screenshot", lambda: _check_screenshot(connection, options.display, context))
        yield context.run_check("UI tree", lambda: _check_ui_tree(connection, context.requires_tree))
        yield context.run_check("Input", lambda: _check_input(connection))
        yield context.run_check("Video stream", lambda: _check_video_stream(connection, options))
        with _create_server(connection, options) as server:
            yield context.run_check("Unicode typing", lambda: _check_unicode_typing(connection, server))
            yield context.run_check("Pinch", lambda: _check_pinch(server))
            yield context.run_check("App labels", lambda: _check_app_labels(server))
        yield context.run_check("Keyboard", lambda: _check_keyboard(connection, context.should_restore_keyboard))


def _check_settings(device: AndroidDevice) -> CheckOutcome:
    return "ok", " ".join(device.recover_settings()) or "no setting needed to be restored"


def _check_screenshot(connection: AdbConnection, display_id: str | None, context: DiagnosticsContext) -> CheckOutcome:
    # A capture would wake the phone, and the checks must not change its state.
    if input_blocker := SystemState(connection).get_input_blocker():
        return "fail", f"The phone is {input_blocker}. Unlock it, and run doctor again."
    # A separate device, so that an invalid `display_id` fails only this check.
    with closing(AndroidDevice(connection, display_id, "screencap")) as device:
        return context.check_screenshot(device)


def _check_ui_tree(connection: AdbConnection, requires_tree: bool) -> CheckOutcome:
    ui_dump = UiAutomatorDump(connection)
    if services := ui_dump.list_accessibility_services():
        return "warn", f"Skipped. {describe_accessibility_conflict(', '.join(services), requires_tree)}"
    start_time = time.monotonic()
    if (node_count := (ui_dump.dump_xml() or "").count("<node")) > 1:
        return "ok", f"{node_count} nodes in {time.monotonic() - start_time:.1f} s"
    effect = "a run with --perception tree cannot read it" if requires_tree else "a run reads it from pixels only"
    return "fail" if requires_tree else "warn", (
        f"This screen has no UI tree, so {effect}. If the unlocked home screen has none either, "
        "stop Appium, uiautomator2 and other tools that hold the phone's only automation connection."
    )


def _check_input(connection: AdbConnection) -> CheckOutcome:
    check_input_permission(connection)
    return "ok", "taps and keys are allowed"


def _check_video_stream(connection: AdbConnection, options: DeviceOptions) -> CheckOutcome:
    if options.capture == "screencap":
        return "ok", "not used with --capture screencap"
    start_time = time.monotonic()
    with closing(AndroidDevice(connection, options.display, options.capture, options.scrcpy_server)) as device:
        if input_blocker := SystemState(connection).get_input_blocker():
            return "warn", f"Skipped, because the phone is {input_blocker}."
        stream = device.get_frame_stream()
        assert stream
        if stream.wait_until_active(connection.timeout) and stream.check_liveness():
            return "ok", f"frames come from scrcpy-server, verified in {time.monotonic() - start_time:.1f} s"
        cause = stream.failure or f"No picture matched a screenshot within {connection.timeout:g} s."
        return "warn", f"Frames come from screencap, which is slower. {cause}"


@contextmanager
def _create_server(connection: AdbConnection, options: DeviceOptions) -> Iterator[ScrcpyServer]:
    background_tasks = BackgroundTasks()
    server = ScrcpyServer(connection, background_tasks, options.scrcpy_server, options.capture != "screencap")
    try:
        yield server
    finally:
        server.stop_processes()
        background_tasks.join_threads()


def _check_unicode_typing(connection: AdbConnection, server: ScrcpyServer) -> CheckOutcome:
    keyboard_advice = _get_adb_keyboard_advice(InputMethodManager(connection))
    try:
        if SystemState(connection).sdk_level < MIN_SDK_WITH_PASTE_KEY:
            raise ScrcpyError("Pasting needs Android 7.")
        with ClipboardInput(connection, server).set_temporary_text("mobile-agent 测试"):
            fallback = "a non-ASCII secret needs ADB Keyboard" if keyboard_advice else "ADB Keyboard is the fallback"
            return "ok", f"through the clipboard; {fallback}"
    except ScrcpyError as error:
        if keyboard_advice:
            return "warn", f"Chinese, accents, emoji and line breaks cannot be typed. {error} {keyboard_advice}"
        return "ok", f"through ADB Keyboard. {error}"


def _get_adb_keyboard_advice(ime_manager: InputMethodManager) -> str:
    """Return the fix that ADB Keyboard needs, or an empty string if it can be used."""
    if not ime_manager.has_adb_keyboard():
        return INSTALL_ADVICE
    return "" if ime_manager.get_current_ime() == ADB_KEYBOARD or ime_manager.can_switch_ime() else PERMISSION_ADVICE


def _check_pinch(server: ScrcpyServer) -> CheckOutcome:
    try:
        server.get_control_channel(needs_touch=True)
    except ScrcpyError as error:
        return "warn" if server.is_enabled else "ok", f"Unavailable. {error}"
    return "ok", f"through scrcpy-server {server.version}"


def _check_app_labels(server: ScrcpyServer) -> CheckOutcome:
    try:
        return "ok", f"{len(server.list_app_labels())} labels from scrcpy-server"
    except ScrcpyError as error:
        return "warn" if server.is_enabled else "ok", f"Names come from aliases, packages and the launcher. {error}"


def _check_keyboard(connection: AdbConnection, should_restore: bool) -> CheckOutcome:
    ime_manager = InputMethodManager(connection)
    if (current_ime := ime_manager.get_current_ime()) != ADB_KEYBOARD:
        return "ok", current_ime or "none is selected"
    if should_restore:
        return "ok", f"restored {ime_manager.select_last_used_ime()}"
    return "warn", (
        "ADB Keyboard is selected, so the phone displays no keys, and no run has recorded an earlier keyboard. "
        "Restore your keyboard with `mobile-agent doctor --restore-keyboard`."
    )
