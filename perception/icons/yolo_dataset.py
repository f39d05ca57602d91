"""Converts screenshots and their UI dumps into a training dataset for an icon detector."""

from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np

from perception.errors import PerceptionError
from perception.geometry import get_containment_ratio, translate_box
from perception.icons.preprocessing import resize_to_fit
from perception.images import read_image
from perception.screen import Box, Image
from perception.ui_tree.parser import parse_tree

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}


def find_screenshots_with_dumps(directories: Iterable[Path]) -> list[Path]:
    """Return the images under `directories` that have an .xml file with the same stem."""
    paths = {path.resolve() for directory in directories for path in directory.rglob("*")}
    return sorted(p for p in paths if p.suffix.lower() in IMAGE_SUFFIXES and p.with_suffix(".xml").is_file())


def extract_icon_boxes(image: Image, dump_xml: str) -> list[Box]:
    """Return the visible bounds of each small node without text. Raise ValueError if `dump_xml` is invalid.

    A node's bounds are its touch area, which is invisible, so they are cropped to the edges in `image`.
    """
    height, width = image.shape[:2]
    nodes = parse_tree(dump_xml, Box(0, 0, width, height))
    if not nodes:
        raise ValueError("it is not a complete uiautomator dump")
    short_side = min(height, width)
    edges = np.asarray(cv2.Canny(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), 40, 100), np.uint8)
    candidates = []
    for node in nodes:
        has_text = any(member.text for member in nodes[node.index : node.last_descendant_index + 1])
        is_button_or_leaf = "clickable" in node.states or node.is_leaf
        if not has_text and is_button_or_leaf and max(node.box.width, node.box.height) <= short_side / 4:
            # The outermost pixels often contain the border of a toolbar.
            inner_edges = np.ascontiguousarray(node.box.crop(edges)[2:-2, 2:-2])
            left, top, icon_width, icon_height = cv2.boundingRect(inner_edges)
            if max(icon_width, icon_height) >= short_side / 60:
                relative_box = Box(left, top, left + icon_width + 4, top + icon_height + 4)
                candidates.append(translate_box(relative_box, node.box.left, node.box.top))
    icon_boxes: list[Box] = []
    for box in sorted(candidates, key=lambda box: -box.area):
        if all(get_containment_ratio(box, larger_box) < 0.6 for larger_box in icon_boxes):
            icon_boxes.append(box)
    return icon_boxes


def write_dataset(
    screenshot_paths: Iterable[Path], output_directory: Path, image_size: int, notify: Callable[[str], None]
) -> list[int]:
    """Write images/ and labels/ in the ultralytics format. Return the icon count of each screenshot that has icons."""
    (output_directory / "images").mkdir()
    (output_directory / "labels").mkdir()
    icon_counts = []
    for index, path in enumerate(screenshot_paths):
        dump_path = path.with_suffix(".xml")
        try:
            image = read_image(path)
            boxes = extract_icon_boxes(image, dump_path.read_text("utf-8"))
        except PerceptionError as error:
            notify(f"Skipped: {error}")
            continue
        except (OSError, ValueError) as error:
            notify(f"Skipped: {dump_path} cannot be read ({error}).")
            continue
        if boxes:
            _, png = cv2.imencode(".png", resize_to_fit(image, image_size))
            png.tofile(output_directory / "images" / f"{index}.png")
            # Each label is the center and size of a box, as fractions of the image size.
            labels = np.array([(*box.center, box.width, box.height) for box in boxes]) / (image.shape[1::-1] * 2)
            np.savetxt(output_directory / "labels" / f"{index}.txt", labels, "0 %.5f %.5f %.5f %.5f")
            icon_counts.append(len(boxes))
    return icon_counts
