"""Divides the recordings of real apps into tasks, and writes each task as a recording that the virtual phone shows."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image, ImageDraw, ImageFont

from controller.android.platform_defaults import is_launcher_package
from mobile_agent.virtual.recording import Edge, RecordedAction, Recording
from perception.geometry import get_bounding_box
from perception.query.elements import get_touch_bounds
from perception.query.text_matching import find_whole_words
from perception.screen import Box
from tests.support.real_screens import TRACES_DIRECTORY, iter_transitions
from tests.support.recorded_taps import parse_recorded_screen

MAX_ACTION_COUNT = 3
_SWIPE_VECTORS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


@dataclass(frozen=True)
class RecordedTask:
    """A path of consecutive actions, each of which changed the screen."""

    name: str
    directory: Path
    recording: Recording
    description: str  # the task of the whole recording, if it has one
    edges: tuple[Edge, ...]

    @property
    def instruction(self) -> str:
        """The description, followed by each text and number that it lacks, so that no task needs judgement."""
        texts = [edge.action.text for edge in self.edges if edge.action.type == "type"]
        texts.append("".join(self._get_tapped_digit(edge) for edge in self.edges))
        texts = [text for text in texts if text and not find_whole_words(text, self.description)]
        sentences = [f'Type "{" ".join(text.split())}".' for text in texts]
        return " ".join(["Do a part of this task:", self.description or "explore the app.", *sentences])

    def _get_tapped_digit(self, edge: Edge) -> str:
        if edge.action.type != "tap" or not (dump := self.recording.dumps.get(edge.source)) or not edge.action.bounds:
            return ""
        bounds = "[{},{}][{},{}]".format(*edge.action.bounds)
        texts = (node.get("text", "") for node in ElementTree.fromstring(dump).iterfind(f".//node[@bounds='{bounds}']"))
        return next((text for text in texts if len(text) == 1 and text.isdigit()), "")


def iter_recorded_tasks() -> Iterator[RecordedTask]:
    """Yield tasks that together contain each effective action of each recording once."""
    effective_sources = {before for before, _, is_unchanged in iter_transitions() if not is_unchanged}
    for graph_path in sorted(TRACES_DIRECTORY.glob("*/graph.json")):
        directory, graph = graph_path.parent, json.loads(graph_path.read_text(encoding="utf-8"))
        recording = Recording(directory)
        edges = [edge for edge in recording.edges if edge.source != edge.to]
        if graph["kind"] == "episode":
            edges = [edge for edge in edges if directory / recording.screens[edge.source].image in effective_sources]
        for number, path in enumerate(_split_into_paths(edges), 1):
            yield RecordedTask(f"{directory.name}-{number}", directory, recording, graph.get("task") or "", path)


def _split_into_paths(edges: list[Edge]) -> Iterator[tuple[Edge, ...]]:
    """Yield paths that visit no screen twice."""
    while edges:
        path = [edges.pop(0)]
        while len(path) < MAX_ACTION_COUNT:
            visited = {edge.source for edge in path}
            successor = next((e for e in edges if e.source == path[-1].to and e.to not in visited), None)
            if successor is None:
                break
            edges.remove(successor)
            path.append(successor)
        yield tuple(path)


def create_replies(task: RecordedTask) -> list[dict]:
    """Return the scripted actions of `task`. Each target is a point, because a recording names no element."""
    actions = [action for edge in task.edges for action in _convert_action(edge, task.recording.sizes[edge.source])]
    return [*actions, {"action": "finish", "status": "success"}]


def _convert_action(edge: Edge, size: tuple[int, int]) -> list[dict]:
    action, point = edge.action, _get_point(edge.action)

    def create_target(point) -> dict:
        return {"relative_point": [min(max(point[axis] / size[axis], 0.02), 0.98) for axis in (0, 1)]}

    match action.type:
        case "open":
            return [{"action": "open_app", "app": action.text}]
        case "back" | "home":
            return [{"action": "press", "key": action.type}]
        case "type":
            typing = {"action": "type", "text": action.text, **(create_target(point) if point else {})}
            return [typing] * bool(action.text) + [{"action": "press", "key": "enter"}] * action.enter
        case "swipe":
            start = point or (size[0] // 2, size[1] // 2)
            end = action.to_point or [start[i] + _SWIPE_VECTORS[action.direction][i] * size[i] // 3 for i in (0, 1)]
            return [{"action": "swipe", **create_target(start), "to": create_target(end)}]
    return [{"action": action.type, **create_target(point)}]


def _get_point(action: RecordedAction) -> tuple[int, int] | None:
    bounds = action.bounds
    return action.point or (bounds and ((bounds[0] + bounds[2]) // 2, (bounds[1] + bounds[3]) // 2))


def write_recording(task: RecordedTask, output_directory: Path, scale: float, quality: int) -> None:
    """Write the screens and actions of `task`, resized by `scale` and compressed to the JPEG `quality`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    recording, screens, edges = task.recording, {}, []

    def add_screen(name: str, source_name: str, image: Image.Image, *, has_dump: bool = True) -> None:
        size = tuple(round(length * scale) for length in image.size)
        image.resize(size, Image.Resampling.BOX).save(output_directory / f"{name}.jpg", quality=quality)
        screens[name] = {"image": f"{name}.jpg", "activity": recording.activities.get(source_name)}
        if has_dump and source_name in recording.dumps:
            dump = re.sub(r'bounds="[^"]*"', lambda bounds: _scale_numbers(bounds[0], scale), recording.dumps[name])
            (output_directory / f"{name}.xml").write_text(dump, encoding="utf-8")
            screens[name]["xml"] = f"{name}.xml"

    def add_edge(source: str, destination: str, action: RecordedAction) -> None:
        fields = action.model_dump(exclude_none=True)
        for key in fields.keys() & {"bounds", "point", "to_point"}:
            fields[key] = [round(coordinate * scale) for coordinate in fields[key]]
        edges.append({"from": source, "to": destination, "action": fields})

    names = [task.edges[0].source, *(edge.to for edge in task.edges)]
    for name in names:
        add_screen(name, name, recording.load_image(name))
    for edge in task.edges:
        action, source = edge.action, edge.source
        if action.type in ("tap", "type") and action.point:
            bounds = _infer_bounds(task.directory / recording.screens[source].image, action.point)
            action = action.model_copy(update={"bounds": tuple(bounds)})
        if action.type == "type" and action.text and action.enter:
            # The recording has no screenshot between the text and Enter, so one is drawn.
            typed_name = f"{source}-typed"
            add_screen(typed_name, source, _draw_typed_text(recording.load_image(source), action), has_dump=False)
            add_edge(source, typed_name, action.model_copy(update={"enter": False}))
            add_edge(typed_name, edge.to, RecordedAction(type="type", enter=True))
        else:
            add_edge(source, edge.to, action)
        # A phone opens an app from any screen, and a recording only from the one on which it was opened.
        package, next_package = (recording.activities.get(name, "").partition("/")[0] for name in (source, edge.to))
        if action.type == "open" or (action.type == "tap" and is_launcher_package(package) and next_package != package):
            for name in names[: names.index(edge.to)]:
                add_edge(name, edge.to, RecordedAction(type="open", text=action.text or next_package))
    graph = {"start": names[0], "screens": screens, "edges": edges}
    (output_directory / "graph.json").write_text(json.dumps(graph), encoding="utf-8")


def _infer_bounds(image_path: Path, point: tuple[int, int]) -> Box:
    """Return a box around a tap that was recorded without bounds: a finger's width, and the element that it hit."""
    screen = parse_recorded_screen(image_path)
    element_boxes = [box for box in map(get_touch_bounds, screen.elements) if box.contains(point)]
    return get_bounding_box([Box(*point, *point).expand(min(screen.size) // 20), *element_boxes])


def _scale_numbers(text: str, scale: float) -> str:
    return re.sub(r"\d+", lambda number: str(round(int(number[0]) * scale)), text)


def _draw_typed_text(image: Image.Image, action: RecordedAction) -> Image.Image:
    y, margin, draw = _get_point(action)[1], image.width // 20, ImageDraw.Draw(image)
    draw.rectangle((margin, y - margin, image.width - margin, y + margin), "white")
    draw.text((2 * margin, y), action.text, "black", ImageFont.load_default(image.width // 30), anchor="lm")
    return image
