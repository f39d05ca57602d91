"""Measure the roles and states that perception derives from pixels alone, against the UI dumps of real screens.

python -m benchmarks.controls [--split NAME]... [--screens DIRECTORY] [--errors DIRECTORY]

A node and an element of the same role match if the element's tap point is inside the node, one to one. A toggle must
also have the node's state. A dump does not say what looks like a button, so a button counts as correct on any clickable
node, and its recall is over the nodes of class Button that have a text.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import cv2

from benchmarks.harness.control_labels import SPLITS, list_labeled_screens
from benchmarks.harness.tables import print_table
from perception.images import read_image
from perception.perceiver import Perceiver
from perception.screen import TOGGLE_STATES, Box, Element, Screen
from perception.ui_tree.parser import Node, parse_tree
from tests.support.ocr import get_ocr_directory

ROLES = ("text_field", "toggle", "slider", "tab", "button")
ERROR_COLORS = {"missed": (0, 0, 255), "false": (255, 0, 255)}


class Outcome(NamedTuple):
    role: str
    kind: str  # "found" or "missed" for a node, "correct" or "false" for an element, and "wrong state" for both
    box: Box


def list_expected_nodes(nodes: list[Node], role: str) -> list[Node]:
    """Return the nodes of `role`. Of nested ones, such as a checkable row and its switch, only the innermost counts."""
    candidates = [node for node in nodes if node.role == role]
    if role == "toggle":
        candidates = [node for node in candidates if node.states & TOGGLE_STATES]
    if role == "button":
        candidates = [node for node in candidates if node.text and node.class_name.endswith("Button")]
    return [
        node
        for node in candidates
        if not any(node.index < other.index <= node.last_descendant_index for other in candidates)
    ]


def score_role(screen: Screen, nodes: list[Node], role: str) -> Iterator[Outcome]:
    elements = [e for e in screen.elements if e.role == role and (role != "toggle" or e.states & TOGGLE_STATES)]
    for node in sorted(list_expected_nodes(nodes, role), key=lambda node: node.box.area):
        element = next((element for element in elements if node.box.contains(element.point)), None)
        if element:
            elements.remove(element)
        if element and role == "toggle" and not element.states & node.states & TOGGLE_STATES:
            yield from (Outcome(role, kind, node.box) for kind in ("wrong state", "missed", "false"))
        else:
            yield from (Outcome(role, kind, node.box) for kind in (("found", "correct") if element else ("missed",)))
    for element in elements:
        is_correct = role in ("button", "tab") and _is_clickable(element, nodes)
        yield Outcome(role, "correct" if is_correct else "false", element.box)


def _is_clickable(element: Element, nodes: list[Node]) -> bool:
    hits = [node for node in nodes if node.box.contains(element.point) and node.states & {"clickable", "selected"}]
    return bool(hits) and "editable" not in min(hits, key=lambda node: node.box.area).states


def write_error_image(screen: Screen, outcomes: list[Outcome], output_path: Path) -> None:
    errors = [outcome for outcome in outcomes if outcome.kind in ERROR_COLORS and outcome.role in ROLES[:2]]
    if errors:
        image = screen.image.copy()
        for error in errors:
            cv2.rectangle(image, error.box[:2], error.box[2:], ERROR_COLORS[error.kind], max(screen.size) // 300)
        output_path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(output_path), image)


def format_rows(group_name: str, counts: Counter) -> Iterator[list]:
    for role in ROLES:
        found, missed, correct, false = (counts[role, kind] for kind in ("found", "missed", "correct", "false"))
        recall, precision = (
            f"{hits / (hits + errors):.3f} ({hits}/{hits + errors})" if hits + errors else ""
            for hits, errors in ((found, missed), (correct, false))
        )
        yield [group_name, role, recall, precision, counts[role, "wrong state"] if role == "toggle" else ""]


@click.command(help=__doc__)
@click.option("--split", "splits", multiple=True, type=click.Choice(SPLITS), help="Default: all.")
@click.option(
    "--screens",
    "screens_directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Score the PNG files under this directory instead. Each needs a dump with the same stem.",
)
@click.option(
    "--errors",
    "errors_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the screens with missed (red) or false (magenta) fields and toggles to this directory.",
)
def main(splits, screens_directory, errors_directory):
    if screens_directory:
        paths_by_group = {screens_directory.name: sorted(screens_directory.rglob("*.png"))}
    else:
        paths_by_group = {split: list_labeled_screens(split) for split in splits or SPLITS}
    perceiver, rows = Perceiver("vision", get_ocr_directory()), []
    for group_name, paths in paths_by_group.items():
        counts = Counter()
        for path in paths:
            screen = perceiver.create_parser().parse_screen(read_image(path))
            nodes = parse_tree(path.with_suffix(".xml").read_text("utf-8"), Box(0, 0, *screen.size))
            outcomes = [outcome for role in ROLES for outcome in score_role(screen, nodes, role)]
            counts.update(outcome[:2] for outcome in outcomes)
            if errors_directory:
                write_error_image(
                    screen, outcomes, errors_directory / group_name / f"{path.parent.name}-{path.stem}.jpg"
                )
        rows += format_rows(group_name, counts)
    print_table("Controls from pixels", ["Screens", "Role", "Recall", "Precision", "Wrong states"], rows)


if __name__ == "__main__":
    main()
