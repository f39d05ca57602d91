"""The `Driver` for `--device desktop`."""

from collections.abc import Iterator
from contextlib import contextmanager

from controller.desktop.device import DesktopDevice
from controller.diagnostics import CheckResult, DiagnosticsContext
from controller.registry import DeviceOptions


class DesktopDriver:
    actions = DesktopDevice.actions
    creates_new_device = False

    @contextmanager
    def connect(self, options: DeviceOptions) -> Iterator[DesktopDevice]:
        yield DesktopDevice()

    def list_devices(self, options: DeviceOptions) -> None:
        return None

    def run_diagnostics(self, options: DeviceOptions, context: DiagnosticsContext) -> Iterator[CheckResult]:
        yield context.run_check("Screenshot", lambda: context.check_screenshot(DesktopDevice()))
