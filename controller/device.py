"""The `Device` protocol and the data types that it returns. The optional members are in capabilities.py."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from controller.actions import Action
from controller.space import Point, Space


@dataclass(frozen=True, eq=False)
class Frame:
    """One screenshot."""

    image: NDArray[np.uint8]  # BGR
    space: Space  # the coordinate space of the device's input

    def to_device(self, point: Point) -> Point:
        """Convert `point` from pixels of `image` to the device's input coordinates."""
        height, width = self.image.shape[:2]
        return Space(width, height).convert_point(point, self.space)


@dataclass(frozen=True)
class DeviceState:
    """The state that the operating system reports and that a screenshot does not show."""

    app: str = ""  # the `App.id` of the foreground app; empty if unknown
    window: str = ""
    keyboard: bool | None = None  # whether a text field has the input focus; None if unknown
    runs_commands: bool = False  # whether a terminal has the input focus


@dataclass(frozen=True)
class App:
    id: str  # the launcher entries of one package have the same ID
    names: tuple[str, ...] = ()
    has_derived_names: bool = False  # `names` were derived from `id`, so the app's label may differ


@runtime_checkable
class Device(Protocol):
    """Methods are called from several threads, and `capture` concurrently with itself. Each must have a timeout."""

    @property
    def name(self) -> str:
        """An identifier that is unique on the host, such as a serial number."""

    @property
    def kind(self) -> str:
        """The description of the device in prompts, such as "an Android phone"."""

    @property
    def actions(self) -> tuple[type[Action], ...]:
        """The action types that `perform` accepts."""

    def capture(self) -> Frame:
        """Return a screenshot, never a placeholder. Raise ScreenHidden if the screen is locked or secure."""

    def state(self) -> DeviceState:
        """Return the foreground app and the state of the input focus."""

    def tree(self) -> str | None:
        """Return the current UI tree as uiautomator XML, or None if it is unavailable. This can take seconds."""

    def apps(self) -> list[App]:
        """Return the apps that can be opened."""

    def find_app(self, name: str) -> App | None:
        """Return the app that matches all of `name`, or None if no app or several apps match."""

    def perform(self, action: Action, frame: Frame) -> None:
        """Execute `action` at most once. Its targets are points on `frame`, and a `Type`'s field has the focus."""

    def close(self) -> None:
        """Restore every setting that was changed to operate the device. The device must remain usable."""
