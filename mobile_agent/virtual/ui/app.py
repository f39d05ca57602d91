"""The base class of the demo apps, their pages and overlays, and the system services that they use."""

import heapq
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import ClassVar
from zlib import crc32

from mobile_agent.virtual.device_log import DeviceLog
from mobile_agent.virtual.ui.animation import Clock, sample_duration
from mobile_agent.virtual.ui.options import HandsetOptions
from mobile_agent.virtual.ui.view import Handler, TextFieldState, View
from mobile_agent.virtual.ui.widgets import make_alert_dialog

TOAST_SECONDS = 2.0


@dataclass(frozen=True)
class Overlay:
    """A modal view that dims the page and intercepts all touches."""

    view: View
    is_separate_window: bool = True  # if True, the UI dump omits the page under the overlay
    activity: str = ""  # set if the overlay belongs to another package


@dataclass(eq=False)
class Page:
    name: str
    build_view: Callable[[], View]
    is_secure: bool = False
    has_wallpaper: bool = False
    scroll_offset: int = 0
    overlays: list[Overlay] = field(default_factory=list)
    focused_field: TextFieldState | None = None
    is_focused_by_tap: bool = False  # if True, Back hides the keyboard and does not close the page
    load_end_time: float | None = None  # None until the page is first shown

    def set_focus(self, text_field: TextFieldState | None, is_tap: bool = False) -> None:
        """Move the focus to `text_field`, or clear it if `text_field` is None."""
        if self.focused_field:
            self.focused_field.is_focused = self.focused_field.is_selected = False
        if text_field:
            text_field.is_focused = True
        self.focused_field, self.is_focused_by_tap = text_field, is_tap


class SystemServices:
    """The clock, timers, toasts and options that all apps share.

    `now` is constant during a `Handset` call. A timer that expires between calls runs at the start of the next call.
    """

    def __init__(self, options: HandsetOptions, clock: Clock) -> None:
        self.options = options
        self.now = self.boot_time = clock()
        self.answers: list[tuple[str, str]] = []  # (dialog title, label of the selected button)
        self.log = DeviceLog()
        self.is_rotated = False  # the rotation setting is landscape
        self.toast_text = ""
        self.toast_end_time = 0.0
        self._clock = clock
        self._rng = Random(options.seed)
        self._sequence_numbers = itertools.count()
        self._timers: list[tuple[float, int, Handler]] = []

    @property
    def uptime(self) -> float:
        return self.now - self.boot_time

    def schedule_callback(self, delay: float, callback: Handler) -> None:
        heapq.heappush(self._timers, (self.now + delay, next(self._sequence_numbers), callback))

    def advance_time(self, run_callback: Callable[[Handler], None]) -> None:
        """Update `now` from the clock. Pass each expired timer to `run_callback`, with `now` set to its due time."""
        now = self._clock()
        while self._timers and self._timers[0][0] <= now:
            self.now, _, callback = heapq.heappop(self._timers)
            run_callback(callback)
        self.now = now

    def show_toast(self, message: str) -> None:
        self.toast_text, self.toast_end_time = message, self.now + TOAST_SECONDS

    def sample_page_delays(self) -> tuple[float, float]:
        """Return the slide duration and the load duration of the next page, in seconds."""
        return sample_duration(self.options.slide, self._rng), sample_duration(self.options.late, self._rng)

    def order_rows[T](self, rows: Iterable[T], get_name: Callable[[T], str] = str) -> list[T]:
        """Return `rows` in their original order, or, with `options.shuffle`, sorted by a seeded hash of their names."""
        if not self.options.shuffle:
            return list(rows)
        return sorted(rows, key=lambda row: crc32(f"{get_name(row)}{self.options.seed}".encode()) * 2654435761 % 2**32)


class App(ABC):
    name: ClassVar[str]  # the prefix of the app's page names, and the URL scheme of its deep links
    package: ClassVar[str]
    activity: ClassVar[str] = ".MainActivity"
    icon: ClassVar[str]
    color: ClassVar[str]
    has_tree: ClassVar[bool] = True
    requested_permissions: ClassVar[tuple[str, ...]] = ()

    def __init__(self, system: SystemServices) -> None:
        self.system = system
        self.pages: list[Page] = []  # the back stack, which is empty while the app is not running
        self.granted_permissions: set[str] = set()

    @property
    def label(self) -> str:
        return self.name.title()

    @abstractmethod
    def open_initial_pages(self) -> None:
        """Open the pages that a cold start shows."""

    def open_page(
        self,
        name: str,
        build_view: Callable[[], View],
        focused_field: TextFieldState | None = None,
        is_secure: bool = False,
    ) -> Page:
        page = Page(f"{self.name}/{name}", build_view, is_secure)
        page.set_focus(focused_field)
        self.pages.append(page)
        return page

    def close_page(self) -> None:
        self.pages.pop().set_focus(None)

    def close_all_pages(self) -> None:
        while self.pages:
            self.close_page()

    def stop_process(self) -> None:
        self.close_all_pages()
        self.system.log.end_process(self.package)

    def clear_data(self) -> None:
        self.stop_process()
        type(self).__init__(self, self.system)

    def write_log(self, message: str) -> None:
        self.system.log.write_message(self.system.log.start_process(self.package), "I", type(self).__name__, message)

    def dismiss_overlay(self) -> None:
        self.pages[-1].overlays.pop()

    def show_dialog(self, title: str, message: str, choices: dict[str, Handler | None], activity: str = "") -> None:
        """Show an alert dialog. `choices` maps each button's label to its handler, or to None if it only closes."""

        def handle_choice(label: str) -> None:
            self.dismiss_overlay()
            self.system.answers.append((title, label))
            if handler := choices[label]:
                handler()

        dialog = make_alert_dialog(title, message, {label: partial(handle_choice, label) for label in choices})
        self.pages[-1].overlays.append(Overlay(dialog, activity=activity))
