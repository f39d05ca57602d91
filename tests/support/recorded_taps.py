"""Converts the taps in recorded traces of real apps to flow lines, and resolves those lines on other screenshots."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2

from mobile_agent.flows.generation.locator_builder import create_locator
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.locator import find_element_at, resolve_locator
from mobile_agent.flows.syntax.formatter import format_line
from mobile_agent.flows.syntax.parser import parse_flow
from perception.images import read_image
from perception.perceiver import Perceiver
from perception.query.elements import get_touch_bounds
from perception.screen import Box
from tests.support.ocr import get_ocr_directory
from tests.support.real_screens import TRACES_DIRECTORY


class RecordedTap(NamedTuple):
    name: str  # "trace name/screen ID"
    image: Path
    ui_tree: Path | None
    point: tuple[int, int]
    bounds: Box | None  # of the tapped view, if the trace has them


def iter_recorded_taps(kind="episode"):
    """Yield the taps of the traces of `kind` ("episode" or "graph"), except those that the dataset flags as suspect."""
    for graph_path in sorted(TRACES_DIRECTORY.glob("*/graph.json")):
        graph = json.loads(graph_path.read_text(encoding="utf-8"))
        for edge in graph["edges"] if graph["kind"] == kind else ():
            action, screen = edge["action"], graph["screens"][edge["from"]]
            if action["type"] == "tap" and not edge.get("suspect"):
                bounds = Box(*action["bounds"]) if "bounds" in action else None
                image, ui_tree = (name and graph_path.with_name(name) for name in (screen["image"], screen["xml"]))
                point = tuple(action.get("point") or bounds.center)
                yield RecordedTap(f"{graph_path.parent.name}/{edge['from']}", image, ui_tree, point, bounds)


@cache
def _get_perceiver():
    return Perceiver("auto", get_ocr_directory())


@cache
def parse_recorded_screen(image_path, ui_tree_path=None, scale=1.0, quality=0):
    """Parse a screenshot. If `quality` is not 0, first resize it by `scale` and compress it to that JPEG quality."""
    image = read_image(image_path)
    if quality:
        resized_image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        _, jpeg = cv2.imencode(".jpg", resized_image, [cv2.IMWRITE_JPEG_QUALITY, quality])
        image = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    ui_tree = ui_tree_path and ui_tree_path.read_text(encoding="utf-8")
    return _get_perceiver().create_parser().parse_screen(image, ui_tree)


def create_flow_line(tap, use_ui_tree=False):
    """Return the flow line that a run would save for `tap`."""
    screen = parse_recorded_screen(tap.image, tap.ui_tree if use_ui_tree else None)
    element = find_element_at(screen, tap.point)
    return format_line(create_locator("tap", screen, element, tap.point))


def parse_flow_line(line):
    return parse_flow(line, split_clauses=False).lines[0].command


def resolve_flow_line(line, screen):
    """Return the element of `screen` that `line` targets, or the `StepMismatchError` if there is none."""
    try:
        return resolve_locator(screen, parse_flow_line(line), {})
    except StepMismatchError as error:
        return error


def replay_recorded_tap(tap, line, scale, quality):
    """Resolve `line` on a resized and recompressed copy of the screenshot of `tap`, and return (outcome, detail).

    The outcome is "found" if the resolved point is inside the recorded bounds. Without bounds, it must be near the
    recorded point or inside an element that contains that point. The other outcomes are "elsewhere", and "missed"
    if `line` did not resolve.
    """
    target = resolve_flow_line(line, parse_recorded_screen(tap.image, None, scale, quality))
    if isinstance(target, StepMismatchError):
        return "missed", str(target)
    original_screen = parse_recorded_screen(tap.image)
    tolerance_box = Box(*tap.point, *tap.point).expand(min(original_screen.size) // 16)
    element_boxes = (box for box in map(get_touch_bounds, original_screen.elements) if box.contains(tap.point))
    accepted_boxes = [tap.bounds] if tap.bounds else [tolerance_box, *element_boxes]
    point = tuple(round(coordinate / scale) for coordinate in target.point)
    outcome = "found" if any(box.contains(point) for box in accepted_boxes) else "elsewhere"
    return outcome, f"resolved to {point}; recorded point={tap.point}, bounds={tap.bounds}"
