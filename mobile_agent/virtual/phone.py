"""The virtual phone: an adbd on loopback that adb treats as a physical device."""

import contextlib
import copy
from functools import partial
from typing import Self

from controller.android.adb.client import AdbClient
from controller.android.device import AndroidDevice, connect_device
from controller.registry import CaptureMode
from mobile_agent.virtual.adb.daemon import AdbDaemon
from mobile_agent.virtual.adb.server import AdbServer
from mobile_agent.virtual.adb.services import find_service
from mobile_agent.virtual.conditions import TIMING_MODEL, Conditions
from mobile_agent.virtual.display import Display
from mobile_agent.virtual.phone_state import Event, EventKind, PhoneState
from mobile_agent.virtual.scrcpy import PLACEHOLDER_SERVER_FILE

__all__ = ["TIMING_MODEL", "AdbServer", "Conditions", "VirtualPhone"]


class VirtualPhone:
    """A context manager. `display` defaults to a `Handset` with the demo apps, and `server` to a new `AdbServer`."""

    def __init__(
        self, display: Display | None = None, conditions: Conditions | None = None, server: AdbServer | None = None
    ) -> None:
        if display is None:
            from mobile_agent.virtual.ui.handset import Handset

            display = Handset()
        if conditions is TIMING_MODEL:
            conditions = copy.deepcopy(TIMING_MODEL)
        self._state = PhoneState(display, conditions or Conditions())
        self._shared_server = server
        self._exit_stack = contextlib.ExitStack()
        self.lock = self._state.lock  # must be held to access `display` during a run
        self.settings = self._state.settings  # the values of `settings get`, such as "default_input_method"
        self.files = self._state.files
        self.processes = self._state.processes  # the names of the running scrcpy servers
        self.log_readers = self._state.log_readers  # one item for each running `logcat`
        self.serial = ""
        self.port = 0  # the port of the adb server

    @property
    def display(self) -> Display:
        return self._state.display

    @display.setter
    def display(self, display: Display) -> None:
        with self.lock:
            self._state.display = display

    @property
    def conditions(self) -> Conditions:
        return self._state.conditions

    @property
    def log(self) -> list[Event]:
        """The most recent commands and their effects, oldest first."""
        return list(self._state.log.copy())

    def events(self, kind: EventKind) -> list[str]:
        """Return the `detail` of each logged event of type `kind`, such as ["540 1200"] for "tap"."""
        return [event.detail for event in self.log if event.kind == kind]

    def connect(self, timeout: float = 20, capture: CaptureMode = "screencap") -> AndroidDevice:
        """Return the phone's device. `capture` is the value of `--capture`, and no mode downloads a server."""
        return connect_device(
            self.serial, port=self.port, timeout=timeout, capture=capture, scrcpy_server=PLACEHOLDER_SERVER_FILE
        )

    def drop_connection(self) -> None:
        self._daemon.drop_connections()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self.port = (self._shared_server or stack.enter_context(AdbServer())).port
            self._daemon = AdbDaemon(self.conditions, partial(find_service, self._state))
            stack.callback(self._daemon.stop_listening)
            self.serial = f"127.0.0.1:{self._daemon.port}"
            stack.callback(self._send_host_command, "disconnect")
            self._send_host_command("connect")
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def _send_host_command(self, command: str) -> None:
        # adb blocks for 10 s on an unauthorized or unreachable device. `connect` reports that state later.
        timeout = 0.2 if self.conditions.unauthorized or self.conditions.unreachable else 10
        with contextlib.suppress(OSError):
            AdbClient(port=self.port).send_request(f"host:{command}:{self.serial}", timeout)
