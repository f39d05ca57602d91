"""Optional members of a `Device`, each with an accessor that supplies the default for a device that lacks it."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from controller.android import platform_defaults

if TYPE_CHECKING:
    from controller.actions import Action
    from controller.app_monitor import AppMonitor
    from controller.concurrency import TaskScope
    from controller.device import Device, Frame


@runtime_checkable
class SupportsRunPreparation(Protocol):
    def prepare_run(self, requires_tree: bool) -> list[str]:
        """Restore the settings that a killed run left changed, and return notices for the user."""


@runtime_checkable
class SupportsUserPrompts(Protocol):
    def attending(self) -> AbstractContextManager[object]:
        """Return a context manager that is active while the run waits for the user's response."""


@runtime_checkable
class SupportsReadCancellation(Protocol):
    def cancel_pending_reads(self) -> None:
        """Make running and later calls of `capture`, `state` and `tree` end immediately, until `close` is called."""


@runtime_checkable
class SupportsLauncherDetection(Protocol):
    def is_launcher(self, app_id: str) -> bool:
        """Return whether `app_id` is a home screen app."""


@runtime_checkable
class HasPageTransition(Protocol):
    @property
    def page_transition_seconds(self) -> float:
        """The usual duration of the animation between two pages."""


@runtime_checkable
class HasTreeTimeout(Protocol):
    @property
    def tree_timeout(self) -> float:
        """The number of seconds to wait for `tree` when an action cannot be checked without it."""


class StreamedFrame(Protocol):
    """One decoded picture of a `FrameStream`."""

    @property
    def sequence(self) -> int:
        """A positive number that increases with each picture of the device."""

    @property
    def timestamp(self) -> float:
        """The value of `time.monotonic()` when the picture arrived."""

    @property
    def frame(self) -> Frame:
        """The picture in the pixel size of `Device.capture`. It is converted on the first access.

        If the screen is black, locked or secure, this is the result of `Device.capture`, and raises as that does.
        """


class FrameStream(Protocol):
    """Video of the screen. A picture arrives only when the screen changes, and it has compression noise."""

    @property
    def is_active(self) -> bool:
        """Whether the stream is running and has been verified against a screenshot."""

    def wait_for_frame(self, after_sequence: int, timeout: float) -> StreamedFrame | None:
        """Return the newest frame as soon as its `sequence` exceeds `after_sequence`.

        Return None after `timeout` seconds, and immediately if the stream is not active.
        """

    def check_liveness(self) -> bool:
        """Request a new picture, and return whether it arrived. If it did not, the stream becomes inactive."""


@runtime_checkable
class SupportsFrameStream(Protocol):
    def get_frame_stream(self) -> FrameStream | None:
        """Return the device's stream without blocking. If it is not running, start it in the background."""


def get_frame_stream(device: Device) -> FrameStream | None:
    """Return the video stream of `device`, or None if it has none. The stream runs until `device.close`."""
    return device.get_frame_stream() if isinstance(device, SupportsFrameStream) else None


@runtime_checkable
class HasTestingActions(Protocol):
    @property
    def testing_actions(self) -> tuple[type[Action], ...]:
        """The supported `TESTING_ACTIONS`. `perform` receives all but `RestartApp`, which is a close and an open."""


def get_testing_actions(device_or_driver: object) -> tuple[type[Action], ...]:
    """Return the supported actions that prepare a test, which are not offered to the agents."""
    return device_or_driver.testing_actions if isinstance(device_or_driver, HasTestingActions) else ()


@runtime_checkable
class SupportsAppMonitoring(Protocol):
    def start_app_monitor(self, scope: TaskScope) -> AppMonitor:
        """Return a new monitor without blocking. Its threads belong to `scope`."""


def start_app_monitor(device: Device, scope: TaskScope) -> AppMonitor | None:
    """Start watching `device` for crashes. Return None if it cannot report them."""
    return device.start_app_monitor(scope) if isinstance(device, SupportsAppMonitoring) else None


@runtime_checkable
class HasHardwareId(Protocol):
    @property
    def hardware_id(self) -> str:
        """An ID that is the same over every connection to the physical device, or "" if it is unknown."""


def get_hardware_id(device: Device) -> str:
    """Return the ID that all connections to `device` share, or "" if only its name identifies it."""
    return device.hardware_id if isinstance(device, HasHardwareId) else ""


def prepare_run(device: Device, requires_tree: bool) -> list[str]:
    """Prepare `device` for a run that holds its lease, and return notices for the user."""
    return device.prepare_run(requires_tree=requires_tree) if isinstance(device, SupportsRunPreparation) else []


def create_user_prompt_context(device: Device) -> AbstractContextManager[object]:
    """Return the context manager to enter while the user is prompted. The desktop shows the terminal in it."""
    return device.attending() if isinstance(device, SupportsUserPrompts) else nullcontext()


def cancel_pending_reads(device: Device) -> None:
    """Interrupt the reads of `device` that other threads are waiting for. Join those threads, then call `close`."""
    if isinstance(device, SupportsReadCancellation):
        device.cancel_pending_reads()


def is_launcher(device: Device, app_id: str) -> bool:
    """Return whether `app_id` is a home screen app of `device`. The default is Android's naming convention."""
    if isinstance(device, SupportsLauncherDetection):
        return device.is_launcher(app_id)
    return platform_defaults.is_launcher_package(app_id)


def get_page_transition_seconds(device: Device) -> float:
    """Return the usual duration of a page transition on `device`. The default is Android's."""
    if isinstance(device, HasPageTransition):
        return device.page_transition_seconds
    return platform_defaults.PAGE_TRANSITION_SECONDS


def get_tree_timeout(device: Device) -> float:
    """Return the number of seconds to wait for the UI tree of `device`. The default is Android's."""
    return device.tree_timeout if isinstance(device, HasTreeTimeout) else platform_defaults.TREE_TIMEOUT
