"""The `Driver` for Android phones, which is the default."""

from collections.abc import Iterator
from contextlib import contextmanager

from controller.android.adb.discovery import READY_STATE
from controller.android.device import AndroidDevice, connect_device, list_devices
from controller.android.diagnostics import run_phone_checks
from controller.diagnostics import CheckResult, DiagnosticsContext
from controller.registry import DeviceListing, DeviceOptions


class AndroidDriver:
    actions = AndroidDevice.actions
    testing_actions = AndroidDevice.testing_actions
    creates_new_device = False

    @contextmanager
    def connect(self, options: DeviceOptions) -> Iterator[AndroidDevice]:
        yield connect_device(
            options.device,
            adb_path=options.adb_path,
            timeout=options.adb_timeout,
            display=options.display,
            capture=options.capture,
            scrcpy_server=options.scrcpy_server,
        )

    def list_devices(self, options: DeviceOptions) -> list[DeviceListing]:
        return [DeviceListing(serial, state, state == READY_STATE) for serial, state in list_devices(options.adb_path)]

    def run_diagnostics(self, options: DeviceOptions, context: DiagnosticsContext) -> Iterator[CheckResult]:
        return run_phone_checks(options, context)
