"""The `Driver` interface, and the lookup of a driver by the value of `--device`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from controller.actions import Action
    from controller.device import Device
    from controller.diagnostics import CheckResult, DiagnosticsContext

CaptureMode = Literal["auto", "stream", "screencap"]


@dataclass(frozen=True)
class DeviceOptions:
    """The settings that select and configure a device. A driver ignores those that do not apply to it."""

    device: str | None  # the value of `--device`
    adb_path: str | None
    adb_timeout: float
    display: str | None
    capture: CaptureMode = "auto"
    scrcpy_server: Path | None = None


class DeviceListing(NamedTuple):
    """One device that a driver has discovered."""

    name: str  # a valid value of `--device`
    state: str  # in the platform's terms, such as "unauthorized"
    is_ready: bool


class Driver(Protocol):
    """Discovers, connects to and checks the devices of one platform."""

    @property
    def actions(self) -> tuple[type[Action], ...]:
        """The action types that the driver's devices accept. Reading it needs no connected device."""

    @property
    def creates_new_device(self) -> bool:
        """Whether each `connect` creates a device, so that the same `--device` value twice gives two devices."""

    def connect(self, options: DeviceOptions) -> AbstractContextManager[Device]:
        """Return a context manager for the device that `options` selects. Entering it can raise DeviceError."""

    def list_devices(self, options: DeviceOptions) -> list[DeviceListing] | None:
        """Return the attached devices, or None if the driver has no discovery because its name selects the device."""

    def run_diagnostics(self, options: DeviceOptions, context: DiagnosticsContext) -> Iterator[CheckResult]:
        """Yield the result of each device check of `mobile-agent doctor`."""


# A loader imports its driver's module, so that unused drivers are not imported at startup.
type DriverLoader = Callable[[], Driver]


class DriverRegistry:
    """The built-in drivers and `additional_loaders`, by their `--device` names."""

    def __init__(self, additional_loaders: Mapping[str, DriverLoader]) -> None:
        self._loaders = {"desktop": _load_desktop_driver, **additional_loaders}

    def get_driver(self, device: str | None) -> Driver:
        """Return the driver named `device`. Any other value, such as None or a serial number, selects Android."""
        return self._loaders.get(device or "", _load_android_driver)()


def _load_android_driver() -> Driver:
    from controller.android.driver import AndroidDriver

    return AndroidDriver()


def _load_desktop_driver() -> Driver:
    from controller.desktop.driver import DesktopDriver

    return DesktopDriver()
