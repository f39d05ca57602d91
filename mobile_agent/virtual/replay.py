"""A `Display` that shows recorded screenshots, and changes screen when an input matches a recorded action."""

import math
import os
import re
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from random import Random

from PIL.Image import Image

from mobile_agent.virtual.recording import Edge, Point, Recording, get_swipe_direction
from mobile_agent.virtual.ui.animation import LONG_PRESS_SECONDS, Clock, Duration, SlideTransition, sample_duration
from mobile_agent.virtual.ui.dump import serialize_hierarchy
from mobile_agent.virtual.ui.keycodes import (
    KEYCODE_BACK,
    KEYCODE_DEL,
    KEYCODE_ENTER,
    KEYCODE_HOME,
    KEYCODE_PASTE,
    SELECT_ALL_KEYS,
)

# Both are fractions of the screen's shorter side.
_HIT_RADIUS = 0.06  # half the width of a finger
_TOUCH_SLOP = 0.02  # the maximum movement during a press
_UNKNOWN_ACTIVITY = "recorded.screen/.Main"


class Replay:
    """An input that matches no recorded action has no effect. If several edges match, the first is followed."""

    is_secure = False

    def __init__(
        self,
        directory: str | os.PathLike[str],
        start: str | None = None,
        slide: Duration = 0.0,
        *,
        clock: Clock = time.monotonic,
    ) -> None:
        self._recording = Recording(Path(os.fsdecode(directory)), start)
        self.screen = self._recording.start
        self.taps: list[Point] = []
        self._load_image = lru_cache(3)(self._recording.load_image)
        self._clock = clock
        self._sample_slide_duration = partial(sample_duration, slide, Random(0))
        self._transition: SlideTransition | None = None
        self._launched_activity = _UNKNOWN_ACTIVITY
        self._last_tap: Point | None = None
        self._typed_text = ""
        self._is_text_selected = False
        self.clipboard = ""

    @property
    def size(self) -> tuple[int, int]:
        return self._recording.sizes[self.screen]

    @property
    def activities(self) -> list[str]:
        open_edges = (edge for edge in self._recording.edges if edge.action.type == "open")
        return list(dict.fromkeys(map(self._get_target_activity, open_edges)))

    @property
    def foreground_activity(self) -> str:
        return self._recording.activities.get(self.screen, self._launched_activity)

    @property
    def is_keyboard_shown(self) -> bool:
        return bool(self._get_text_edges())

    def render_screen(self) -> Image:
        image = self._load_image(self.screen)
        return self._transition.render_frame(image, self._clock()) if self._transition else image

    def dump_ui_tree(self) -> str:
        return self._recording.dumps.get(self.screen) or serialize_hierarchy()

    def tap(self, x: int, y: int) -> None:
        self.taps.append((x, y))
        self._last_tap, self._is_text_selected = (x, y), False
        self._follow_first_edge(self._find_edges_at((x, y), self._get_outgoing_edges("tap")))

    def swipe(self, start: Point, end: Point, seconds: float) -> None:
        if math.dist(start, end) > _TOUCH_SLOP * min(self.size):
            direction = get_swipe_direction(start, end)
            edges = [edge for edge in self._get_outgoing_edges("swipe") if edge.action.direction == direction]
            # A list scrolls from any start point, so the recorded position only selects among several edges.
            self._follow_first_edge(self._find_edges_at(start, edges) or edges)
        elif seconds >= LONG_PRESS_SECONDS:
            self._follow_first_edge(self._find_edges_at(start, self._get_outgoing_edges("long_press")))
        else:
            self.tap(*start)

    def drag(self, path: Sequence[Point]) -> None:
        self.swipe(path[0], path[-1], LONG_PRESS_SECONDS)

    def pinch(self, center: Point, scale: float) -> None:
        """Do nothing: the recording format has no pinch."""

    def press_key_combination(self, codes: Sequence[int]) -> None:
        self._is_text_selected = tuple(codes) == SELECT_ALL_KEYS

    def press_key(self, code: int) -> None:
        if code == KEYCODE_ENTER:
            self._follow_text_edge(is_enter_pressed=True)
        elif code == KEYCODE_PASTE:
            self.type_text(self.clipboard)
        elif code == KEYCODE_DEL and self._is_text_selected:
            self.clear_text()
        elif code in (KEYCODE_BACK, KEYCODE_HOME):
            self._follow_first_edge(self._get_outgoing_edges("back" if code == KEYCODE_BACK else "home"))

    def type_text(self, text: str) -> None:
        if self._is_text_selected:
            self.clear_text()
        if self.is_keyboard_shown:
            self._typed_text += text
            self._follow_text_edge(is_enter_pressed=False)

    def clear_text(self) -> None:
        self._typed_text, self._is_text_selected = "", False

    def launch_app(self, package: str) -> None:
        edges = self._get_outgoing_edges("open")
        self._follow_first_edge(edge for edge in edges if self._get_target_activity(edge).startswith(f"{package}/"))

    def stop_app(self, package: str) -> None:
        """Do nothing: the recording format has no action that stops an app."""

    def open_link(self, url: str) -> bool:
        return False

    def _get_outgoing_edges(self, action_type: str) -> list[Edge]:
        edges = self._recording.edges
        return [edge for edge in edges if edge.source == self.screen and edge.action.type == action_type]

    def _find_edges_at(self, point: Point, edges: Iterable[Edge]) -> list[Edge]:
        """Return the `edges` whose target contains `point`, smallest first, so a button precedes its parent row."""

        def compute_area(edge: Edge) -> float:
            return edge.action.compute_hit_area(point, _HIT_RADIUS * min(self.size))

        return sorted((edge for edge in edges if compute_area(edge) < math.inf), key=compute_area)

    def _get_text_edges(self) -> list[Edge]:
        """Return the enabled `type` edges. An edge with `point` or `bounds` is enabled by a tap on that target."""
        edges = self._get_outgoing_edges("type")
        focused_edges = self._find_edges_at(self._last_tap, edges) if self._last_tap else []
        return focused_edges + [edge for edge in edges if not (edge.action.point or edge.action.bounds)]

    def _follow_text_edge(self, is_enter_pressed: bool) -> None:
        self._follow_first_edge(
            edge
            for edge in self._get_text_edges()
            if edge.action.text == self._typed_text and edge.action.enter == is_enter_pressed
        )

    def _get_target_activity(self, open_edge: Edge) -> str:
        """Return the activity that `open_edge` launches. If none was recorded, derive it from the app's name."""
        name = re.sub(r"[^\w.]", "", open_edge.action.text)
        package = name if "." in name else f"recorded.{name.lower()}"
        return self._recording.activities.get(open_edge.to, f"{package}/.Main")

    def _follow_first_edge(self, edges: Iterable[Edge]) -> None:
        edge = next(iter(edges), None)
        if edge is None:
            return
        if edge.action.type == "open":
            self._launched_activity = self._get_target_activity(edge)
        elif edge.action.type == "home":
            self._launched_activity = _UNKNOWN_ACTIVITY
        self._last_tap, self._typed_text = None, ""
        if edge.to != self.screen:
            self._transition = SlideTransition(
                partial(self._load_image, self.screen),
                self._clock(),
                self._sample_slide_duration(),
                is_reversed=edge.action.type == "back",
            )
            self.screen = edge.to
