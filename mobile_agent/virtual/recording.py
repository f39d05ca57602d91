"""Loads a recording of a physical phone: screenshots, UI dumps, and the actions between them in graph.json."""

import math
from pathlib import Path
from typing import Literal, Self
from xml.etree import ElementTree

from PIL import Image
from pydantic import BaseModel, Field, ValidationError, model_validator

from mobile_agent.errors import UsageError

Point = tuple[int, int]
Direction = Literal["up", "down", "left", "right"]  # the direction of the finger's movement

# DroidBot records the direction in which the viewport moves, which is opposite to the finger's.
_DROIDBOT_DIRECTIONS: dict[str, Direction] = {"UP": "down", "DOWN": "up", "LEFT": "right", "RIGHT": "left"}


def get_swipe_direction(start: Point, end: Point) -> Direction:
    dx, dy = end[0] - start[0], end[1] - start[1]
    if abs(dx) > abs(dy):
        return "right" if dx > 0 else "left"
    return "down" if dy > 0 else "up"


class RecordedAction(BaseModel):
    type: Literal["tap", "long_press", "swipe", "type", "back", "home", "open"]
    bounds: tuple[int, int, int, int] | None = None
    point: Point | None = None
    to_point: Point | None = None
    direction: Direction | None = None
    droidbot_scroll_direction: Literal["UP", "DOWN", "LEFT", "RIGHT"] | None = None
    text: str = ""
    enter: bool = False

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        """Derive `direction`, and check that the fields that `type` requires are present."""
        if self.point and self.to_point:
            self.direction = get_swipe_direction(self.point, self.to_point)
        elif self.droidbot_scroll_direction:
            self.direction = _DROIDBOT_DIRECTIONS[self.droidbot_scroll_direction]
        if self.type in ("tap", "long_press") and not (self.bounds or self.point):
            raise ValueError(f"type={self.type!r} requires `bounds` or `point`")
        if self.type == "swipe" and not self.direction:
            raise ValueError("type='swipe' requires `direction`, or `point` and `to_point`")
        if self.type == "open" and not self.text:
            raise ValueError("type='open' requires the app's name or package in `text`")
        return self

    def compute_hit_area(self, point: Point, radius: float) -> float:
        """Return the area of the target if it contains `point`, else infinity.

        The target is `bounds`, or else a circle of `radius` around the recorded point.
        """
        if self.bounds:
            left, top, right, bottom = self.bounds
            if left <= point[0] < right and top <= point[1] < bottom:
                return (right - left) * (bottom - top)
        elif self.point and math.dist(point, self.point) <= radius:
            return math.pi * radius**2
        return math.inf


class Edge(BaseModel):
    source: str = Field(alias="from")
    to: str
    action: RecordedAction


class RecordedScreen(BaseModel):
    image: str
    xml: str | None = None
    activity: str | None = None


class Graph(BaseModel):
    start: str
    screens: dict[str, RecordedScreen]
    edges: list[Edge]


class Recording:
    """The constructor reads every file, so that an invalid one raises UsageError before a run starts."""

    def __init__(self, directory: Path, start: str | None = None) -> None:
        self._directory = directory
        try:
            graph = Graph.model_validate_json(self._resolve_file("graph.json").read_text(encoding="utf-8-sig"))
        except ValidationError as error:
            first_error = error.errors()[0]
            location = ".".join(map(str, first_error["loc"])) or "top level"
            raise self._make_error(f"graph.json, {location}: {first_error['msg']}") from None
        except (OSError, UnicodeError) as error:
            raise self._make_error(f"graph.json cannot be read as UTF-8 text: {error}") from None
        self.start, self.screens, self.edges = graph.start if start is None else start, graph.screens, graph.edges
        for name in (self.start, *(endpoint for edge in self.edges for endpoint in (edge.source, edge.to))):
            if name not in self.screens:
                screen_names = ", ".join(self.screens) or "an empty list"
                raise self._make_error(f"graph.json has no screen {name!r}, only {screen_names}")
        self.sizes: dict[str, tuple[int, int]] = {}
        self.dumps: dict[str, str] = {}
        self.activities: dict[str, str] = {}  # only for screens that have an `activity` or a package in their dump
        for name, screen in self.screens.items():
            self._load_screen(name, screen)

    def load_image(self, screen_name: str) -> Image.Image:
        with Image.open(self._directory / self.screens[screen_name].image) as image:
            return image.convert("RGB")

    def _load_screen(self, name: str, screen: RecordedScreen) -> None:
        try:
            with Image.open(self._resolve_file(screen.image)) as image:
                image.load()
                self.sizes[name] = image.size
            if screen.xml:
                self.dumps[name] = self._resolve_file(screen.xml).read_text(encoding="utf-8-sig")
                if (node := ElementTree.fromstring(self.dumps[name]).find(".//node[@package]")) is not None:
                    self.activities[name] = f"{node.get('package')}/.Main"
        except (OSError, UnicodeError, ElementTree.ParseError, Image.DecompressionBombError) as error:
            raise self._make_error(f"the image or UI dump of screen {name!r} cannot be read: {error}") from None
        if screen.activity:
            self.activities[name] = screen.activity

    def _resolve_file(self, file_name: str) -> Path:
        path = self._directory / file_name
        if Path(file_name).anchor or ".." in Path(file_name).parts:
            raise self._make_error(f"{file_name} is outside the directory")
        if not path.is_file():
            raise self._make_error(f"{file_name} is missing")
        return path

    def _make_error(self, cause: str) -> UsageError:
        return UsageError(
            f"Cannot replay directory {self._directory}: {cause}. See docs/virtual-phone.md for the recording format."
        )
