"""An Android phone as a `Device`."""

import contextlib
import itertools
import threading
from functools import partial
from pathlib import Path

from controller.actions import (
    TESTING_ACTIONS,
    Action,
    ClearAppData,
    CloseApp,
    Copy,
    DoubleTap,
    Drag,
    GrantPermission,
    HideKeyboard,
    InstallApp,
    LongPress,
    OpenApp,
    OpenLink,
    Paste,
    PermissionAction,
    Pinch,
    Press,
    Rotate,
    Scroll,
    SelectAll,
    Swipe,
    Tap,
    Target,
    Type,
)
from controller.android import platform_defaults
from controller.android.adb.client import AdbClient
from controller.android.adb.connection import AdbConnection, open_connection
from controller.android.app_labels import AppLabels
from controller.android.apps import AppManager
from controller.android.background_tasks import BackgroundTasks
from controller.android.capture.display import DisplayCapture
from controller.android.capture.video_stream import VideoStream
from controller.android.hardware_id import read_hardware_id
from controller.android.input import gestures
from controller.android.input.clipboard import ClipboardInput
from controller.android.input.ime import InputMethodManager
from controller.android.input.keycodes import resolve_keycode
from controller.android.input.pinch import send_pinch
from controller.android.input.text_input import TextInput
from controller.android.logcat.monitor import LogcatMonitor
from controller.android.packages.package_manager import PackageManager
from controller.android.scrcpy.errors import ScrcpyError
from controller.android.scrcpy.server import ScrcpyServer
from controller.android.system_state import SystemState
from controller.android.ui_tree.uiautomator_dump import UiAutomatorDump, describe_accessibility_conflict
from controller.concurrency import TaskScope
from controller.device import App, DeviceState, Frame
from controller.errors import ActionFailed, ActionUncertainError, DeviceError, DeviceLost, ScreenHidden
from controller.registry import CaptureMode
from controller.space import Point

_SWIPE_SECONDS = 0.4


def list_devices(adb_path: str | None = None, port: int | None = None) -> list[tuple[str, str]]:
    """Return the serial and state of every phone that adb lists. A phone that is ready has the state "device"."""
    return AdbClient(adb_path, port).list_devices()


def connect_device(
    serial: str | None = None,
    *,
    adb_path: str | None = None,
    port: int | None = None,
    timeout: float = 20,
    display: str | None = None,
    capture: CaptureMode = "auto",
    scrcpy_server: Path | None = None,
) -> AndroidDevice:
    """Return the phone whose serial number or HOST:PORT is `serial`, or the only attached phone if it is None.

    `display` is the ID of the display to capture. By default, it is the display that receives input.
    `capture` and `scrcpy_server` are the settings of those names.
    """
    connection = open_connection(serial, adb_path=adb_path, port=port, timeout=timeout)
    with TaskScope() as scope:
        permission_future = scope.submit(check_input_permission, connection)
        try:
            device = AndroidDevice(connection, display, capture, scrcpy_server)
            permission_future.result()
        except BaseException:
            # Otherwise, on an unresponsive phone, joining the thread would delay the error or the interrupt.
            connection.cancel_commands()
            raise
    return device


def check_input_permission(connection: AdbConnection) -> None:
    """Raise DeviceError if the phone's vendor forbids input from adb."""
    # No app handles key code 0, but it requires the same permission as other input.
    with contextlib.suppress(ActionUncertainError):
        connection.run_once("input keyevent 0")


class AndroidDevice:
    """Implements `Device`, and the protocols of controller/capabilities.py that apply to a phone."""

    kind = "an Android phone"
    actions: tuple[type[Action], ...] = (
        *(Tap, DoubleTap, LongPress, Swipe, Drag, Pinch, Scroll),
        *(Type, SelectAll, Copy, Paste, HideKeyboard, Press, OpenApp, CloseApp, OpenLink),
    )
    testing_actions = TESTING_ACTIONS
    page_transition_seconds = platform_defaults.PAGE_TRANSITION_SECONDS
    tree_timeout = platform_defaults.TREE_TIMEOUT

    def __init__(
        self,
        connection: AdbConnection,
        display_id: str | None = None,
        capture_mode: CaptureMode = "auto",
        scrcpy_server: Path | None = None,
    ) -> None:
        self._connection = connection
        self._background_tasks = BackgroundTasks()
        # This query overlaps with that of `DisplayCapture`, so it adds no round trip.
        hardware_id_future = self._background_tasks.submit(lambda: read_hardware_id(connection))
        self._scrcpy = ScrcpyServer(connection, self._background_tasks, scrcpy_server, capture_mode != "screencap")
        self._capture_mode = capture_mode
        self._video_stream: VideoStream | None = None
        self._video_stream_lock = threading.Lock()
        self._sequence_numbers = itertools.count(1)
        self._system_state = SystemState(connection)
        try:
            self._display_capture = DisplayCapture(connection, self._system_state, self._background_tasks, display_id)
        except DeviceError:
            self._background_tasks.join_threads()
            raise
        self._ui_dump = UiAutomatorDump(connection)
        self._app_manager = AppManager(connection, self._system_state, AppLabels(self._scrcpy))
        self._package_manager = PackageManager(connection)
        self._ime_manager = InputMethodManager(connection)
        clipboard = ClipboardInput(connection, self._scrcpy)
        self._text_input = TextInput(connection, self._system_state, self._ui_dump, self._ime_manager, clipboard)
        self._was_last_action_tap = False
        self.hardware_id = hardware_id_future.result()

    @property
    def name(self) -> str:
        return self._connection.serial

    def prepare_run(self, requires_tree: bool) -> list[str]:
        """Recover the settings, and return notices for the user. The caller must hold the device lease."""
        self._ui_dump.set_accessibility_suspension(is_allowed=requires_tree)
        services_future = self._background_tasks.submit(self._ui_dump.list_accessibility_services)
        try:
            notices = self.recover_settings()
        except DeviceLost:
            raise
        except DeviceError as error:
            notices = [str(error)]
        if service_names := ", ".join(services_future.result()):
            notices.append(describe_accessibility_conflict(service_names, requires_tree))
        if self._capture_mode == "stream" and (stream := self.get_frame_stream()):
            # The verification needs a visible screen. The run's first capture reports a hidden one.
            with contextlib.suppress(ScreenHidden):
                self.capture()
                stream.wait_until_active(self._connection.timeout)
        return notices

    def recover_settings(self) -> list[str]:
        """Restore the settings that a killed run left changed, and return a notice for each.

        The caller must hold the device lease.
        """
        rotation_future = self._background_tasks.submit(self._ui_dump.recover_rotation_lock)
        notices = []
        if ime_id := self._ime_manager.recover_ime():
            notices.append(f"Restored the keyboard {ime_id}, which an earlier run had left changed.")
        if rotation_future.result():
            notices.append("Restored the rotation lock, which an earlier run had left changed.")
        return notices

    def get_frame_stream(self) -> VideoStream | None:
        with self._video_stream_lock:
            if self._video_stream is None and self._capture_mode != "screencap":
                self._video_stream = VideoStream(
                    self._scrcpy,
                    self._display_capture,
                    self._system_state,
                    self._background_tasks,
                    self.capture,
                    self._sequence_numbers,
                    is_required=self._capture_mode == "stream",
                )
                self._video_stream.start_stream()
                self._background_tasks.submit(partial(self._preload_labels, self._video_stream))
            return self._video_stream

    def start_app_monitor(self, scope: TaskScope) -> LogcatMonitor:
        return LogcatMonitor(self._connection, scope)

    def capture(self) -> Frame:
        if stream := self._video_stream:
            stream.raise_if_failed()
        self._ui_dump.set_rotation_changes(is_allowed=True)
        try:
            return self._display_capture.capture_frame()
        except ScreenHidden:
            # The user is about to take over, and ADB Keyboard displays no keys.
            with contextlib.suppress(DeviceError):
                self._restore_settings()
            raise

    def state(self) -> DeviceState:
        return self._system_state.get_device_state()

    def tree(self) -> str | None:
        return self._ui_dump.dump_xml()

    def apps(self) -> list[App]:
        return self._app_manager.list_apps()

    def find_app(self, name: str) -> App | None:
        return self._app_manager.find_app(name)

    def is_launcher(self, app_id: str) -> bool:
        return platform_defaults.is_launcher_package(app_id)

    def perform(self, action: Action, frame: Frame) -> None:
        if self._system_state.get_input_blocker():
            self._system_state.wake_screen()
        connection = self._connection
        is_after_tap, self._was_last_action_tap = self._was_last_action_tap, isinstance(action, Tap)
        match action:
            case Tap():
                gestures.send_tap(connection, _get_point(action, frame))
            case DoubleTap():
                gestures.send_double_tap(connection, _get_point(action, frame))
            case LongPress():
                point = _get_point(action, frame)
                gestures.send_swipe(connection, point, point, action.seconds)
            case Swipe():
                gestures.send_swipe(connection, _get_point(action, frame), _get_point(action.to, frame), _SWIPE_SECONDS)
            case Drag():
                start, end = _get_point(action, frame), _get_point(action.to, frame)
                gestures.send_drag(connection, start, end, frame.space, self._system_state.sdk_level)
            case Pinch():
                self._send_pinch(action, frame)
            case Scroll():
                list_point = _get_point(action, frame) if action.point else None
                gestures.send_scroll(connection, action.direction, frame.space, list_point)
            case Type():
                self._text_input.type_text(action.text, action.replace, is_after_tap, action.is_secret)
            case SelectAll():
                self._text_input.select_all()
            case Copy() | Paste():
                connection.run_input(f"input keyevent {resolve_keycode(action.name)}")
            case HideKeyboard():
                self._text_input.hide_keyboard()
            case Press():
                connection.run_input(f"input keyevent {resolve_keycode(action.key)}")
            case OpenApp():
                self._app_manager.open_app(action.app)
            case CloseApp():
                self._app_manager.close_app(action.app)
            case OpenLink():
                self._app_manager.open_link(action.url)
            case InstallApp():
                self._package_manager.install_apk(Path(action.path))
                self._app_manager.clear_cache()
            case ClearAppData():
                self._package_manager.clear_data(self._app_manager.require_package(action.app))
            case PermissionAction():
                package, is_granted = self._app_manager.require_package(action.app), isinstance(action, GrantPermission)
                self._package_manager.set_permission(package, action.permission, is_granted=is_granted)
            case Rotate():
                self._ui_dump.set_orientation(action.orientation)
            case _:
                raise ActionFailed(f"An Android phone cannot do `{action.name}`.")

    def cancel_pending_reads(self) -> None:
        """Make running and new adb commands fail immediately, until `close`. Do not call it during `perform`.

        `capture` and `state` raise RequestCancelledError, and `tree` returns None. A running dump that is expected
        to change the rotation lock is not interrupted.
        """
        self._connection.cancel_commands()
        if stream := self._video_stream:
            stream.stop_stream()
        self._scrcpy.stop_processes()

    def close(self) -> None:
        """Stop scrcpy-server and the threads, and restore the keyboard and rotation lock. The device remains usable."""
        stream, self._video_stream = self._video_stream, None
        if stream:
            stream.stop_stream()
        self._scrcpy.stop_processes()
        # The threads are joined first, because a cancelled one would retry its command after `resume_commands`.
        try:
            self._background_tasks.join_threads()
        finally:
            self._connection.resume_commands()
            self._scrcpy.allow_processes()
            self._display_capture.release_image()
        try:
            self._restore_settings()
        finally:
            self._ui_dump.restore_orientation()

    def _preload_labels(self, stream: VideoStream) -> None:
        """Read the app labels once the start of `stream` no longer needs the phone's CPU."""
        if stream.wait_until_active(self._connection.timeout):
            self._app_manager.load_labels()

    def _send_pinch(self, action: Pinch, frame: Frame) -> None:
        center = _get_point(action, frame) if action.point else (frame.space.width // 2, frame.space.height // 2)
        try:
            send_pinch(self._scrcpy.get_control_channel(needs_touch=True), center, action.scale, frame.space)
        except ScrcpyError as error:
            raise ActionFailed(f"This phone cannot pinch: {error} Use double_tap or the app's zoom buttons.") from error

    def _restore_settings(self) -> None:
        # A dump that was queued when the run ended must not change the rotation lock while the process exits.
        self._ui_dump.set_rotation_changes(is_allowed=False)
        try:
            self._ime_manager.restore_original_ime()
            self._ui_dump.restore_rotation_lock()
        except DeviceLost as error:
            raise DeviceLost(f"{error} Then restore its settings: mobile-agent doctor --restore-keyboard") from error


def _get_point(target: Target, frame: Frame) -> Point:
    """Return the point of `target` in device coordinates. Raise ActionFailed if it is missing or outside `frame`."""
    if target.point is None:
        raise ActionFailed("The action's target was not found on the screen.")
    try:
        return frame.to_device(target.point)
    except ValueError as error:
        raise ActionFailed(f"Nothing was touched: {error}.") from error
