"""The interface between the virtual phone's shell and its screen content: live apps or a recording."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from PIL.Image import Image

from mobile_agent.virtual.device_log import DeviceLog


class Display(Protocol):
    """Coordinates are pixels within `size`. The shell holds one lock during every call."""

    @property
    def clipboard(self) -> str: ...

    @clipboard.setter
    def clipboard(self, text: str) -> None: ...

    @property
    def size(self) -> tuple[int, int]: ...

    @property
    def activities(self) -> list[str]:
        """One launchable `package/.Activity` for each launcher icon. A package may have several."""

    @property
    def foreground_activity(self) -> str:
        """The foreground activity, as `package/.Activity`."""

    @property
    def is_keyboard_shown(self) -> bool: ...

    @property
    def is_secure(self) -> bool:
        """Whether the foreground window has FLAG_SECURE, which blocks screenshots."""

    def render_screen(self) -> Image:
        """Return the current screen in RGB. Return the same object while the screen is unchanged."""

    def dump_ui_tree(self) -> str:
        """Return the UI tree as uiautomator XML. The hierarchy is empty if the app exposes no tree."""

    def tap(self, x: int, y: int) -> None: ...

    def swipe(self, start: tuple[int, int], end: tuple[int, int], seconds: float) -> None:
        """Swipe from `start` to `end`. A slow swipe without movement is a long press."""

    def drag(self, path: Sequence[tuple[int, int]]) -> None:
        """Press and hold the first point of `path`, move through the others, and release at the last."""

    def pinch(self, center: tuple[int, int], scale: float) -> None:
        """Multiply the distance between two touches around `center` by `scale`."""

    def press_key(self, code: int) -> None:
        """Press the Android key `code`. COPY (278) and PASTE (279) use `clipboard`."""

    def press_key_combination(self, codes: Sequence[int]) -> None:
        """Press the last of `codes` while the others are held, such as 113 and 29 for Ctrl+A."""

    def type_text(self, text: str) -> None:
        """Append `text` to the focused field, or replace its selection. Discard it if no field has focus."""

    def clear_text(self) -> None:
        """Delete the text of the focused field."""

    def launch_app(self, package: str) -> None: ...

    def stop_app(self, package: str) -> None: ...

    def open_link(self, url: str) -> bool:
        """Open `url`. Return False if no app handles it."""


@runtime_checkable
class ManagedDisplay(Protocol):
    """The further members of a `Display` whose apps can be installed, reset and rotated, and write a log."""

    device_log: DeviceLog

    def install_app(self, package: str) -> bool:
        """Install or update `package`. Return False if there is no such app."""

    def clear_app_data(self, package: str) -> bool:
        """Stop `package` and restore its initial state. Return False if it is not installed."""

    def get_permissions(self, package: str) -> dict[str, bool]:
        """Return whether each permission that `package` requests is granted."""

    def set_permission(self, package: str, permission: str, *, is_granted: bool) -> None: ...

    def set_rotation(self, is_landscape: bool) -> None: ...
