"""A virtual phone display that slides in the next real screenshot on every tap, and logs what each capture showed."""

import io
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image

from mobile_agent.virtual.ui.animation import Duration, SlideTransition, sample_duration

_STATUS_BAR_HEIGHT, _NAVIGATION_BAR_HEIGHT = 80, 120
_THUMBNAIL_SIZE = (54, 117)


@dataclass(frozen=True)
class PageTiming:
    slide_duration: Duration = 0.0
    load_delay: Duration = 0.0  # from the end of the slide until the page is fully drawn
    delay_period: int = 1  # `load_delay` applies to every nth page
    initial_fraction: float = 0.11  # of a delayed page's height that is drawn immediately; the default is its app bar


class _Navigation(NamedTuple):
    tap_time: float  # time.time(), as in the model server's log
    slide_duration: float
    load_delay: float

    @property
    def load_end_time(self) -> float:
        return self.tap_time + self.slide_duration + self.load_delay


class _Capture(NamedTuple):
    navigation_index: int
    timestamp: float


class _Page(NamedTuple):
    full_image: Image.Image
    partial_image: Image.Image
    ui_tree: str


class ScreenshotDisplay:
    """A `Display` with a single app, because a tap that opens another app counts as a launch, which is slower."""

    foreground_activity = "com.example.pages/.Main"
    activities = (foreground_activity,)
    is_keyboard_shown = is_secure = False

    def __init__(self, screenshots: Sequence[Path], timing: PageTiming, seed: int = 0) -> None:
        self._pages = [_load_page(path, timing.initial_fraction) for path in screenshots]
        self.size = self._pages[0].full_image.size
        self._timing = timing
        self._rng = Random(seed)
        self._navigations = [_Navigation(0, 0, 0)]  # the first entry is the initial page
        self._captures: list[_Capture] = []

    @property
    def tap_times(self) -> list[float]:
        return [navigation.tap_time for navigation in self._navigations[1:]]

    @property
    def capture_times(self) -> list[float]:
        return [capture.timestamp for capture in self._captures]

    def dump_ui_tree(self) -> str:
        return self._get_page(len(self._navigations) - 1).ui_tree

    def render_screen(self) -> Image.Image:
        self._captures.append(capture := _Capture(len(self._navigations) - 1, time.time()))
        return self._render_capture(capture)

    def tap(self, x: int, y: int) -> None:
        slide_duration = sample_duration(self._timing.slide_duration, self._rng)
        load_delay = sample_duration(self._timing.load_delay, self._rng)
        is_delayed = len(self._navigations) % self._timing.delay_period == 0
        self._navigations.append(_Navigation(time.time(), slide_duration, load_delay if is_delayed else 0))

    def is_fully_drawn(self, jpeg: bytes, request_time: float) -> bool:
        """Return whether the capture most similar to `jpeg` showed the page current at `request_time`, fully drawn."""
        current_index = sum(tap_time <= request_time for tap_time in self.tap_times)
        request_image = Image.open(io.BytesIO(jpeg)).convert("L")
        request_pixels = np.asarray(request_image, np.int16)

        def compute_distance(capture: _Capture) -> float:
            image = self._render_capture(capture).convert("L").resize(request_image.size)
            return np.abs(request_pixels - np.asarray(image)).mean()

        captures = [capture for capture in self._captures if capture.timestamp < request_time]
        candidates = [capture for capture in captures if capture.navigation_index < current_index][-1:]
        # A video stream samples the same few images many times, and only the end of a slide resembles the page.
        navigation = self._navigations[current_index]
        slide_end_time = navigation.tap_time + navigation.slide_duration
        page_captures = [capture for capture in captures if capture.navigation_index == current_index]
        candidates += [capture for capture in page_captures if capture.timestamp < slide_end_time][-3:]
        still_captures = [capture for capture in page_captures if capture.timestamp >= slide_end_time]
        candidates += still_captures[:1] + still_captures[-1:]
        return self._render_capture(min(candidates, key=compute_distance)) is self._get_page(current_index).full_image

    def _get_page(self, navigation_index: int) -> _Page:
        return self._pages[navigation_index % len(self._pages)]

    def _render_capture(self, capture: _Capture) -> Image.Image:
        index, timestamp = capture
        page, navigation = self._get_page(index), self._navigations[index]
        is_loading = navigation.load_delay and timestamp < navigation.load_end_time
        image = page.partial_image if is_loading else page.full_image
        transition = SlideTransition(
            lambda: self._get_page(index - 1).full_image, navigation.tap_time, navigation.slide_duration
        )
        return transition.render_frame(image, timestamp, _STATUS_BAR_HEIGHT, _NAVIGATION_BAR_HEIGHT)


def _load_page(screenshot: Path, initial_fraction: float) -> _Page:
    """Load a screenshot and its UI tree. The partial image has its most frequent color below `initial_fraction`."""
    full_image = Image.open(screenshot).convert("RGB")
    thumbnail = full_image.resize(_THUMBNAIL_SIZE, Image.Resampling.NEAREST)
    _, background_color = max(thumbnail.getcolors(thumbnail.width * thumbnail.height))
    width, height = full_image.size
    partial_image = full_image.copy()
    partial_image.paste(background_color, (0, round(initial_fraction * height), width, height - _NAVIGATION_BAR_HEIGHT))
    return _Page(full_image, partial_image, screenshot.with_suffix(".xml").read_text(encoding="utf-8"))
