"""The values that observation produces."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from controller.device import DeviceState, Frame
from perception.screen import Element, MaskedScreen, Screen


class TimestampedFrame(NamedTuple):
    frame: Frame
    timestamp: float  # time.monotonic() at the start of the capture, so the frame is no older than this
    is_moving: bool | None = None  # whether it is from the middle of an animation; None if the source cannot tell


@dataclass(frozen=True, eq=False)
class Observation:
    """A frame, the elements parsed from it, and the device state at that time.

    `frame` and `screen` are exact, for the run's own use. Whatever leaves the process is made from `masked_screen`.
    """

    frame: Frame
    screen: Screen
    state: DeviceState
    tree: Future[str | None] | None  # the UI tree request, which may be pending; None if none was made
    mask_screen: Callable[[Screen, str], MaskedScreen] = lambda screen, app_id: MaskedScreen(screen)
    is_parsed: bool = True  # False if `screen` has no elements because OCR was still loading

    @cached_property
    def masked_screen(self) -> MaskedScreen:
        """`screen` with its secrets masked. Its elements have the same order, numbers and boxes."""
        return self.mask_screen(self.screen, self.state.app)

    def get_masked_element(self, element: Element) -> Element:
        """Return the counterpart in `masked_screen` of `element`, an element of `screen`."""
        pairs = zip(self.screen.elements, self.masked_screen.elements, strict=True)
        return next(
            (masked for exact, masked in pairs if (exact.text, exact.box) == (element.text, element.box)), element
        )
