"""The `Driver` for `--device demo`: a new virtual phone on a private adb server."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from controller.android.device import AndroidDevice
from controller.android.diagnostics import run_phone_checks
from controller.diagnostics import CheckResult, DiagnosticsContext
from controller.errors import DeviceError
from controller.registry import DeviceOptions
from mobile_agent.virtual.scrcpy import PLACEHOLDER_SERVER_FILE

if TYPE_CHECKING:
    from mobile_agent.virtual.phone import VirtualPhone


class DemoDriver:
    actions = AndroidDevice.actions
    testing_actions = AndroidDevice.testing_actions
    creates_new_device = True

    @contextmanager
    def connect(self, options: DeviceOptions) -> Iterator[AndroidDevice]:
        """Yield a new virtual phone's device. The phone and its adb server stop on exit."""
        with _start_phone(options.adb_path) as phone:
            yield phone.connect(capture=options.capture)

    def list_devices(self, options: DeviceOptions) -> None:
        return None

    def run_diagnostics(self, options: DeviceOptions, context: DiagnosticsContext) -> Iterator[CheckResult]:
        with ExitStack() as stack:
            try:
                phone = stack.enter_context(_start_phone(options.adb_path))
            except DeviceError as error:
                yield CheckResult("adb", "fail", str(error))
                return
            phone_options = replace(options, device=phone.serial, scrcpy_server=PLACEHOLDER_SERVER_FILE)
            yield from run_phone_checks(phone_options, context, phone.port)


@contextmanager
def _start_phone(adb_path: str | None) -> Iterator[VirtualPhone]:
    # Imported here, so that reading the driver's attributes does not load the virtual phone.
    from mobile_agent.virtual.phone import AdbServer, VirtualPhone
    from mobile_agent.virtual.ui.handset import Handset

    with AdbServer(adb_path) as server, VirtualPhone(Handset(crash_lab=True), server=server) as phone:
        yield phone
